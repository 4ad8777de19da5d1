"""Who may ask what of the server."""

import hmac
import logging
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import isawaitable, iscoroutinefunction
from ipaddress import ip_address
from typing import Any, Literal
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from progress_adapters.stores.summary import checked_labels
from progress_adapters.web.catalog import RefusalError, unknown_run
from progress_adapters.web.document import token_form, token_form_policy

Action = Literal["list", "read", "stop", "answer"]
Authorize = Callable[[Request, str | None, Action], bool | Awaitable[bool]]  # "list" names no run
LabelsOf = Callable[[Request], Awaitable[Mapping[str, str] | None] | Mapping[str, str] | None]

_SCOPE = "progress_adapters.labels"
_ON_EVERY_RESPONSE = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",  # the page's address may hold the token
    "x-content-type-options": "nosniff",
}


@dataclass(frozen=True, kw_only=True)
class Access:
    token: str | None = None
    origins: Sequence[str] = ()  # other sites whose pages may use the server; with "*", any may read
    control: bool = False  # whether runs may be stopped and answered
    authorize: Authorize | None = None
    labels: LabelsOf | None = None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def origin_of(given: str, option: str) -> str:
    """An origin as a browser writes it. Raises `ValueError`, which names the option that gave it."""
    origin = given.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/?#@*\s]+", origin):
        raise ValueError(f"{option} takes an origin such as http://localhost:5173, or *, not {given}.")
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)


async def require(request: Request, run_id: str | None, action: Action) -> None:
    """Refuse the request unless it may do this."""
    access: Access = request.app.state.access
    if action in ("stop", "answer") and not access.control:
        raise RefusalError(403, "forbidden", "This server only reads. Start it with --allow-control.")
    if (labels := await scope_of(request)) and run_id is not None:
        standing = await request.app.state.runs.standing(run_id)
        if not (standing and labels.items() <= standing.summary.labels.items()):
            raise unknown_run()  # so that no one learns of another's run
    if access.authorize and not await _asked(access.authorize, request, run_id, action):
        raise _forbidden(action, run_id)


async def scope_of(request: Request) -> dict[str, str]:
    """The labels that a run must have for this request to see it."""
    if (labels_of := request.app.state.access.labels) is None:
        return {}
    if _SCOPE not in request.scope:
        if (labels := await _asked(labels_of, request)) is None:
            raise _forbidden("list", None)
        with _failing_closed():
            request.scope[_SCOPE] = checked_labels(labels)
    return dict(request.scope[_SCOPE])


def filters_each_run(request: Request) -> bool:
    """Without labels, only `authorize` knows whose a run is, and so it is asked about every run of a list."""
    access: Access = request.app.state.access
    return bool(access.authorize and not access.labels)


async def may_read(request: Request, run_id: str) -> bool:
    """For one run of a list, which a refusal only leaves out."""
    try:
        await require(request, run_id, "read")
    except HTTPException:
        return False
    return True


async def _asked(function: Callable[..., Any], *arguments: Any) -> Any:
    """What one of the app's own functions says. A sync one may wait for a database."""
    with _failing_closed():
        is_async = iscoroutinefunction(function)
        said = function(*arguments) if is_async else await run_in_threadpool(function, *arguments)
        return await said if isawaitable(said) else said


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except HTTPException:
        raise
    except Exception:
        logging.getLogger("progress_adapters").exception("The app's authorize or labels failed.")
        raise RefusalError(500, "authorize_failed", "The server could not check your access.") from None


def _forbidden(action: Action, run_id: str | None) -> RefusalError:
    return RefusalError(
        403, "forbidden", f"You may not {action} {'the runs' if run_id is None else 'this run'}."
    )


class Guard:
    """Checks what does not depend on the route: the token, the host, and the site that asks."""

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
            if not any(hmac.compare_digest(offer.encode(), token.encode()) for offer in _offers(request)):
                return _ask_for_token(request)
        elif not (self._access.authorize or self._access.labels or is_loopback(_host_name(request))):
            # Else a site could point its own name at this machine.
            return JSONResponse({"detail": "Without --token, the Host must be a loopback address."}, 400)
        if _comes_from_another_site(request) and not self._is_open_to_it(request):
            detail = "Another site may only use runs and demos, and only if --allow-origin names it."
            return JSONResponse({"detail": detail}, 403)
        return None

    def _is_open_to_it(self, request: Request) -> bool:
        path, origins = _own_path(request), self._access.origins
        if path == "/":  # a link to the page
            return True
        if path.startswith("/page/"):
            return False
        controls = request.method == "POST" and path.startswith("/runs/")
        return request.headers.get("origin") in origins or ("*" in origins and not controls)


def _offers(request: Request) -> list[str]:
    """What the request may mean as its token. One in the address may have been pasted without encoding."""
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return [credential]
    pasted = request.scope["query_string"].decode("latin-1").partition("token=")[2]
    return [request.query_params.get("token", "").replace(" ", "+"), pasted, unquote(pasted)]


def _ask_for_token(request: Request) -> Response:
    headers = {"www-authenticate": "Bearer"}
    if _own_path(request) == "/" and "text/html" in request.headers.get("accept", ""):
        headers["content-security-policy"] = token_form_policy()
        languages = f"{request.query_params.get('lang', '')},{request.headers.get('accept-language', '')}"
        return HTMLResponse(token_form(languages, was_wrong="token" in request.query_params), 401, headers)
    detail = "Send the server's token as 'Authorization: Bearer TOKEN', or add ?token=TOKEN."
    return JSONResponse({"detail": detail}, 401, headers)


def _own_path(request: Request) -> str:
    """Without the prefix under which the app is mounted."""
    path, prefix = str(request.scope["path"]), request.scope.get("root_path", "")
    return path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path


def _host_name(request: Request) -> str:
    host = request.headers.get("host", "")
    name, _, port = host.rpartition(":")
    return (name if port.isdecimal() else host).strip("[]")


def _comes_from_another_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")  # over plain HTTP to a remote host, browsers send only this
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
