"""The six events of the native protocol, the signals beside them, and the envelope that carries each."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from progress_core.json_values import InvalidValueError, Unreadable, checked_copy, fix_surrogates, load, quote
from progress_core.lifecycle import ErrorCode, StageStatus
from progress_core.view import Amount, Count, Question, RunError, RunWarning, Usage

__all__ = ["Error", "Progress", "Result", "Stop", "Text", "Usage"]

MAX_NAME = 200
MAX_DETAIL = 2000
NOTE_KEY = "agent-progress"  # of an envelope that carries a `Note`


# Fields that are newer than the protocol ignore a value of the wrong shape: producers may use their names.


def _short_line(sent: object) -> str | None:
    return quote(" ".join(sent[:MAX_DETAIL].split()), MAX_NAME) or None if isinstance(sent, str) else None


def _question(sent: object) -> Question | None:
    try:
        match checked_copy(vars(sent) if isinstance(sent, Question) else sent):
            case {"message": str(message), "schema": dict(schema)}:
                return Question(message[:MAX_DETAIL], schema)
            case {"message": str(message), **rest} if rest.get("schema") is None:
                return Question(message[:MAX_DETAIL], {})
    except InvalidValueError:
        pass
    return None


_Encodable = BeforeValidator(lambda value: fix_surrogates(value) if isinstance(value, str) else value)
_Cut = BeforeValidator(lambda value: value[:MAX_DETAIL] if isinstance(value, str) else value)
_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), _Encodable]
_ShortLine = Annotated[str | None, BeforeValidator(_short_line)]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)


class Progress(_Data):
    """A stage's status, and whichever of its fields have changed."""

    stage: _Name
    status: StageStatus
    label: _Name | None = None
    parent: _Name | None = None
    detail: Annotated[str, _Cut, _Encodable] | None = None
    completed: Count | Amount | None = None
    total: Count | Amount | None = None
    kind: _ShortLine = None
    subject: _ShortLine = None
    question: Annotated[Question | None, BeforeValidator(_question)] = None


class Text(_Data):
    """More of the answer. With `reset`, the text starts afresh."""

    delta: str
    reset: bool | None = None


class Result(_Data):
    """The result as it was sent. `reduce` validates it."""

    value: Any


class RefusedResult(Result):
    """A result that did not make its run succeed. Its envelope says why, so that it cannot do so later."""

    error: RunError


class Error(_Data):
    """The run failed."""

    message: Annotated[str, _Encodable]
    code: Annotated[str, _Encodable] | None = None
    stage: _Name | None = None


class Stop(_Data):
    """The run ended without a result."""

    reason: Literal["cancelled", "needs_input", "truncated"]
    message: Annotated[str, _Encodable] | None = None


DATA_MODELS: dict[str, type[BaseModel]] = {
    "progress": Progress,
    "text": Text,
    "usage": Usage,
    "result": Result,
    "error": Error,
    "stop": Stop,
}
EVENT_NAMES: dict[type, str] = {model: name for name, model in DATA_MODELS.items()}
ENDINGS = frozenset({"result", "error", "stop"})


def read_error(data: Any) -> Error:
    """Make an `Error` of anything. An error is never rejected: it keeps whatever can be had."""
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


# Signals: what the layers before the reducer have to tell it, besides the protocol's own events.


@dataclass(frozen=True, slots=True)
class EndOfInput:
    """Nothing more will come. A run that is still open ends `incomplete`, unless `code` says otherwise."""

    message: str | None = None
    _: KW_ONLY
    code: ErrorCode | None = None
    at: float | None = None


@dataclass(frozen=True, slots=True)
class Rejected:
    """Stands in for data that is not a valid event."""

    code: str
    message: str
    times: int = 1


@dataclass(frozen=True, slots=True)
class Warned:
    """A warning for the view."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Replayed:
    """A frame of another protocol that had been read before."""


@dataclass(frozen=True, slots=True)
class Recognised:
    """From here on, the stream's dialect is known."""

    dialect: str


@dataclass(frozen=True, slots=True)
class NextRun:
    """The events that follow are those of the source's next run. For the run before, the input has ended."""


class Note(BaseModel):
    """Facts about a run that no native event can carry. With an `error`, it ends the run.

    A stored run keeps them in a ping's envelope, which readers that do not know notes pass over.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    model: _ShortLine = None
    session_id: _ShortLine = None
    warnings: tuple[RunWarning, ...] = ()
    error: RunError | None = None
    text_begun: _ShortLine = None  # names a writer whose text is not whole until `text_ended` names it too
    text_ended: _ShortLine = None


Signal = Rejected | Warned | Replayed | Recognised | NextRun | Note | EndOfInput
Data = Progress | Text | Usage | Result | Error | Stop | Signal
EventId = int | str


class Event(NamedTuple):
    """One event, ready for `reduce`. Get one from `parse_event`, and read its fields by name."""

    name: str
    data: Data
    id: EventId | None = None
    run: str | None = None
    at: float | None = None
    size: int = 0  # the bytes that it took on the wire

    def envelope(self) -> dict[str, Any]:
        """The event as a JSON Lines envelope, which `parse_event` reads back."""
        name, data, note = self.name, None, None
        match self.data:
            case Note():
                name, note = "ping", self.data
            case RefusedResult(value=data, error=error):
                note = Note(error=error)
            case Result(value=data):
                pass
            case BaseModel():
                data = self.data.model_dump(exclude_none=True)
            case _:
                raise ValueError("Only a valid event has an envelope.")
        fields = {"id": self.id, "event": name, "data": data, "run": self.run, "at": self.at}
        if note:
            fields[NOTE_KEY] = note.model_dump(mode="json", exclude_defaults=True)
        return {key: value for key, value in fields.items() if value is not None}


def signal(data: Signal) -> Event:
    return Event("", data)
