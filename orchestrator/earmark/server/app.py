"""The web application, and running it beside the job driver."""

import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import anyio
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CollectorRegistry

from earmark.api.service import Service
from earmark.server import media, metrics, pages, routes, uploads
from earmark.server.forms import Form, Served
from earmark.server.guard import COOKIE, Access, Guard, Policy, access_of
from earmark.server.replies import PROBLEMS, handle_errors, reply
from earmark_core import __version__
from earmark_core.errors import EarmarkError

_PAGE = Path(__file__).with_name("page")
_UPLOADS_AT_ONCE = 4

router = APIRouter(prefix="/api")


@dataclass(frozen=True)
class Session:
    access: Access
    archive: str = ""
    counts: dict[str, int] | None = None  # of the current model, if there is one
    expansion: float = 1
    allowed: list[str] | None = None  # where jobs may read


class SignInForm(Form):
    token: str


@router.get("/session", response_model=Session)
def session(request: Request, archive: Served) -> Response:
    """What the caller may do, and if anything, what is served."""
    if (access := access_of(request, request.app.state.policy)) == "none":
        return reply(Session(access))
    model = next((model for model in archive.models() if model.current), None)
    counts, expansion = (model.counts, model.expansion) if model else (None, 1.0)
    allowed = archive.allowed if access == "write" else None
    return reply(Session(access, archive.name, counts, expansion, allowed))


@router.post("/session", response_model=Session)
def sign_in(request: Request, form: SignInForm) -> Response:
    """Keep a token in a cookie, since a page's audio cannot send a header."""
    policy: Policy = request.app.state.policy
    found = reply(Session(access := policy.access(form.token)))
    if access != "none" and policy.is_locked:
        secure = request.headers.get("origin", "").startswith("https:")
        found.set_cookie(COOKIE, form.token, httponly=True, samesite="strict", secure=secure)
    return found


def _warm_up(archive: Service) -> None:
    """Load the model and the kernels, so that the first visitor need not wait for them."""
    with suppress(EarmarkError, OSError):
        for track in islice(archive.tracks(), 1):
            archive.tag_track(track.track or "", end=1)
            archive.similar(tracks=[track.path], top=1)


def make_app(archive: Service, policy: Policy) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.uploading, stop = anyio.CapacityLimiter(_UPLOADS_AT_ONCE), threading.Event()
        driver = threading.Thread(target=archive.drive_jobs, args=(stop,), daemon=True)
        driver.start()
        with archive.serving():
            threading.Thread(target=_warm_up, args=(archive,), daemon=True).start()
            yield
        stop.set()
        await anyio.to_thread.run_sync(driver.join, 10)

    # FastAPI's own documentation pages load their scripts from another site.
    app = FastAPI(
        title="Earmark", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.state.archive, app.state.policy, app.state.registry = archive, policy, CollectorRegistry()
    app.state.registry.register(metrics.Work(archive))
    documented = [Depends(HTTPBearer(auto_error=False))]  # The guard does the checking.
    for own in (router, routes.router, uploads.router, pages.router, media.router, metrics.router):
        app.include_router(own, responses=PROBLEMS, dependencies=documented)
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_api_route("/", lambda: FileResponse(_PAGE / "index.html"), include_in_schema=False)
    handle_errors(app)
    app.add_middleware(Guard, policy=policy)
    app.add_middleware(metrics.Timer, registry=app.state.registry)
    return app


def serve(archive: Service, policy: Policy, port: int, ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `ready` is given the page's address."""
    archive.check_services()
    six = ":" in policy.host
    try:
        listener = socket.create_server(
            (policy.host, port), family=socket.AF_INET6 if six else socket.AF_INET
        )
    except OSError as error:
        raise EarmarkError(
            f"Cannot listen on {policy.host}, port {port}: {error.strerror}. Try another --port."
        ) from None
    # asyncio sets this only on sockets of its own making, and without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = make_app(archive, policy)
    config = uvicorn.Config(
        app, log_level="warning", timeout_graceful_shutdown=3, server_header=False
    )
    ready(f"http://{f'[{policy.host}]' if six else policy.host}:{listener.getsockname()[1]}")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
