"""Keep a stream's bytes exactly as the core saw them."""

import os
from contextlib import suppress

from progress_adapters.sources.base import Delivery


class Recording:
    """Only its owner can read the file, since a stream may hold anything. Raises `OSError` if it exists."""

    def __init__(self, path: str) -> None:
        self.problem: str | None = None
        self._path = path
        self._file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115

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
