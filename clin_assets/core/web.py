"""Serving a web app to one user: whoever holds the token in the address that `clin-assets ui` prints."""

import os
import socket
from collections.abc import Sequence
from secrets import compare_digest

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

TOKEN_VARIABLE = "CLIN_ASSETS_TOKEN"
"""In the environment, as any account can read a command line."""
SOCKET_VARIABLE = "CLIN_ASSETS_SOCKET"
REFUSAL = "Open the address that `clin-assets ui` printed, with its token."
OFFLINE = "connect-src 'self' data: blob:; img-src 'self' data: blob:; frame-src 'self' data: blob:"
"""The browser lets the pages call no other host, whatever their makers add."""


class TokenGate:
    """The token comes in the address once, and then as a cookie. A program sends it in `Authorization`."""

    def __init__(self, app: ASGIApp, token: str, closed: Sequence[str] = ()) -> None:
        """Nobody is let through to a path that holds one of `closed`."""
        self.app, self.token, self.closed = app, token, closed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        # A browser sends a host's cookies to all its ports, so each server names its own.
        cookie = f"clin-assets-{scope['server'][1]}"
        in_address = self._is_token(request.query_params.get("token", ""))
        in_header = self._is_token(request.headers.get("authorization", "").rpartition(" ")[2])
        in_cookie = self._is_token(request.cookies.get(cookie, "")) and _is_from_own_page(request)
        if not (in_address or in_header or in_cookie):
            return await _refuse(REFUSAL, scope, receive, send)
        if any(part in scope["path"] for part in self.closed):
            return await _refuse("clin-assets turns this off, as it could send note text away.", scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("content-security-policy", OFFLINE)
                headers["referrer-policy"] = "same-origin"
                if in_address:
                    headers.append("set-cookie", f"{cookie}={self.token}; Path=/; HttpOnly; SameSite=Lax")
            await send(message)

        return await self.app(scope, receive, send_guarded)

    def _is_token(self, offered: str) -> bool:
        return compare_digest(offered.encode(), self.token.encode())


def _is_from_own_page(request: HTTPConnection) -> bool:
    """To a browser, another account's page on another port of this machine is the same site, and gets the cookie."""
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


async def _refuse(reason: str, scope: Scope, receive: Receive, send: Send) -> None:
    await (PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose())(scope, receive, send)


def serve(app: ASGIApp, closed: Sequence[str] = ()) -> None:
    """Answer on the socket that the parent process opened, until told to stop. No access log keeps the token."""
    gate = TokenGate(app, os.environ[TOKEN_VARIABLE], closed)
    listening = socket.socket(fileno=int(os.environ[SOCKET_VARIABLE]))
    config = uvicorn.Config(gate, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listening])
