"""The rules that concern stages alone. The numbers are those in docs/rules.md."""

from typing import Any

from progress_core.containers.stage_table import StageEntry, StageTable
from progress_core.events import Error, Progress
from progress_core.lifecycle import STAGE_ENDINGS, STAGE_MOVES, StageStatus
from progress_core.view import Stage

_FIELDS_THAT_UPDATE = ("label", "detail", "completed", "total", "kind", "subject", "question")
_CLEARED_BY_A_RETRY = dict.fromkeys(("detail", "completed", "total", "started_at", "ended_at"))


def new_entry(table: StageTable, progress: Progress, parent: StageEntry | None) -> StageEntry:
    """Rule 5: a stage sits under its parent, or else at the top. It waits there for its first update."""
    position = table.next_position(parent)
    stage = Stage(
        key=progress.stage,
        label=progress.stage,
        status="pending",
        parent=parent.stage.key if parent else None,
        depth=len(position) - 1,
    )
    return StageEntry(stage, position)


def updated(stage: Stage, progress: Progress, at: float | None) -> Stage:
    """Rule 3: a stage updates in place, and a field left out keeps its value."""
    changes = _moved(stage, progress.status, at)
    for field in _FIELDS_THAT_UPDATE:
        if (value := getattr(progress, field)) is not None:
            changes[field] = value
    return _with(stage, changes)


def settled(table: StageTable, at: float | None, error: Error | None) -> tuple[Stage, ...]:
    """Rule 8: at the end, an error fails the stages that it can be pinned on. Other work is unfinished."""
    running = [stage for stage in table.in_order if stage.status == "running"]
    endings: dict[str, StageStatus] = {stage.key: "unfinished" for stage in running}
    if error and (stage := _culprit(table, running, error.stage)):
        endings[stage.key] = "failed"
        while stage.parent:
            stage = table.entries[stage.parent].stage
            if stage.status == "running":
                endings[stage.key] = "failed"
    stages = [table.entries[key].stage for key in endings]
    return tuple(_with(stage, _moved(stage, endings[stage.key], at)) for stage in stages)


def _culprit(table: StageTable, running: list[Stage], named: str | None) -> Stage | None:
    if named and named in table.entries:
        return table.entries[named].stage
    busy_parents = {stage.parent for stage in running}
    innermost = [stage for stage in running if stage.key not in busy_parents]
    return innermost[0] if len(innermost) == 1 else None


def _moved(stage: Stage, reported: StageStatus, at: float | None) -> dict[str, Any]:
    """The fields that change when a status is reported."""
    status = STAGE_MOVES[stage.status, reported]
    changes: dict[str, Any] = {"status": status}
    if status == stage.status:
        return changes
    if status in STAGE_ENDINGS:
        return changes if at is None else changes | {"ended_at": at}
    if stage.status in STAGE_ENDINGS:
        changes |= _CLEARED_BY_A_RETRY | {"attempt": stage.attempt + 1}
    if status == "running":
        changes["started_at"] = at
    return changes


def _with(stage: Stage, changes: dict[str, Any]) -> Stage:
    """The stage after these changes. Building it anew takes half the time of `model_copy`."""
    if changes["status"] in STAGE_ENDINGS:
        changes["question"] = None  # nothing waits for an answer any more
    changed: Stage = Stage.__pydantic_validator__.validate_python(stage.__dict__ | changes)
    return changed
