"""Keep a stream's bytes exactly as the core saw them."""

import os
from contextlib import suppress

from progress_adapters.sources.base import Delivery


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
