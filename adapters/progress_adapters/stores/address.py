"""What a store's URL says: where the store is, which runs are meant, and how long to wait for what."""

import os
import re
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from progress_adapters.stores import is_store_url

_NUMBERS = ("wait", "silence", "keep", "backlog_bytes")
_LOGIN = ("username", "password")
_TLS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_cert_reqs", "ssl_check_hostname")
_REDIS_KEEP_SECONDS = 24 * 3600
_REDIS_FORM = (
    "A Redis URL looks like redis://USER:PASSWORD@HOST:PORT/0?run=ID, and a cluster's like "
    "redis+cluster://HOST:PORT,HOST:PORT. Percent-encode any / ? # or @ in the password and the id."
)
_SQLITE_FORM = (
    "A SQLite URL names a file: sqlite:///runs.db, or sqlite:////var/lib/runs.db for an absolute path. "
    "Percent-encode any ? or # in the path and the id."
)


@dataclass(frozen=True)
class Address:
    kind: Literal["sqlite", "redis", "cluster"]
    name: str  # for messages
    printable: str  # the URL, without its login and options
    location: str = field(repr=False)  # an absolute path, or a URL for redis-py
    seeds: tuple[tuple[str, int], ...] = ()  # the hosts and ports at which to ask for a cluster's nodes
    run: str | None = None  # an id, or a prefix and `*`
    wait: float = 60  # seconds for the store to come back, or for a run to appear
    silence: float = 30  # seconds without a sign of life, after which a worker counts as dead
    keep: float | None = None  # seconds that a run is kept after it has ended, or None until it is removed
    backlog_bytes: float = 16 * 2**20

    @property
    def is_pattern(self) -> bool:
        return self.run is None or self.run.endswith("*")

    @property
    def prefix(self) -> str:
        return (self.run or "").removesuffix("*")

    def covers(self, run_id: str) -> bool:
        return run_id.startswith(self.prefix) if self.is_pattern else run_id == self.run


def address_of(url: str) -> Address:
    """Raises `ValueError`, which never quotes the URL: a password may be in any part of a broken one."""
    if not is_store_url(url):
        raise ValueError("A store's URL starts with sqlite:///, redis://, rediss:// or redis+cluster://.")
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    if "#" in rest:
        raise ValueError(_SQLITE_FORM if scheme == "sqlite" else _REDIS_FORM)
    place, _, sent = rest.partition("?")
    query = dict(parse_qsl(sent, keep_blank_values=True))
    known = () if scheme == "sqlite" else _LOGIN + _TLS if scheme.startswith("rediss") else _LOGIN
    for_the_client = {name: query.pop(name) for name in known if name in query}
    fields = _sqlite(place) if scheme == "sqlite" else _redis(scheme, place, for_the_client)
    fields["run"] = query.pop("run", None) or None
    fields |= {name: _positive(name, query.pop(name)) for name in _NUMBERS if name in query}
    if query:
        raise ValueError(f"A {scheme}:// URL takes only: {', '.join(['run', *_NUMBERS, *known])}.")
    return Address(**fields)


def _sqlite(place: str) -> dict[str, Any]:
    path = unquote(place[1:])
    if not place.startswith("/") or path in ("", ":memory:") or "\0" in path:
        raise ValueError(_SQLITE_FORM)
    return {
        "kind": "sqlite",
        "name": f"The SQLite file {path}",
        "printable": f"sqlite://{place}",
        "location": os.path.abspath(os.path.expanduser(path)),
    }


def _redis(scheme: str, place: str, for_the_client: dict[str, str]) -> dict[str, Any]:
    netloc, slash, database = place.partition("/")
    login, at, hosts = netloc.rpartition("@")
    is_cluster = scheme.endswith("+cluster")
    seeds = tuple(map(_host_and_port, hosts.split(",")))
    if not re.fullmatch("0?" if is_cluster else "[0-9]*", database) or (len(seeds) > 1 and not is_cluster):
        raise ValueError(_REDIS_FORM)
    server = hosts + slash + database
    first = f"{login}{at}{hosts.partition(',')[0]}{slash}{database}"
    return {
        "kind": "cluster" if is_cluster else "redis",
        "name": f"Redis at {server}",
        "printable": f"{scheme}://{server}",
        "location": f"{scheme.removesuffix('+cluster')}://{first}?{urlencode(for_the_client)}",
        "seeds": seeds,
        "keep": _REDIS_KEEP_SECONDS,
    }


def _host_and_port(sent: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{sent}")
        if parts.hostname and parts.port != 0:
            return parts.hostname, parts.port or 6379
    except ValueError:
        pass
    raise ValueError(_REDIS_FORM)


def _positive(name: str, sent: str) -> float:
    if not re.fullmatch(r"[0-9]{1,10}(\.[0-9]{1,3})?", sent) or not float(sent):
        raise ValueError(f"In a store's URL, {name} must be a number above zero.")
    return float(sent)
