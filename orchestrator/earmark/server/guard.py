"""Who may ask what: tokens, other sites, and the size of a request."""

import hmac
import ipaddress
from dataclasses import dataclass
from typing import Literal

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.server.replies import refusal
from earmark_core.errors import UsageError

Access = Literal["none", "read", "write"]

COOKIE = "earmark"
LARGEST_UPLOAD, LARGEST_BODY = 2 << 30, 16 << 20  # bytes
SHORTEST_TOKEN = 16
_UPLOADS = ("/api/similar", "/api/tag")  # posts that change nothing
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; "
    "form-action 'self'; media-src 'self' blob:",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Policy:
    host: str = "127.0.0.1"  # that it listens on
    names: tuple[str, ...] = ()  # that it answers to, besides loopback's
    token: str = ""
    read_token: str = ""

    def __post_init__(self) -> None:
        if any(0 < len(token) < SHORTEST_TOKEN for token in (self.token, self.read_token)):
            raise UsageError(f"A token must have at least {SHORTEST_TOKEN} characters.")
        if not self.is_locked and not all(map(is_loopback, (self.host, *self.names))):
            raise UsageError(
                "To be reached from other machines, set EARMARK_TOKEN to a secret, such as the "
                "output of: python3 -c 'import secrets; print(secrets.token_hex())'"
            )

    @property
    def is_locked(self) -> bool:
        return bool(self.token or self.read_token)

    def access(self, offered: str) -> Access:
        def fits(token: str) -> bool:
            return bool(token) and hmac.compare_digest(
                token.encode(), offered.encode(errors="replace")
            )

        if not self.is_locked or fits(self.token):
            return "write"
        return "read" if fits(self.read_token) else "none"

    def answers_to(self, host: str) -> bool:
        """Another name that resolves to loopback is how a hostile page gets past its origin."""
        name = (host if host.endswith("]") else host.rsplit(":", 1)[0]).lower()
        anything = not self.names and not is_loopback(self.host)  # there, the token guards it
        return anything or is_loopback(name) or name in map(str.lower, self.names)


def access_of(request: HTTPConnection, policy: Policy) -> Access:
    kind, _, bearer = request.headers.get("authorization", "").partition(" ")
    return policy.access(bearer if kind.lower() == "bearer" else request.cookies.get(COOKIE, ""))


class Guard:
    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, received = LARGEST_UPLOAD if scope["path"] in _UPLOADS else LARGEST_BODY, 0
        too_large = f"The request is larger than {limit >> 20:,} MB, the limit."

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        refused = self._refusal(request)
        if not refused and int(request.headers.get("content-length") or 0) > limit:
            refused = 413, too_large
        return await (refusal(*refused) if refused else self._app)(scope, counting, sending)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not self._policy.answers_to(host):
            return 403, "This server does not answer to that name. See `serve --allow-host`."
        if not (path.startswith("/api/") or path == "/metrics"):
            return None
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        is_own_origin = origin in (None, f"http://{host}", f"https://{host}")
        if not is_own_origin or site not in ("none", "same-origin"):
            return 403, "A page on another site cannot use this server."
        if path == "/api/session":
            return None
        access = access_of(request, self._policy)
        if access == "none":
            return 401, "This server needs a token. Set EARMARK_TOKEN, or send a bearer token."
        only_reads = request.scope["method"] in ("GET", "HEAD") or path in _UPLOADS
        if access == "read" and not only_reads:
            return 403, "That token can only read."
        return None
