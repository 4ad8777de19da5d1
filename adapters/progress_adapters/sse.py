"""Write server-sent events."""

from progress_core import Event
from progress_core.events import Note
from progress_core.json_values import dump


def sse_frame(name: str, data: object, event_id: int | str | None = None) -> bytes:
    id_line = "" if event_id is None else f"id: {event_id}\n"
    return f"{id_line}event: {name}\ndata: {dump(data)}\n\n".encode()


def sse_event(event: Event, *, timed: bool = True) -> bytes:
    """A native event. Its time is a field of its own, which the standard has other readers ignore."""
    if isinstance(event.data, Note):  # only an envelope can carry it
        frame = sse_frame("message", Event("", event.data).envelope(), event.id)
    else:
        frame = sse_frame(event.name, event.envelope()["data"], event.id)
    return frame[:-1] + f"at: {event.at}\n\n".encode() if timed and event.at is not None else frame
