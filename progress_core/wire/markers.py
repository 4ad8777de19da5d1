"""What a reader writes into a stream's bytes, so that a recording replays as it was watched.

Both markers are part of the stored format, and must never change.
"""

from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from progress_core.json_values import Unreadable, dump, load
from progress_core.lifecycle import ErrorCode

Framing = Literal["sse", "lines"]

# Between two connections. The torn frame before it is thrown away.
RECONNECTED = b": agent-progress reconnected\n\n"

# After the last byte of an input that broke off. To any other reader it is a ping, or in SSE a comment.
# No JSON writer puts a space before a comma, so a stream's own data does not look like it.
ENDED = b'{"event":"ping" ,"type":"ping" ,"agent-progress-ended":'
MAX_ENDED_BYTES = 16 * 1024


class Ending(NamedTuple):
    """How the input ended. `aborted` says that the reader gave up, and did not read the unfinished frame."""

    code: ErrorCode | None
    message: str | None
    aborted: bool


def ending_marker(ending: Ending, framing: Framing | None, unfinished: bytes) -> bytes:
    """The bytes to append. `unfinished` follows the last line end. If unread, it must stay so."""
    fields = ending._asdict() | {"message": ending.message and ending.message[:2000]}
    marker = ENDED + dump(fields).encode() + b"}"
    if framing == "sse":
        return (b"\n: " if unfinished else b": ") + marker + b"\n"
    if not unfinished:
        return marker + b"\n"
    was_read = not (ending.aborted or isinstance(load(unfinished), Unreadable))  # a last line needs no end
    return b"\n" + marker + b"\n" if was_read else marker


def read_ending(marker: bytes) -> Ending | None:
    try:
        return TypeAdapter(Ending).validate_json(marker.removeprefix(ENDED).rstrip().removesuffix(b"}"))
    except ValidationError:
        return None
