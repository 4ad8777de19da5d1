"""Choose the source for a location, or for an object that a caller hands over."""

import os
from collections.abc import AsyncIterable, Iterable

from progress_adapters.credentials import is_url
from progress_adapters.sources.base import Source
from progress_adapters.sources.files import File
from progress_adapters.sources.iterables import AsyncItems, Items
from progress_adapters.sources.request import Request
from progress_adapters.stores import is_store_url

Watchable = str | os.PathLike[str] | bytes | Iterable[object] | AsyncIterable[object]


def source_for(source: Watchable, request: Request) -> Source:
    match source:
        case str():
            return source_at(source, request)
        case os.PathLike():
            return File(os.fspath(source))
        case bytes():
            return Items([source])
        case AsyncIterable():
            return AsyncItems(source)
        case Iterable():
            return Items(source)
    raise TypeError(f"Cannot watch a {type(source).__name__}. Give a URL, a path or an iterable.")


def source_at(location: str, request: Request | None = None) -> Source:
    """The source for a URL or a path. Raises `ValueError` for a URL that none can read."""
    if not is_url(location):
        return File(location)
    if is_store_url(location):
        from progress_adapters.sources.store import store_source

        return store_source(location)
    scheme = location.partition(":")[0].lower()
    if scheme in ("http", "https"):
        from progress_adapters.sources.http import Http

        return Http(location, request or Request())
    raise ValueError(f"Cannot read a {scheme}:// URL. Give an http(s) URL, a redis or sqlite URL, or a path.")
