"""What stands before every endpoint: the Host check, the API key, the request's id and the metrics."""

import hmac
import ipaddress
import random
import re
import time
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likewise.server import metrics

OPEN_PATHS = ("/", "/explorer.css", "/explorer.js", "/health", "/openapi.json")  # they show nothing of the model
_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")  # a client's own is sent back


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """With `hosts`, only they and loopback may be named in the Host header, which defeats DNS rebinding."""

    def __init__(
        self, app: ASGIApp, api_key: str | None, hosts: Collection[str] | None, version: Callable[[], str]
    ) -> None:
        self._version = version
        self._app = app
        self._key = api_key.encode() if api_key else None
        self._hosts = None if hosts is None else {host.lower() for host in hosts}
        self._last_host: bytes | None = None

    def _admits_host(self, header: bytes) -> bool:
        if self._hosts is None or header == self._last_host:
            return True
        try:
            host = urlsplit("//" + header.decode("latin-1")).hostname or ""
        except ValueError:
            return False
        is_admitted = is_loopback(host) or host in self._hosts
        if is_admitted:
            self._last_host = header
        return is_admitted

    def _refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> tuple[int, str] | None:
        if not self._admits_host(headers.get(b"host", b"")):
            return 400, "This server answers only to localhost. Admit another name with --allow-host, or hosts=."
        if self._key and scope["path"] not in OPEN_PATHS:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            sent = token if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
            if not hmac.compare_digest(sent, self._key):
                return 401, "Send the API key as Authorization: Bearer KEY."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        status = 500
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        marks = [
            (b"x-request-id", request_id if _REQUEST_ID.fullmatch(request_id) else random.randbytes(12).hex().encode())
        ]

        async def noted(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        try:
            if refusal := self._refusal(scope, headers):
                challenge = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
                return await JSONResponse({"detail": refusal[1]}, refusal[0], challenge)(scope, receive, noted)
            if scope["path"] not in OPEN_PATHS:
                marks.append((b"x-model-version", self._version().encode()))
            return await self._app(scope, receive, noted)
        finally:
            path = getattr(scope.get("route"), "path", "other")
            metrics.timer(path, status).observe(time.perf_counter() - began)
