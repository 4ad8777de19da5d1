"""The unit that a dialect reads: an SSE frame, a JSON line, or an object that was pushed."""

from typing import Any

from pydantic import BaseModel

from progress_core.json_values import Unreadable, load

_NOT_LOADED: Any = object()


class Frame:
    """One frame of a stream.

    `name` is the SSE event name ("message" where the frame has none), and None outside SSE. `id` is the SSE
    id written on this very frame. `number` counts the stream's frames from 1. `raw` is its data as bytes, and
    `size` all that it took on the wire; a pushed object has neither. `at` is the SSE field of that name.
    """

    __slots__ = ("_loaded", "at", "id", "name", "number", "raw", "size")

    def __init__(
        self, number: int, name: str | None, id: str | None, raw: bytes, size: int, at: float | None = None
    ) -> None:
        self.number = number
        self.name = name
        self.id = id
        self.raw = raw
        self.size = size
        self.at = at
        self._loaded = _NOT_LOADED

    @property
    def data(self) -> Any:
        """The frame's JSON, decoded. Raises `ValueError` if it has none."""
        if (value := self._loaded) is _NOT_LOADED:
            value = self._loaded = load(self.raw)
        if type(value) is Unreadable:
            raise ValueError(f"its data {value.reason}")
        return value

    @property
    def text(self) -> str:
        """The frame's data as sent, for protocols that do not send JSON. Empty for a pushed object."""
        return self.raw.decode()

    def __repr__(self) -> str:
        return f"<Frame {self.number} name={self.name!r} id={self.id!r}>"


def decoded(frame: Frame) -> Any:
    """Like `frame.data`, with an `Unreadable` in place of the exception."""
    if frame._loaded is _NOT_LOADED:
        frame._loaded = load(frame.raw)
    return frame._loaded


def pushed_frame(number: int, pushed: object) -> Frame:
    frame = Frame(number, None, None, b"", 0)
    frame._loaded = pushed
    if isinstance(pushed, BaseModel):  # an SDK's object: put it back in its wire form
        try:
            frame._loaded = pushed.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
        except ValueError:
            frame._loaded = Unreadable("has no JSON form", type(pushed).__name__)
    return frame
