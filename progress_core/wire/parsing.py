"""Validate native events. Bad input becomes an event that the reducer rejects; nothing here raises."""

import re
import sys
from collections.abc import Mapping
from typing import Any, cast, get_args

from pydantic import ValidationError

from progress_core.dialects.json_dialect import error_reply
from progress_core.events import (
    DATA_MODELS,
    EVENT_NAMES,
    NOTE_KEY,
    Data,
    EndOfInput,
    Error,
    Event,
    EventId,
    Note,
    RefusedResult,
    Rejected,
    Result,
    read_error,
)
from progress_core.frame import Frame, decoded
from progress_core.json_values import InvalidValueError, Unreadable, checked_copy, fix_surrogates, load, quote

KEEP_ALIVES = frozenset({"ping", "heartbeat", "keepalive"})

_MAX_ID_DIGITS = 30  # a longer id is an opaque string, as big numbers are slow to convert
_MAX_ID = 10**_MAX_ID_DIGITS
_VALIDATED_AS_JSON = {name: DATA_MODELS[name] for name in ("text", "progress", "usage")}
_VALIDATED_AS_SENT = {**_VALIDATED_AS_JSON, "stop": DATA_MODELS["stop"]}
_VALID_ALREADY = frozenset(get_args(Data))
_new = tuple.__new__  # twice as fast as calling a NamedTuple


def parse_event(envelope: object) -> Event:
    """Turn a decoded envelope, `{"id": …, "event": …, "data": …}`, into an event for `reduce`."""
    if not isinstance(envelope, Event):
        return read_envelope(envelope)
    name, data, event_id, run, at, size = envelope  # anyone may have built it, so it is checked too
    if isinstance(data, RefusedResult):
        data = Note(error=data.error)
    fields = {"event": EVENT_NAMES.get(type(data), name), "data": data, "id": event_id, "run": run, "at": at}
    return read_envelope(fields, size=size if type(size) is int else 0)


def read_frame(frame: Frame) -> list[Event]:
    """The event in a frame of the native protocol, unless it is a keep-alive."""
    name = frame.name
    if name is None or name == "message":
        event = read_envelope(load(frame.raw) if frame.raw else decoded(frame), frame.number, frame.size)
        if event.name in KEEP_ALIVES:
            return []
        if frame.at is not None and event.at is None:
            event = event._replace(at=frame.at)
        return [event._replace(id=read_id(frame.id)) if frame.id and event.id is None else event]
    try:
        data = _VALIDATED_AS_JSON[name].__pydantic_validator__.validate_json(frame.raw)
    except (KeyError, ValidationError):  # the long way finds the cause, and takes half an emoji
        data = read_data(name, decoded(frame), frame.number)
    return [_new(Event, (name, data, read_id(frame.id), None, frame.at, frame.size))]


def is_native(line: Frame) -> bool:
    event = read_envelope(decoded(line))
    return (event.name in DATA_MODELS and not error_reply(decoded(line))) or isinstance(event.data, Note)


def read_envelope(envelope: Any, number: int = 0, size: int = 0) -> Event:
    """The event in a decoded envelope. `number` is that of the frame which held it, if one did."""
    if type(envelope) is not dict:
        if isinstance(envelope, Unreadable) and not (envelope.whole and (labels := _labels(envelope))):
            return Event("", _invalid(number, f"it {envelope.reason}"), size=size)
        envelope = labels if isinstance(envelope, Unreadable) else envelope
        envelope = envelope if isinstance(envelope, Mapping) else {}
    if not isinstance(name := envelope.get("event"), str):
        if error := error_reply(envelope):  # from a gateway in between
            return Event("error", error, size=size)
        return Event("", _invalid(number, 'it is not an object with an "event" name'), size=size)

    data = read_data(name, envelope.get("data"), number)
    if NOTE_KEY in envelope and (note := _read_note(envelope[NOTE_KEY])) and (note.error or name == "ping"):
        name, data = "", note
    event_id, run, at, problem = envelope.get("id"), envelope.get("run"), envelope.get("at"), None
    if at is not None and (at := float(at) if type(at) in (int, float) and abs(at) < 1e15 else None) is None:
        problem = "at: must be a number of seconds"
    if run is not None:
        problem = problem if isinstance(run, str) else "run: must be a string"
        run = fix_surrogates(run) or None if isinstance(run, str) else None
    if (sent := event_id) is not None and (event_id := read_id(sent)) is None and sent != "":
        problem = "id: must be a string or a whole number"
    if problem and not isinstance(data, Error | Rejected | EndOfInput):
        data = _invalid(number, problem)
    return _new(Event, (name, data, event_id, run, at, size))


def read_data(name: str, data: Any, number: int) -> Data:
    if isinstance(data, dict) and name in _VALIDATED_AS_SENT:
        try:
            valid: Data = _VALIDATED_AS_SENT[name].__pydantic_validator__.validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            return _invalid(number, f"{first['loc'][0] if first['loc'] else 'data'}: {first['msg']}")
        return valid
    if type(data) in _VALID_ALREADY and EVENT_NAMES.get(type(data), name) == name:
        return cast(Data, data)
    if name not in DATA_MODELS:
        hint = " White space around a name is part of it." if name != name.strip() else ""
        message = f'{_place(number)} has the unknown event name "{quote(name, 60)}".{hint}'
        return Rejected("unknown_event", message)
    if name == "error":
        return read_error(data)
    if type(data) is Unreadable:
        return _invalid(number, f"its data {data.reason}")
    return Result(value=data) if name == "result" else _invalid(number, "data: must be an object")


def read_id(sent: object) -> EventId | None:
    """One form for each id: 2 and "2" are both 2, while "02" stays a string."""
    if type(sent) is int:
        return sent if 0 <= sent < _MAX_ID else read_id(quote(sent, sys.maxsize))
    if isinstance(sent, str):
        is_number = sent.isdigit() and sent.isascii() and len(sent) <= _MAX_ID_DIGITS
        return int(sent) if is_number and (sent[0] != "0" or sent == "0") else sent or None
    return read_id(int(sent)) if type(sent) is float and sent.is_integer() else None


def _read_note(sent: object) -> Note | None:
    try:
        return Note.model_validate(checked_copy(sent))
    except (ValidationError, InvalidValueError):
        return None


def _labels(line: Unreadable) -> dict[str, Any]:
    """Whose event a whole but unreadable line is, so that an ending on it still ends its run."""
    found = dict(reversed(re.findall(r'"(event|run)"\s*:\s*"([^"\\]*)"', line.text)))
    return {**found, "data": line} if "event" in found else {}


def _invalid(number: int, problem: str) -> Rejected:
    return Rejected("invalid_event", f"{_place(number)} is invalid: {problem}.")


def _place(number: int) -> str:
    return f"Frame {number}" if number else "An event"
