"""The six events of the native protocol, and the envelope that carries each."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from progress_core.json_values import mend
from progress_core.lifecycle import ErrorCode, StageStatus

__all__ = ["Error", "Progress", "Result", "Stop", "Text", "Usage"]

MAX_NAME = 200
MAX_DETAIL = 2000

_Mended = BeforeValidator(lambda value: mend(value) if isinstance(value, str) else value)
_Cut = BeforeValidator(lambda value: value[:MAX_DETAIL] if isinstance(value, str) else value)
_Whole = BeforeValidator(
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value
)
_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), _Mended]
_Count = Annotated[int, Field(ge=0, lt=2**63)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)


class Progress(_Data):
    """A stage's status, and whichever of its fields have changed."""

    stage: _Name
    status: StageStatus
    label: _Name | None = None
    parent: _Name | None = None
    detail: Annotated[str, _Cut, _Mended] | None = None
    completed: _Count | _Amount | None = None
    total: _Count | _Amount | None = None


class Text(_Data):
    """More of the answer. With `reset`, the text starts afresh."""

    delta: str
    reset: bool | None = None


class Usage(_Data):
    """The run's totals so far."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    input_tokens: Annotated[_Count, _Whole] | None = None
    output_tokens: Annotated[_Count, _Whole] | None = None
    cost_usd: _Amount | None = None


class Result(_Data):
    """The result as it was sent. `reduce` validates it."""

    value: Any


class Error(_Data):
    """The run failed."""

    message: Annotated[str, _Mended]
    code: Annotated[str, _Mended] | None = None
    stage: _Name | None = None


class Stop(_Data):
    """The run ended without a result."""

    reason: Literal["cancelled", "needs_input", "truncated"]
    message: Annotated[str, _Mended] | None = None


DATA_MODELS: dict[str, type[_Data]] = {
    "progress": Progress,
    "text": Text,
    "usage": Usage,
    "result": Result,
    "error": Error,
    "stop": Stop,
}
EVENT_NAMES: dict[type, str] = {model: name for name, model in DATA_MODELS.items()}
ENDINGS = frozenset({"result", "error", "stop"})


@dataclass(frozen=True, slots=True)
class EndOfInput:
    """Nothing more will come. A run that is still open ends `incomplete`, unless `code` says otherwise."""

    message: str | None = None
    _: KW_ONLY
    code: ErrorCode | None = None
    at: float | None = None


# What the layers before the reducer have to tell it, besides the protocol's own events.


@dataclass(frozen=True, slots=True)
class Rejected:
    """Stands in for data that is not a valid event."""

    code: str
    message: str
    times: int = 1


@dataclass(frozen=True, slots=True)
class Caution:
    """A warning that concerns no one event."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Replayed:
    """A frame of another protocol that had been read before."""


@dataclass(frozen=True, slots=True)
class Recognised:
    """From here on, the stream's dialect is known."""

    dialect: str


Signal = Rejected | Caution | Replayed | Recognised | EndOfInput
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
        match self.data:
            case Result(value=data):
                pass
            case BaseModel():
                data = self.data.model_dump(exclude_none=True)
            case _:
                raise ValueError("Only a valid event has an envelope.")
        fields = {"id": self.id, "event": self.name, "data": data, "run": self.run, "at": self.at}
        return {key: value for key, value in fields.items() if value is not None}


def signal(data: Signal) -> Event:
    return Event("", data)
