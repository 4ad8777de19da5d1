"""A short cut for most of any native stream: text frames in a row, read by column and not one by one.

It has no rules of its own. Anything unusual is left to the framer and the parser.
"""

import re
from itertools import repeat

from pydantic import Json, TypeAdapter

from progress_core.events import Event, Text

# Split by this, whole frames fall into stretches, of which every second one is a series.
SERIES = re.compile(rb"(?<![^\n])(?<![^\n]\n)((?:id: [^\n\0]++\nevent: text\ndata: .++\n\n){2,}+)")
_PLAIN_NUMBERS = re.compile(rb"[1-9][0-9]{0,17}+(?:\n[1-9][0-9]{0,17}+)*+")
_START, _MIDDLE = b"\n\nid: ", b"\nevent: text\ndata: "
_TEXTS = TypeAdapter(list[Json[Text]]).validator


def read(series: bytes) -> list[Event]:
    """The events of a series, or none if a frame is invalid or the ids are of mixed kinds."""
    fields = series[len(b"id: ") : -2].replace(_MIDDLE, _START).split(_START)
    raw_ids = fields[::2]
    are_numbers = _PLAIN_NUMBERS.fullmatch(b"\n".join(raw_ids))
    if not are_numbers and any(map(bytes.isdigit, raw_ids)):
        return []
    ids = map(int, raw_ids) if are_numbers else map(bytes.decode, raw_ids)
    sizes = map(len, series.split(b"\n\n"))
    try:
        rows = zip(
            repeat("text"), _TEXTS.validate_python(fields[1::2]), ids, repeat(None), repeat(None), sizes
        )
        return list(map(tuple.__new__, repeat(Event), rows))  # twice as fast as calling a NamedTuple
    except ValueError:
        return []
