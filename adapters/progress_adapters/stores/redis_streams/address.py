"""What a redis:// URL says: the server, the run, and how long to wait for what."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
import redis.asyncio

from progress_adapters.credentials import redact, secrets_in

RETRY_SECONDS = 0.25
_NUMBERS = ("wait", "silence", "keep", "backlog_bytes")
_FOR_THE_CLIENT = (
    *("username", "password", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password"),
    *("ssl_cert_reqs", "ssl_check_hostname"),
)
# The shape of a reply depends on the protocol. Looking up the driver's version would slow every connection.
_CLIENT_OPTIONS: dict[str, Any] = {"protocol": 2, "driver_info": None}


@dataclass(frozen=True)
class Address:
    server: str  # safe to print
    url: str = field(repr=False)
    run: str | None = None  # an id, or a prefix and `*`
    wait: float = 60  # seconds for Redis to come back, or for a run to appear
    silence: float = 30  # seconds without a sign of life, after which a worker counts as dead
    keep: float = 24 * 3600  # seconds that a run is kept after it has ended
    backlog_bytes: float = 16 * 2**20

    @property
    def is_pattern(self) -> bool:
        return self.run is None or self.run.endswith("*")

    def covers(self, run_id: str) -> bool:
        return run_id.startswith((self.run or "*")[:-1]) if self.is_pattern else run_id == self.run

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url, **_CLIENT_OPTIONS)

    def async_client(self) -> redis.asyncio.Redis:
        return redis.asyncio.Redis.from_url(self.url, **_CLIENT_OPTIONS)

    def explain(self, error: redis.RedisError) -> str:
        what = "cannot be reached" if may_pass(error) else "refused"
        return redact(f"Redis at {self.server} {what}: {str(error).rstrip('.')}.", secrets_in(self.url))


def may_pass(error: redis.RedisError) -> bool:
    is_away = isinstance(error, redis.ConnectionError | redis.TimeoutError)
    return is_away and not isinstance(error, redis.AuthenticationError)


def address_of(url: str) -> Address:
    """Raises `ValueError`, which never quotes the URL: a password may be in any part of a broken one."""
    try:
        parts = urlsplit(url)
        is_valid = (
            parts.hostname and parts.port != 0 and re.fullmatch("/?[0-9]*", parts.path) and "#" not in url
        )
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError(
            "A Redis URL looks like redis://USER:PASSWORD@HOST:PORT/0?run=ID. "
            "Percent-encode any / ? # or @ in the password and the id."
        )
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    run = query.pop("run", None) or None
    numbers = {name: _positive(name, query.pop(name)) for name in _NUMBERS if name in query}
    known = _FOR_THE_CLIENT if parts.scheme == "rediss" else _FOR_THE_CLIENT[:2]
    if query.keys() - known:
        raise ValueError(f"A {parts.scheme}:// URL takes only: {', '.join(['run', *_NUMBERS, *known])}.")
    client_url = f"{parts.scheme}://{parts.netloc}{parts.path}?{urlencode(query)}"
    return Address(parts.netloc.rpartition("@")[2] + parts.path, client_url, run, **numbers)


def _positive(name: str, sent: str) -> float:
    if not re.fullmatch(r"[0-9]{1,10}(\.[0-9]{1,3})?", sent) or not float(sent):
        raise ValueError(f"In a Redis URL, {name} must be a number above zero.")
    return float(sent)
