"""Write to a pipe or a terminal from a thread, so that a reader who stalls holds up no clock and no stop."""

import threading
from io import RawIOBase, TextIOWrapper
from typing import Any, TextIO

_FULL_BYTES = 4 * 2**20


class Outlet(RawIOBase):
    """Takes any write at once. The error of an earlier one is raised by the next, and by `drain`."""

    def __init__(self, file: Any) -> None:
        self._file = getattr(file, "raw", file)  # a buffer's lock would block the exit
        self._unsent = list[bytes]()
        self._size = 0
        self._error: OSError | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._send, daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self._size > _FULL_BYTES and not self._error

    def as_text(self, like: TextIO) -> TextIO:
        return TextIOWrapper(self, like.encoding, like.errors, write_through=True)  # type: ignore[type-var]

    def write(self, data: Any) -> int:
        with self._changed:
            if self._error:
                raise self._error
            self._unsent.append(bytes(data))
            self._size += len(data)
            self._changed.notify_all()
        return len(data)

    def drain(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._error or not self._size)
        if self._error:
            raise self._error

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._file.fileno())

    def isatty(self) -> bool:
        return bool(self._file.isatty())

    def _send(self) -> None:
        while not self._error:
            with self._changed:
                self._changed.wait_for(lambda: self._unsent)
                rest = memoryview(data := b"".join(self._unsent))
                self._unsent.clear()
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                self._error = error
            with self._changed:
                self._size -= len(data)
                self._changed.notify_all()
