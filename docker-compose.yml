# A cluster on one Docker host. docs/cluster.md says how to make the .env file that it needs.
name: earmark

x-earmark: &earmark
  build: .
  init: true
  restart: unless-stopped
  environment: &settings
    EARMARK_BROKER: redis://:${REDIS_PASSWORD:?see docs/cluster.md}@redis:6379
    EARMARK_STORE: s3://earmark
    AWS_ENDPOINT_URL: http://store:9000
    AWS_ACCESS_KEY_ID: ${STORE_USER:?see docs/cluster.md}
    AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?see docs/cluster.md}
  volumes: [cache:/home/earmark/.cache]
  depends_on:
    redis: {condition: service_healthy}
    store: {condition: service_healthy}

x-worker: &worker
  <<: *earmark
  stop_grace_period: 1m  # to finish the unit in hand
  healthcheck:
    test: [CMD, earmark, workers, --here]
    interval: 30s
    start_period: 30s

services:
  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    # The password goes in through standard input, to keep it out of the list of processes.
    command:
      - sh
      - -c
      - |
        exec redis-server - --port 6379 --appendonly yes --maxmemory-policy noeviction <<END
        requirepass $$REDISCLI_AUTH
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/cluster.md}
    ports: ["127.0.0.1:6379:6379"]
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s

  store:
    image: ${STORE_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z}
    restart: unless-stopped
    command: [server, --quiet, --address, "0.0.0.0:9000", /data]
    environment:
      MINIO_ROOT_USER: ${STORE_USER:?see docs/cluster.md}
      MINIO_ROOT_PASSWORD: ${STORE_PASSWORD:?see docs/cluster.md}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: [store:/data]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/ready"]
      interval: 5s

  orchestrator:
    <<: *earmark
    command: [earmark, serve, --host, 0.0.0.0, --port, "8765", --allow, "${SOURCES:-s3://sounds}"]
    environment:
      <<: *settings
      EARMARK_TOKEN: ${EARMARK_TOKEN:?see docs/cluster.md}
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/readyz')"]
      interval: 30s

  index-worker:
    <<: *worker
    command: [earmark, worker, --role, index]

  query-worker:
    <<: *worker
    command: [earmark, worker, --role, query]

volumes:
  redis:
  store:
  cache:
