"""From a stream at rest to its final view."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, Unpack, runtime_checkable

from progress_adapters.watching import RunOptions
from progress_core import Board, EndOfInput, RunView
from progress_core.not_a_stream import gist


@runtime_checkable
class Response(Protocol):
    """Of Starlette's `TestClient`, httpx2, httpx or requests."""

    @property
    def status_code(self) -> int: ...


Stream = str | os.PathLike[str] | bytes | Response


def replay(stream: Stream | Iterable[object], **options: Unpack[RunOptions]) -> RunView:
    """The final view of a path, bytes, a test client's response, or an iterable of chunks or events.

    The options are those of `Tracker`. If the stream holds several runs, `run_id` must pick one.
    """
    board = Board(**options)
    if isinstance(stream, Response) and not 200 <= stream.status_code < 300:
        message = f"HTTP {stream.status_code}: {gist(bytes_of(stream))}"
        board.push(EndOfInput(message, code="http_status"))
        return board.view()
    for item in [bytes_of(stream)] if isinstance(stream, str | os.PathLike | bytes | Response) else stream:
        if isinstance(item, bytes | str):
            board.feed(item)
        else:
            board.push(item)
    board.close()
    view, *others = board.views.values()
    if others:
        raise ValueError(f"The stream holds {len(others) + 1} runs. Pick one with run_id.")
    return view


def bytes_of(stream: Stream) -> bytes:
    if isinstance(stream, bytes):
        return stream
    if isinstance(stream, str) and "\n" in stream:
        raise ValueError("A string is a path. Give the stream itself as bytes.")
    if isinstance(stream, str | os.PathLike):
        return Path(stream).read_bytes()
    response: Any = stream
    return bytes(response.read() if hasattr(response, "read") else response.content)  # it may be streaming
