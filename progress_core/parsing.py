"""Validate native events. Bad input becomes an event that the reducer rejects; nothing here raises."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from progress_core.events import DATA_MODELS, MAX_NAME, Data, Error, Event, EventId, Rejected, Result
from progress_core.json_values import Unreadable, load, mend, quote

_MAX_ID_DIGITS = 30  # a longer id is an opaque string, as big numbers are slow to convert


def parse_event(envelope: object) -> Event:
    """Turn a decoded envelope, `{"id": …, "event": …, "data": …}`, into an event for `reduce`."""
    return envelope if isinstance(envelope, Event) else read_envelope(envelope, "An event")


def read_envelope(envelope: Any, where: str, size: int = 0) -> Event:
    if isinstance(envelope, Unreadable):
        if not (envelope.whole and (labels := _labels(envelope))):
            return Event("", _invalid(where, f"it {envelope.reason}"), size=size)
        envelope = labels
    if not isinstance(envelope, Mapping) or not isinstance(name := envelope.get("event"), str):
        return Event("", _invalid(where, 'it is not an object with an "event" name'), size=size)

    data = read_data(name, envelope.get("data"), where)
    fields: list[Any] = []
    for field, (read, expected) in _ENVELOPE_FIELDS.items():
        sent = envelope.get(field)
        fields.append(None if sent is None else read(sent))
        is_absent = sent is None or (sent == "" and field != "at")
        if fields[-1] is None and not is_absent and not isinstance(data, Error | Rejected):
            data = _invalid(where, f"{field}: must be {expected}")
    event_id, run, at = fields
    return Event(name, data, event_id, run, at, size)


def read_data(name: str, data: Any, where: str) -> Data:
    if name not in DATA_MODELS:
        hint = " White space around a name is part of it." if name != name.strip() else ""
        return Rejected("unknown_event", f'{where} has the unknown event name "{quote(name, 60)}".{hint}')
    if name == "error":
        return read_error(data)
    if isinstance(data, Unreadable):
        return _invalid(where, f"its data {data.reason}")
    if name == "result":
        return Result(value=data)
    if not isinstance(data, dict):
        return _invalid(where, "data: must be an object")
    try:
        valid: Data = DATA_MODELS[name].__pydantic_validator__.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        return _invalid(where, f"{first['loc'][0] if first['loc'] else 'data'}: {first['msg']}")
    return valid


def read_error(data: Any) -> Error:
    """An error is never rejected: it keeps whatever can be had."""
    if isinstance(data, Unreadable) and data.whole and isinstance(repaired := load(data.text.encode()), dict):
        data = repaired
    fields = data if isinstance(data, dict) else {}
    message, code, stage = fields.get("message"), fields.get("code"), fields.get("stage")
    if not (isinstance(message, str) and message):
        message = ("" if data is None else quote(data)) or "The server reported an error without a message."
    return Error(
        message=message,
        code=quote(code) if type(code) in (str, int, float) else None,
        stage=stage if isinstance(stage, str) and 0 < len(stage) <= MAX_NAME else None,
    )


def read_id(sent: object) -> EventId | None:
    """One form for each id: 2 and "2" are both 2, while "02" stays a string."""
    if isinstance(sent, str):
        is_number = sent.isdigit() and sent.isascii() and len(sent) <= _MAX_ID_DIGITS
        return int(sent) if is_number and (sent[0] != "0" or sent == "0") else sent or None
    if type(sent) is int:
        return sent if 0 <= sent < 10**_MAX_ID_DIGITS else read_id(quote(sent, sys.maxsize))
    return read_id(int(sent)) if type(sent) is float and sent.is_integer() else None


def _read_run(sent: object) -> str | None:
    return mend(sent) or None if isinstance(sent, str) else None


def _read_time(sent: Any) -> float | None:
    return float(sent) if type(sent) in (int, float) and abs(sent) < 1e15 else None


_ENVELOPE_FIELDS: dict[str, tuple[Any, str]] = {
    "id": (read_id, "a string or a whole number"),
    "run": (_read_run, "a string"),
    "at": (_read_time, "a number of seconds"),
}


def _labels(line: Unreadable) -> dict[str, Any]:
    """Whose event a whole but unreadable line is, so that an ending on it still ends its run."""
    found = dict(reversed(re.findall(r'"(event|run)"\s*:\s*"([^"\\]*)"', line.text)))
    return {**found, "data": line} if "event" in found else {}


def _invalid(where: str, problem: str) -> Rejected:
    return Rejected("invalid_event", f"{where} is invalid: {problem}.")
