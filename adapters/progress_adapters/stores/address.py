"""What a store's URL says: where the store is, which runs are meant, and how long to wait for what."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from progress_adapters.stores import is_store_url

_NUMBERS = ("wait", "silence", "keep", "backlog_bytes")
_LOGIN = ("username", "password")
_TLS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_cert_reqs", "ssl_check_hostname")
_REDIS_FORM = (
    "A Redis URL looks like redis://USER:PASSWORD@HOST:PORT/0?run=ID, and a cluster's like "
    "redis+cluster://HOST:PORT,HOST:PORT. Percent-encode any / ? # or @ in the password and the id."
)
POSTGRES_FORM = (
    "A PostgreSQL URL looks like postgresql://USER:PASSWORD@HOST:PORT/DATABASE?run=ID, and takes libpq's "
    f"parameters and: run, {', '.join(_NUMBERS)}. Percent-encode any / ? # or @ in the password and the id."
)
_SQLITE_FORM = (
    "A SQLite URL names a file: sqlite:///runs.db, or sqlite:////var/lib/runs.db for an absolute path. "
    "Percent-encode any ? or # in the path and the id."
)


@dataclass(frozen=True)
class Address:
    kind: Literal["sqlite", "postgres", "redis", "cluster"]
    name: str  # for messages
    printable: str  # the URL, without its login and options
    location: str = field(repr=False)  # an absolute path, or a URL for the driver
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
        raise ValueError(
            "A store's URL starts with sqlite:///, postgresql://, redis://, rediss:// or redis+cluster://."
        )
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    is_postgres = scheme.startswith("postgres")
    if "#" in rest:
        raise ValueError(
            _SQLITE_FORM if scheme == "sqlite" else POSTGRES_FORM if is_postgres else _REDIS_FORM
        )
    place, _, sent = rest.partition("?")
    query = dict(parse_qsl(sent, keep_blank_values=True))
    run = query.pop("run", None) or None
    numbers = {name: _positive(name, query.pop(name)) for name in _NUMBERS if name in query}
    known = () if scheme == "sqlite" else _LOGIN + _TLS if scheme.startswith("rediss") else _LOGIN
    if not is_postgres and query.keys() - known:
        raise ValueError(f"A {scheme}:// URL takes only: {', '.join(['run', *_NUMBERS, *known])}.")
    store = (
        _sqlite(place) if scheme == "sqlite" else (_postgres if is_postgres else _redis)(scheme, place, query)
    )
    return replace(store, run=run, **numbers)  # type: ignore[arg-type]


def _sqlite(place: str) -> Address:
    path = unquote(place[1:])
    if not place.startswith("/") or path in ("", ":memory:") or "\0" in path:
        raise ValueError(_SQLITE_FORM)
    return Address(
        "sqlite", f"The SQLite file {path}", f"sqlite://{place}", os.path.abspath(os.path.expanduser(path))
    )


def _postgres(scheme: str, place: str, for_the_client: dict[str, str]) -> Address:
    netloc, slash, database = place.partition("/")
    hosts = netloc.rpartition("@")[2]
    has_stray_password = (
        "@" in database or netloc.count("@") > 1 or any("@" in name for name in for_the_client)
    )
    if has_stray_password or not re.fullmatch(r"((\[[^]]*\]|[^:,]*)(:[0-9]+)?(,|$))*", hosts):
        raise ValueError(POSTGRES_FORM)
    server, query = hosts + slash + database, urlencode(for_the_client, quote_via=quote)
    location = f"postgresql://{place}?{query}".removesuffix("?")
    return Address("postgres", f"PostgreSQL at {server}", f"{scheme}://{server}", location)


def _redis(scheme: str, place: str, for_the_client: dict[str, str]) -> Address:
    netloc, slash, database = place.partition("/")
    login, at, hosts = netloc.rpartition("@")
    is_cluster = scheme.endswith("+cluster")
    seeds = tuple(map(_host_and_port, hosts.split(",")))
    if not re.fullmatch("0?" if is_cluster else "[0-9]*", database) or (len(seeds) > 1 and not is_cluster):
        raise ValueError(_REDIS_FORM)
    if scheme.startswith("rediss") and for_the_client.get("ssl_cert_reqs", "required") != "none":
        for_the_client = {
            "ssl_check_hostname": "true"
        } | for_the_client  # before version 6, redis-py would not
    server = hosts + slash + database
    first = f"{login}{at}{hosts.partition(',')[0]}{slash}{database}"
    location = f"{scheme.removesuffix('+cluster')}://{first}?{urlencode(for_the_client)}"
    return Address(
        "cluster" if is_cluster else "redis", f"Redis at {server}", f"{scheme}://{server}", location, seeds
    )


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
