"""Choose the source for a location, or for an object that a caller hands over."""

import os
from collections.abc import AsyncIterable, Awaitable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager

from pydantic import BaseModel

from progress_adapters.credentials import is_url
from progress_adapters.sources import frameworks
from progress_adapters.sources.base import Request, Source
from progress_adapters.sources.files import File
from progress_adapters.sources.frameworks.openai_agents import StreamedRun
from progress_adapters.sources.iterables import AsyncItems, Items, Unopened
from progress_adapters.stores import is_store_url

Watchable = (
    str
    | os.PathLike[str]
    | bytes
    | Iterable[object]
    | AsyncIterable[object]
    | Awaitable[object]
    | AbstractAsyncContextManager[object]
    | StreamedRun
)


def source_for(source: Watchable, request: Request) -> Source:
    match source:
        case str():
            return source_at(source, request)
        case os.PathLike():
            return File(os.fspath(source))
    return _source_of_stream(source)


def _source_of_stream(stream: object) -> Source:
    if (events := frameworks.events_of(stream)) is not None:
        stream = events
    match stream:
        case bytes() | str() | bytearray() | memoryview() | Mapping():  # one item, not a series of them
            return Items([stream])
        case AsyncIterable():
            return AsyncItems(stream)
        case BaseModel() if type(stream).__iter__ is BaseModel.__iter__:  # a reply that was not streamed
            return Items([stream])
        case Iterable() if not isinstance(stream, Awaitable):  # a task is both
            return Items(stream)
        case Awaitable() | AbstractAsyncContextManager():
            return Unopened(stream, _source_of_stream)
    raise TypeError(
        f"Cannot watch a {type(stream).__name__}. Give a URL, a path, an iterable, or a framework's stream."
    )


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
    raise ValueError(f"Cannot read a {scheme}:// URL. Give an http(s) URL, a store's URL, or a path.")
