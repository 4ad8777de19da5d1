"""What a frontend draws: one run, frozen at one moment."""

import json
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

Count = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Whole = BeforeValidator(
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value
)


def result_as_json(result: Any) -> Any:
    """A validated result may be of any type. Aliases are used, so that the JSON validates again."""
    return to_jsonable_python(result, by_alias=True, inf_nan_mode="null", serialize_unknown=True)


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
        """How a notebook draws the view: its stages, text and result, and last its verdict."""
        stages = self.stages
        recent = len(stages) - _NOTEBOOK_STAGES
        plans = {stage.key for stage in stages if stage.kind == "plan"}
        rows = [
            _stage_html(stage)
            for number, stage in enumerate(stages)
            if number >= recent or stage.status in ("running", "failed") or plans & {stage.key, stage.parent}
        ]
        if left_out := len(stages) - len(rows):
            rows.insert(0, _span(f"{left_out:,} earlier stages are not shown", _QUIET))
        result = result_as_json(self.result) if self.status == "succeeded" else ""
        if not isinstance(result, str):
            result = json.dumps(result, ensure_ascii=False, indent=2)
        answers = [self.text] if self.text.rstrip().endswith(result.rstrip()) else [self.text, result]
        words = _span(self.status.replace("_", " ").capitalize(), "font-weight:bold")
        verdict = f"{_symbol(self.status)} {words}  {_span(self.error.message if self.error else '')}"
        usage = self.usage or Usage()
        facts = {
            "{:,} tokens in": usage.input_tokens,
            "{:,} tokens out": usage.output_tokens,
            "${:,.4f}": usage.cost_usd,
            "model {}": self.model,
            "session {}": self.session_id,
        }
        notes = [f"Warning: {warning.code}: {warning.message}" for warning in self.warnings]
        notes.append(" · ".join(form.format(fact) for form, fact in facts.items() if fact is not None))
        ending = "\n".join([verdict, *(_span(note, _QUIET) for note in notes if note)])
        blocks = ["\n".join(rows), *(_span(answer) for answer in answers if answer.strip()), ending]
        # In a <pre>, a notebook leaves dollar signs alone instead of setting them as mathematics.
        return "".join(f'<pre style="{_BLOCK}">{block}</pre>' for block in blocks if block)


# For notebooks. Everything from a stream goes through `_span`, which escapes it.

_NOTEBOOK_STAGES = 30
_BLOCK = "margin:0 0 .6em;white-space:pre-wrap;max-height:40em;overflow:auto"
_QUIET = "opacity:.7"
_SYMBOLS = {
    "running": ("●", "#1b8fb5"),
    "done": ("✔", "#2e9e4f"),
    "succeeded": ("✔", "#2e9e4f"),
    "failed": ("✘", "#e0483e"),
    "unfinished": ("◌", "#b98300"),
    "incomplete": ("⚠", "#b98300"),
    "cancelled": ("■", "inherit"),
    "needs_input": ("?", "#a85fd6"),
}


def _stage_html(stage: Stage) -> str:
    counts = (f"{count:,.12g}" for count in (stage.completed, stage.total) if count is not None)
    seconds = 0 if stage.started_at is None or stage.ended_at is None else stage.ended_at - stage.started_at
    facts = [
        stage.completed is not None and "/".join(counts),
        stage.attempt > 1 and f"attempt {stage.attempt}",
        seconds >= 0.1 and f"{seconds:,.1f}s",
        stage.detail,
    ]
    name = " ".join(stage.label.split()) + (f"  {' '.join(stage.subject.split())}" if stage.subject else "")
    small_print = "  ".join(" ".join(fact.split()) for fact in facts if fact)
    return f"{'  ' * stage.depth}{_symbol(stage.status)} {_span(name)}  {_span(small_print, _QUIET)}"


def _symbol(status: RunStatus | StageStatus) -> str:
    symbol, colour = _SYMBOLS.get(status, ("○", "inherit"))
    return f'<span title="{status}" style="color:{colour}">{symbol}</span>'


def _span(text: str, style: str = "") -> str:
    """Text as text. `<bdi>` keeps a change of direction in it from reaching its neighbours."""
    from html import escape

    return f'<bdi dir="ltr" style="{style}">{escape(text)}</bdi>' if text else ""
