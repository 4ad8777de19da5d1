"""Keep a stream's bytes exactly as the core saw them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from progress_adapters.sources.base import Delivery, Source


def open_private(path: str, flags: int) -> int:
    """An opener for a file that only its owner can read, since a stream may hold anything."""
    return os.open(path, flags, 0o600)


class Recording:
    """A new file, a pipe or a device. Raises `OSError` if `path` is a file already."""

    def __init__(self, path: str) -> None:
        self.problem: str | None = None
        self._path = path
        is_pipe_or_device = os.path.exists(path) and not os.path.isfile(path)
        self._file = open(path, "wb" if is_pipe_or_device else "xb", opener=open_private)  # noqa: SIM115

    def of(self, source: Source) -> "Recording | None":
        return self

    def write(self, delivery: Delivery) -> None:
        if not isinstance(delivery, bytes) or self._file.closed:
            return
        try:
            self._file.write(delivery)
            self._file.flush()
        except OSError as error:  # the run matters more than its recording
            self.problem = f"The recording {self._path} is not whole: {error.strerror}."
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


class RecordingFolder:
    """A file for each source, opened when its turn comes. Raises `OSError` if one of them exists."""

    def __init__(self, path: str, sources: Sequence[Source]) -> None:
        os.makedirs(path, mode=0o700, exist_ok=True)
        self._paths: dict[Source, str] = {}
        self._opened: dict[Source, Recording | None] = {}
        self._problem: str | None = None
        taken: set[str] = set()
        for number, source in enumerate(sources, 1):
            name = re.sub(r"[^\w.+-]+", "-", source.name)[-60:].strip("-.") or "run"
            while name.casefold() in taken:
                name += f"-{number}"
            taken.add(name.casefold())
            self._paths[source] = os.path.join(path, f"{name}.jsonl")
            if os.path.lexists(self._paths[source]):
                raise FileExistsError(0, "", self._paths[source])

    @property
    def problem(self) -> str | None:
        problems = (recording.problem for recording in self._opened.values() if recording)
        return self._problem or next(filter(None, problems), None)

    def of(self, source: Source) -> Recording | None:
        if source not in self._opened:
            try:
                self._opened[source] = Recording(self._paths[source])
            except OSError as error:
                self._opened[source] = None
                self._problem = f"The recording {self._paths[source]} was not written: {error.strerror}."
        return self._opened[source]
