"""What every request passes before it is routed: the token, and headers for the answer."""

import hmac
from collections import Counter
from urllib.parse import unquote_to_bytes

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from latchwork.server.replies import error_reply
from latchwork.server.static_files import StaticFiles
from latchwork_circuits.errors import Refused

SCHEMES = ("bearer", "zoho-oauthtoken")
DEFAULT_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Guard:
    """Closed by default, so that a new route cannot forget the token."""

    def __init__(self, app: ASGIApp, token: str, files: StaticFiles, answers: Counter[int]) -> None:
        self._app = app
        self._token = token.encode()
        self._files = files
        self._answers = answers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._answers[message["status"]] += 1
                headers = MutableHeaders(scope=message)
                for name, value in DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._choose(scope)(scope, receive, send_with_headers)

    def _choose(self, scope: Scope) -> ASGIApp:
        path = scope["path"]
        if scope["method"] in ("GET", "HEAD"):
            if path == "/healthz":
                return self._app
            if file := self._files.find(path):
                return file
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() not in SCHEMES:
            cause = "Send the server's token, as 'Authorization: Bearer TOKEN'."
        elif not hmac.compare_digest(offered.strip().encode("latin-1"), self._token):
            cause = "That is not this server's token."
        elif "\0" in path or b"\0" in unquote_to_bytes(scope["query_string"]):
            return error_reply(path, 400, Refused("The address holds a NUL character."))
        else:
            return self._app
        return error_reply(path, 401, Refused(cause), {"WWW-Authenticate": "Bearer"})
