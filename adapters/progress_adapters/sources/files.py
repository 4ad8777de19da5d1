"""Files, named pipes and standard input."""

import os
from collections.abc import Generator

from progress_adapters.sources.base import BlockingSource, Delivery
from progress_core import EndOfInput

_CHUNK_BYTES = 8 * 1024  # the events of a larger chunk outlive a garbage collection, which costs a fifth more
RECORDING_SUFFIXES = ".jsonl", ".ndjson", ".sse"


class File(BlockingSource):
    advice = "Watch the file again once it is whole, or start the run again."

    def __init__(self, path: str) -> None:
        self.name = path
        self.may_wait = not os.path.isfile(path)
        self.repeat = "never" if self.may_wait else "safe"

    def deliveries(self) -> Generator[Delivery, None, None]:
        return _chunks(self.name, self.name)


class StandardInput(BlockingSource):
    name = "stdin"

    def __init__(self) -> None:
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
