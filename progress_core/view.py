"""What a frontend draws: one run, frozen at one moment."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import to_jsonable_python
from typing_extensions import TypeVar

from progress_core.lifecycle import ErrorCode, RunStatus, StageStatus

T = TypeVar("T", default=Any)  # the type of a run's result
ANY_JSON: Any = None  # as the default `result_type`, it leaves `T` at its own default

DEADLINE = "x-deadline"  # the keyword of a question's schema that says when its time is up, in Unix seconds
PREVIEW = "x-preview"  # the keyword of a question's schema that holds its preview

Count = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Whole = BeforeValidator(
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value
)


def result_as_json(result: Any) -> Any:
    """A validated result of any type as JSON values. Aliases are used, so that it validates again."""
    return to_jsonable_python(result, by_alias=True, inf_nan_mode="null", serialize_unknown=True)


def repeats_text(result: Any, text: str) -> bool:
    """Whether a result is only the text's last lines again. "safe" does not repeat "It is not safe"."""
    if not isinstance(result, str):
        return False
    text, result = text.rstrip(), result.strip()
    before = text.removesuffix(result).rstrip(" \t")
    return not result or (text.endswith(result) and before[-1:] in ("", "\n"))


def _keep_tuple(stages: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """The reducer's tuple is kept, not copied: stages that did not change cost a view nothing."""
    is_built = type(stages) is tuple and (not stages or isinstance(stages[0], Stage))
    return stages if is_built else validate(stages)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


@dataclass(frozen=True)  # not a model, on which `schema` is a method's name
class Question:
    """What a stage is waiting to be told. The answer must satisfy `schema`, a JSON Schema."""

    message: str
    schema: dict[str, Any] = field(hash=False)

    @property
    def preview(self) -> str | None:
        """What is to be approved, whole: a command, a diff. It is shown while the question is open."""
        return preview if isinstance(preview := self.schema.get(PREVIEW), str) else None

    def without_preview(self) -> "Question":
        """The question as it may be kept. Its choices go too, since they may quote the preview."""
        if PREVIEW not in self.schema:
            return self
        kept = {key: value for key, value in self.schema.items() if key not in (PREVIEW, "enum")}
        return Question(self.message, kept)


class Stage(_Frozen):
    """One step of the work. A retry is the same stage with a higher `attempt`."""

    key: str
    label: str
    status: StageStatus
    parent: str | None = None
    depth: int = 0
    attempt: int = 1
    detail: str | None = None
    completed: int | float | None = None
    total: int | float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    kind: str | None = None
    subject: str | None = None
    question: Question | None = None


class Usage(_Frozen):
    """The run's totals so far."""

    model_config = ConfigDict(strict=True)

    input_tokens: Annotated[Count, _Whole] | None = None
    output_tokens: Annotated[Count, _Whole] | None = None
    cost_usd: Amount | None = None


class RunError(_Frozen):
    """Why a run did not succeed. `remote_code` is the server's own code."""

    code: ErrorCode
    message: str
    remote_code: str | None = None


class RunWarning(_Frozen):
    """The first message of one kind of warning, and how often that kind came up."""

    code: str
    message: str
    count: int


class Counts(_Frozen):
    """What became of the events."""

    applied: int = 0
    duplicate: int = 0
    stale: int = 0
    rejected: int = 0


class RunView(_Frozen, Generic[T]):
    """A run, ready to draw. `status` is `succeeded` only if `result` arrived whole and passed validation."""

    version: Literal[1] = 1
    run_id: str | None
    dialect: str | None
    status: RunStatus
    ended: bool
    stages: Annotated[tuple[Stage, ...], WrapValidator(_keep_tuple)]
    text: str
    result: Annotated[T | None, PlainSerializer(result_as_json, when_used="json")]
    validated_by: str | None
    error: RunError | None
    usage: Usage | None
    counts: Counts
    warnings: tuple[RunWarning, ...]
    started_at: float | None
    ended_at: float | None
    model: str | None = None
    session_id: str | None = None

    def _repr_html_(self) -> str:
        """How a notebook draws the view."""
        from progress_core.view_html import view_html

        return view_html(self)
