"""Name the cause of an HTTP failure."""

import socket
import ssl
from collections.abc import Iterator

import httpx2

from progress_adapters.credentials import printable_url
from progress_core import EndOfInput
from progress_core.wire.not_a_stream import gist

_NEVER_CONNECTED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)


def of_error(error: httpx2.HTTPError, url: httpx2.URL, idle_timeout: float | None) -> EndOfInput:
    if isinstance(error, _NEVER_CONNECTED):
        return EndOfInput(f"Cannot connect to {url.netloc.decode()}: {_reason(error)}.", code="connection")
    if isinstance(error, httpx2.TooManyRedirects):
        return EndOfInput(f"The server answered with {error}.", code="http_status")
    if isinstance(error, httpx2.ReadTimeout) and idle_timeout:
        return EndOfInput(f"Nothing arrived for {idle_timeout:g} s.", code="timeout")
    if isinstance(error, httpx2.DecodingError):
        return EndOfInput(f"The response could not be decompressed: {error}.")
    return EndOfInput(f"The connection broke before a result arrived: {_reason(error)}.")


def of_status(response: httpx2.Response, body: bytes) -> EndOfInput:
    message = f"The server answered HTTP {response.status_code} {response.reason_phrase}".strip() + "."
    if response.status_code in (401, 403):
        message += " Check the credentials."
    if wait := response.headers.get("retry-after"):
        message += f" Retry after {wait} s." if wait.isdigit() else f" Retry after {wait}."
    if response.next_request:
        target = printable_url(str(response.next_request.url))
        message += f" A {response.request.method} is never sent twice, so use this URL instead: {target}"
    elif said := gist(body):
        message += f" It said: {said}"
    return EndOfInput(message, code="http_status")


def _reason(error: httpx2.HTTPError) -> str:
    for cause in _causes(error):
        if isinstance(cause, socket.gaierror):
            return f"the DNS lookup of its name failed ({cause.strerror})"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its TLS certificate was not accepted ({cause.verify_message})"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({cause.reason or cause})"
        if isinstance(cause, ConnectionRefusedError):
            return "the connection was refused"
        if isinstance(cause, ConnectionResetError):
            return "the connection was reset"
    if isinstance(error, httpx2.TimeoutException):
        return "it timed out"
    if isinstance(error, httpx2.ProxyError):
        return f"the proxy answered {error}"
    return str(error).rstrip(".") or type(error).__name__


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = (
            error.exceptions[0]
            if isinstance(error, BaseExceptionGroup)
            else error.__cause__ or error.__context__
        )
