"""Who may ask what of the server."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ON_EVERY_RESPONSE = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",  # the page's address may hold the token
    "x-content-type-options": "nosniff",
}


@dataclass(frozen=True, kw_only=True)
class Access:
    token: str | None = None
    origins: Sequence[str] = ()  # other sites whose pages may read, or "*"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _ON_EVERY_RESPONSE.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        if token := self._access.token:
            if not _bears(request, token):
                detail = "Send the server's token as 'Authorization: Bearer TOKEN', or add ?token=TOKEN."
                return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        elif not is_loopback(_host_name(request)):  # else a site could point its own name at this machine
            return JSONResponse({"detail": "Without --token, the Host must be a loopback address."}, 400)
        if _comes_from_another_site(request) and not self._is_open_to_it(request):
            detail = "Another site may only read runs and demos, and only if --allow-origin names it."
            return JSONResponse({"detail": detail}, 403)
        return None

    def _is_open_to_it(self, request: Request) -> bool:
        path, origins = request.scope["path"], self._access.origins
        if path == "/":  # a link to the page
            return True
        return not path.startswith("/page/") and ("*" in origins or request.headers.get("origin") in origins)


def _bears(request: Request, token: str) -> bool:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    offered = credential if scheme.lower() == "bearer" else request.query_params.get("token", "")
    return hmac.compare_digest(offered.encode(), token.encode())


def _host_name(request: Request) -> str:
    host = request.headers.get("host", "")
    name, _, port = host.rpartition(":")
    return (name if port.isdecimal() else host).strip("[]")


def _comes_from_another_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")  # over plain HTTP to a remote host, browsers send only this
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
