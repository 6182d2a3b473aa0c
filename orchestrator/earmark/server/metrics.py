"""Health, readiness, and metrics for Prometheus."""

import time
from collections.abc import Iterator
from contextlib import suppress

import prometheus_client as prometheus
from fastapi import APIRouter, Request, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.api.service import Service
from earmark.jobs import driver
from earmark.server.forms import Served
from earmark.server.replies import refusal, reply
from earmark_core.errors import ServiceError

router = APIRouter()


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(archive: Served) -> Response:
    """The store and the broker answer. It needs no token, so it does not say which failed."""
    try:
        archive.check_services()
    except (ServiceError, OSError):
        return refusal(503, "A service cannot be reached.")
    return reply({"status": "ok"})


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    text = prometheus.generate_latest(request.app.state.registry)
    return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)


class Work(Collector):
    def __init__(self, archive: Service) -> None:
        self._archive = archive

    def collect(self) -> Iterator[Metric]:
        depths = GaugeMetricFamily("earmark_queue_depth", "What is waiting.", labels=["queue"])
        workers = GaugeMetricFamily("earmark_workers", "Live workers.", labels=["role"])
        with suppress(ServiceError):
            for queue, depth in self._archive.queues().items():
                depths.add_metric([queue], depth)
            roles = [worker.role for worker in self._archive.workers()]
            for role in ("index", "query"):
                workers.add_metric([role], roles.count(role))
        tasks = CounterMetricFamily("earmark_units", "Tasks driven here.", labels=["ending"])
        for ending in ("done", "failed", "crashed", "lost"):
            tasks.add_metric([ending], driver.METRICS[ending])
        failures = CounterMetricFamily(
            "earmark_failed_files", "In jobs here.", driver.METRICS["file"]
        )
        yield from (depths, workers, tasks, failures)


class Timer:
    def __init__(self, app: ASGIApp, registry: prometheus.CollectorRegistry) -> None:
        self._app = app
        self._seconds = prometheus.Histogram(
            "earmark_request_seconds",
            "Until a reply starts.",
            ["route", "status"],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "") or "other"
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, sending)
