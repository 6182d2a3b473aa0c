"""Stand-ins on loopback for what cloud services do, and MinIO does not."""

import http.client
import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = self.server.answer(self, body)
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = respond


@contextmanager
def listening(answer):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def refusal(status, code):
    return status, {}, f"<Error><Code>{code}</Code></Error>".encode()


class StrictS3:
    """The limits of R2 and GCS, in front of MinIO."""

    def __init__(self, upstream):
        self.upstream, self.is_full = urlsplit(upstream).netloc, False
        self.written, self.throttled = {}, []

    def __call__(self, request, body):
        path, query = urlsplit(request.path)[2:4]
        newer_checksum = any(name.lower().startswith("x-amz-checksum") for name in request.headers)
        if query in ("delete", "location") or newer_checksum:
            return refusal(501, "NotImplemented")
        if request.command == "PUT" and not query:
            if self.is_full:
                return refusal(507, "XMinioStorageFull")
            if time.monotonic() - self.written.get(path, -9) < 1:
                self.throttled.append(path)
                return refusal(429, "TooManyRequests")
            self.written[path] = time.monotonic()
        connection = http.client.HTTPConnection(self.upstream)
        connection.request(request.command, request.path, body, dict(request.headers))
        with connection.getresponse() as reply:
            headers = {
                name: value for name, value in reply.getheaders() if name != "Transfer-Encoding"
            }
            return reply.status, headers, reply.read()


def instance_role(key, secret):
    """Answers as an EC2 instance's metadata service does."""

    def answer(request, _body):
        expiry = f"{datetime.now(UTC) + timedelta(hours=6):%Y-%m-%dT%H:%M:%SZ}"
        keys = {"AccessKeyId": key, "SecretAccessKey": secret, "Token": "", "Expiration": expiry}
        return 200, {}, json.dumps(keys).encode() if request.path.endswith("/role") else b"role"

    return answer
