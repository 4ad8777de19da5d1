"""From a stream at rest to its final view."""

import os
from collections import deque
from pathlib import Path
from typing import Any, Protocol, Unpack, runtime_checkable

from progress_adapters.sources.choosing import Watchable
from progress_adapters.watching.feed import RunOptions
from progress_adapters.watching.watch import feed_for
from progress_core import EndOfInput, RunView
from progress_core.view import T
from progress_core.wire.not_a_stream import gist


@runtime_checkable
class Response(Protocol):
    """Of Starlette's `TestClient`, httpx2, httpx or requests."""

    @property
    def status_code(self) -> int: ...


Stream = str | os.PathLike[str] | bytes | Response


def replay(stream: Stream | Watchable, **options: Unpack[RunOptions[T]]) -> RunView[T]:
    """The final view of a path, bytes, a test client's response, or whatever else `watch` can iterate.

    The options are those of `Tracker`. If the stream names several runs, `run_id` must pick one. Of runs that
    follow one another, it gives the one that ended worst, or else the first.
    """
    if isinstance(stream, Response) and not 200 <= stream.status_code < 300:
        stream = [EndOfInput(f"HTTP {stream.status_code}: {gist(bytes_of(stream))}", code="http_status")]
    elif isinstance(stream, str | os.PathLike | bytes | Response):
        stream = [bytes_of(stream), EndOfInput()]
    feed = feed_for(stream, options)
    deque(feed.read_blocking(), maxlen=0)
    if (count := sum(not isinstance(key, int) for key in feed.runs)) > 1:
        raise ValueError(f"The stream holds {count} runs. Pick one with run_id.")
    return feed.verdict if feed.verdict.error else feed.first_run.view


def bytes_of(stream: Stream) -> bytes:
    if isinstance(stream, bytes):
        return stream
    if isinstance(stream, str) and "\n" in stream:
        raise ValueError("A string is a path. Give the stream itself as bytes.")
    if isinstance(stream, str | os.PathLike):
        return Path(stream).read_bytes()
    response: Any = stream
    return bytes(response.read() if hasattr(response, "read") else response.content)  # it may be streaming
