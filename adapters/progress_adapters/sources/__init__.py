"""Where streams come from. A source delivers bytes and says how it ended; the verdict is the core's."""

import re

from progress_adapters.sources.base import Source
from progress_adapters.sources.files import File
from progress_adapters.sources.request import Request


def is_url(location: str) -> bool:
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", location) is not None


def is_redis_url(location: str) -> bool:
    return location.lower().startswith(("redis://", "rediss://"))


def source_at(location: str, request: Request | None = None) -> Source:
    """The source for a URL or a path. Raises `ValueError` for a URL that none can read."""
    if not is_url(location):
        return File(location)
    if is_redis_url(location):
        from progress_adapters.redis_streams.address import address_of
        from progress_adapters.redis_streams.source import RedisSource

        return RedisSource(address_of(location))
    scheme = location.partition(":")[0].lower()
    if scheme in ("http", "https"):
        from progress_adapters.sources.http import Http

        return Http(location, request or Request())
    raise ValueError(f"Cannot read a {scheme}:// URL. Give an http(s) URL, a redis URL or a path.")
