"""The native protocol. Its frames are events already, so they need validating but no translating."""

from progress_core.events import DATA_MODELS, Event
from progress_core.frame import Frame
from progress_core.parsing import read_data, read_envelope, read_id

KEEP_ALIVES = frozenset({"ping", "heartbeat", "keepalive"})


def recognises(line: Frame) -> bool:
    return read_envelope(line._value(), "").name in DATA_MODELS


def read(frame: Frame) -> list[Event]:
    name, where = frame.name, f"Frame {frame.number}"
    if name is not None and name != "message":
        return [
            Event(name, read_data(name, frame._value(), where), read_id(frame.id), None, None, frame._size)
        ]
    event = read_envelope(frame._value(), where, frame._size)
    if event.name in KEEP_ALIVES:
        return []
    return [event._replace(id=read_id(frame.id)) if event.id is None and frame.id else event]
