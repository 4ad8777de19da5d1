"""A short cut for most of an SSE stream: frames that repeat the one before, but for their text.

A pattern is learned from a frame that was read in the usual way. It has no rules of its own: a chunk with
anything else in it is left to the framer and the dialect.
"""

import re
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from pydantic_core import from_json

from progress_core.frame import Frame

_STRING = rb'"(?:[^"\\\n]++|\\.)++"'
_NUMBER = rb"[1-9][0-9]{0,17}+"
_NOISE = {"obfuscation": rb'"\w*+"', "created": _NUMBER}  # in OpenAI's frames
_MAX_SAMPLE_BYTES = 2000
_FIRST_LESSON = 16  # learning costs as much as a hundred frames, so it waits twice as long each time


class TextField(NamedTuple):
    """Where a dialect finds a delta, in the frames that add text and change nothing else."""

    path: tuple[str | int, ...]
    id_key: str | None = None  # of a number that is such a frame's `event_id`


class Series(NamedTuple):
    raws: tuple[bytes, ...]
    deltas: list[str]
    ids: set[int]
    overhead: int  # a frame's bytes besides its data


class Lookalikes:
    def __init__(self, field: TextField) -> None:
        self._field = field
        self._pattern: re.Pattern[bytes] | None = None
        self._sample: Frame | None = None
        self._next_lesson = _FIRST_LESSON

    def read(self, whole: bytes, sample: Frame, delta: str) -> Series | None:
        """The frames in `whole`, if all are like `sample`, which gave `delta`."""
        head = (b"" if sample.name == "message" else f"event: {sample.name}\n".encode()) + b"data: "
        if sample is not self._sample:
            if not (self._pattern and self._pattern.fullmatch(head + sample._raw + b"\n\n")):
                if sample.number < self._next_lesson:
                    return None
                self._next_lesson = 2 * sample.number
                self._pattern = self._learn(head, sample, delta)
            self._sample = sample
        if not self._pattern or not (rows := self._pattern.findall(whole)):
            return None
        columns = list(zip(*rows, strict=True))
        raws, place = columns[0], self._pattern.groupindex
        if sum(map(len, raws)) + len(raws) * (len(head) + 2) != len(whole):
            return None
        ids = set(map(int, columns[place["id"] - 1])) if "id" in place else set()
        try:
            deltas = from_json(b"[%b]" % b",".join(columns[place["text"] - 1]), cache_strings=False)
        except ValueError:
            return None
        return Series(raws, deltas, ids, len(head)) if len(ids) in (0, len(raws)) else None

    def _learn(self, head: bytes, sample: Frame, delta: str) -> re.Pattern[bytes] | None:
        """The sample's own bytes, with a hole for each value that may differ."""
        raw, path = sample._raw, self._field.path
        if len(raw) > _MAX_SAMPLE_BYTES or b"\n" in raw or _found_at(path, sample.data) != delta:
            return None
        needed = {str(path[-1]): rb"(?P<text>%b)" % _STRING}
        if self._field.id_key:
            needed[self._field.id_key] = rb"(?P<id>%b)" % _NUMBER
        holes = []
        for key, form in (needed | _NOISE).items():
            found = list(re.finditer(rb'"%b": ?(%b)' % (key.encode(), form), raw))
            if len(found) == 1:
                holes.append((*found[0].span(1), form))
            elif key in needed:
                return None
        pattern, position = b"", 0
        for start, end, form in sorted(holes):
            pattern, position = pattern + re.escape(raw[position:start]) + form, end
        rest = raw[position:].rstrip(b" ").removesuffix(b"}").rstrip(b" ")  # Anthropic pads with spaces
        return re.compile(rb"%b(%b%b *+\} *+)\n\n" % (re.escape(head), pattern, re.escape(rest)))


def _found_at(path: tuple[str | int, ...], event: Any) -> object:
    try:
        return reduce(getitem, path, event)
    except (LookupError, TypeError):
        return None
