"""What a frontend draws: one run, frozen at one moment."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import to_jsonable_python

from progress_core.events import Usage
from progress_core.lifecycle import ErrorCode, RunStatus, StageStatus


def result_as_json(result: Any) -> Any:
    """A validated result may be of any type. Aliases are used, so that the JSON validates again."""
    return to_jsonable_python(result, by_alias=True, inf_nan_mode="null", serialize_unknown=True)


def _keep_tuple(stages: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """The reducer's tuple is kept, not copied: stages that did not change cost a view nothing."""
    is_built = type(stages) is tuple and (not stages or isinstance(stages[0], Stage))
    return stages if is_built else validate(stages)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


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


class RunView(_Frozen):
    """A run, ready to draw. `status` is `succeeded` only if `result` arrived whole and passed validation."""

    version: Literal[1] = 1
    run_id: str | None
    dialect: str | None
    status: RunStatus
    ended: bool
    stages: Annotated[tuple[Stage, ...], WrapValidator(_keep_tuple)]
    text: str
    result: Annotated[Any, PlainSerializer(result_as_json, when_used="json")]
    validated_by: str | None
    error: RunError | None
    usage: Usage | None
    counts: Counts
    warnings: tuple[RunWarning, ...]
    started_at: float | None
    ended_at: float | None
