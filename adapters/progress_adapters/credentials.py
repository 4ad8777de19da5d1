"""Find the user's secrets, so that they can be masked."""

import os
import re
import sys
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import unquote, unquote_plus, urlsplit

from progress_core.masking import MASK, SHORTEST_CREDENTIAL, Secrets

_SECRET_VARIABLE = re.compile("key(?!board|cloak|map|ring|word)|token(?!iz)|secret|passw", re.IGNORECASE)
_SECRET_NAME = re.compile(
    rf"{_SECRET_VARIABLE.pattern}|auth(?!or\b)|cookie|credential|jwt|pwd|sig", re.IGNORECASE
)
# A name and its value, in a command line: an option, a variable, or a parameter of a URL.
_SETTING = re.compile(
    r"(?<![\w-])(?=(--[\w-]++[ =]|[A-Z][A-Z\d_]*+=|(?<=[?&])[\w-]++=)"
    r"""('[^']*+'|"[^"]*+"|[^\s;&|'"-][^\s;&|'"]*+))"""
)
# What is a credential by where it stands: in a header, in a field of JSON, or in a URL's login.
_CREDENTIAL = re.compile(
    r"""(?:authorization: *\w+ +|(?:api[-_]?key|[-_]token|[-_]secret|"password)"?: *"?)([^\s;&|'"]{8,})"""
    r"|://([^\s:/@]*+):(?!\2@)([^\s/@]{8,})@",  # a password that is the user's name hides nothing
    re.IGNORECASE,
)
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


def secrets_in(url: str, headers: Iterable[tuple[str, str]] = ()) -> Secrets:
    """Those of a request, in each form that a server might echo."""
    parts = urlsplit(url)
    credentials, suspects = set[str](), set[str]()
    for name, value in _SECRET_PARAMETER.findall(url):
        (credentials if _SECRET_NAME.search(name) else suspects).update({value, unquote_plus(value)})
    if password := parts.password or parts.username:
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        credentials |= {password, unquote(password), b64encode(login.encode()).decode()}
    for name, value in headers:
        if name.lower() not in HARMLESS_HEADERS:
            forms = {value, value.rpartition(" ")[2]}  # "Bearer TOKEN"
            if name.lower() == "cookie":
                forms |= {cookie.partition("=")[2] for cookie in value.split(";")}
            (credentials if _SECRET_NAME.search(name) else suspects).update(forms)
    return Secrets(credentials, suspects)


def secrets_of_this_process() -> Secrets:
    return secrets_in_command(sys.argv[1:])


def secrets_in_command(arguments: Iterable[str]) -> Secrets:
    """Those of its environment and its arguments, such as `API_KEY=…` or `--token …`, in a script too."""
    line = " ".join(arguments)
    settings = [*os.environ.items(), *((name, value.strip("'\"")) for name, value in _SETTING.findall(line))]
    named = [
        value
        for name, value in settings
        if _SECRET_VARIABLE.search(name)
        and len(value.strip()) >= SHORTEST_CREDENTIAL
        and not ("tokens" in name.lower() and value.isdigit())  # a count
    ]
    placed = [token or password for token, _, password in _CREDENTIAL.findall(line)]
    return Secrets([*named, *placed, *map(unquote, placed)])
