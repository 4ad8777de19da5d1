"""Files, named pipes and standard input."""

import os
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing

from progress_adapters.sources.base import BlockingSource, Delivery, Position, Source
from progress_core import EndOfInput

_CHUNK_BYTES = 8 * 1024  # the events of a larger chunk outlive a garbage collection, which costs a fifth more
_CLOSING_SECONDS = 0.2  # how long the writer of a recording may take to close its pipe
RECORDING_SUFFIXES = ".jsonl", ".ndjson", ".sse"


class File(BlockingSource):
    """A pipe may carry a recording or a live stream. It is live once it has run dry without ending."""

    advice = "Watch the file again once it is whole, or start the run again."

    def __init__(self, path: str) -> None:
        self.name = self.path = path
        self.may_wait = self.takes_our_clock = not os.path.isfile(path)
        self.repeat = "never" if self.may_wait else "safe"

    def deliveries(self) -> Generator[Delivery, None, None]:
        return _chunks(self.path, self.name)

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        import asyncio

        self.takes_our_clock = False
        async with aclosing(super().read(position)) as deliveries:
            coming = asyncio.ensure_future(anext(deliveries, None))
            try:
                while (chunk := await coming) is not None:
                    coming = asyncio.ensure_future(anext(deliveries, None))
                    ran_dry = isinstance(chunk, bytes) and len(chunk) < _CHUNK_BYTES
                    if ran_dry and self.may_wait and not self.takes_our_clock:
                        await asyncio.wait([coming], timeout=_CLOSING_SECONDS)
                        self.takes_our_clock = not coming.done() or coming.result() is not None
                    yield chunk
            finally:
                coming.cancel()
                await asyncio.wait([coming])


class StandardInput(File):
    advice = Source.advice

    def __init__(self) -> None:
        self.name, self.path = "stdin", ""
        self._descriptor = os.dup(0)  # the TUI puts the terminal on 0, to read keys

    def deliveries(self) -> Generator[Delivery, None, None]:
        return _chunks(self._descriptor, "standard input")


def recordings_in(directory: str) -> list[str]:
    """The paths of a directory's recordings, in the order of their names."""
    paths = (os.path.join(directory, name) for name in sorted(os.listdir(directory)) if name[0] != ".")
    return [path for path in paths if path.lower().endswith(RECORDING_SUFFIXES) and os.path.isfile(path)]


def _chunks(file: str | int, name: str) -> Generator[Delivery, None, None]:
    try:
        with open(file, "rb", buffering=0) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        yield EndOfInput(f"Cannot read {name}: {error.strerror}.", code="local_error")
