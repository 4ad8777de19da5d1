"""Keep the user's credentials out of everything that is printed."""

import re
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import unquote, unquote_plus, urlsplit

MASK = "***"
_SHORTEST_SECRET = 4  # masking anything shorter would garble ordinary words
_SECRET_PARAMETER = re.compile(
    r"([?&][^=&]*(?:key|token|secret|sig|pass|pwd|auth|credential|code|jwt|session)[^=&]*=)([^&#]+)",
    re.IGNORECASE,
)
# All other headers may hold a credential.
HARMLESS_HEADERS = frozenset(
    {"accept", "accept-encoding", "accept-language", "cache-control", "connection", "content-length"}
    | {"content-type", "host", "last-event-id", "user-agent"}
)


def is_url(location: str) -> bool:
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", location) is not None


def printable_url(url: str) -> str:
    without_user = re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", without_user)


def secrets_in(url: str, headers: Iterable[tuple[str, str]] = ()) -> tuple[str, ...]:
    """Each credential in each form that a server might echo, longest first."""
    parts = urlsplit(url)
    found = {form for _, value in _SECRET_PARAMETER.findall(url) for form in (value, unquote_plus(value))}
    if password := parts.password or parts.username:
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        found |= {password, unquote(password), b64encode(login.encode()).decode()}
    for name, value in headers:
        if name.lower() not in HARMLESS_HEADERS:
            found |= {value, value.rpartition(" ")[2]}  # "Bearer TOKEN"
        if name.lower() == "cookie":
            found |= {cookie.partition("=")[2] for cookie in value.split(";")}
    return tuple(
        sorted((secret for secret in found if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)
    )


def redact(message: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        message = message.replace(secret, MASK)
        if "…" in message:  # a quotation may have been cut inside the secret
            for length in range(len(secret) - 1, _SHORTEST_SECRET - 1, -1):
                message = message.replace(secret[:length] + "…", MASK + "…")
    return message
