"""All that the reducer remembers about a run, and the view that is read from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from progress_core.events import MAX_NAME, Usage
from progress_core.lifecycle import OPEN_STATUSES, RunStatus
from progress_core.limits import Limits
from progress_core.results import type_name
from progress_core.seen_ids import SeenIds
from progress_core.stages import Row, StageTable
from progress_core.text import TextBlocks
from progress_core.view import Counts, RunError, RunView, RunWarning, Stage


@dataclass
class Run:
    """The facts of a run. The reducer writes only to a `draft`, which no state shares until it is done."""

    result_type: Any
    declared: bool
    strict: bool
    limits: Limits
    run_id: str | None
    stages: StageTable
    dialect: str | None = None
    status: RunStatus = "idle"
    seen: SeenIds = field(default_factory=SeenIds)
    text: TextBlocks = field(default_factory=TextBlocks)
    deltas: list[str] = field(default_factory=list)  # a draft's new text, joined to `text` in one step
    usage: Usage | None = None
    result: Any = None
    error: RunError | None = None
    warnings: dict[str, tuple[str, int]] = field(default_factory=dict)
    applied: int = 0
    duplicate: int = 0
    stale: int = 0
    rejected: int = 0
    size: int = 0
    started_at: float | None = None
    ended_at: float | None = None

    def draft(self) -> "Run":
        draft = Run.__new__(Run)
        draft.__dict__ = self.__dict__ | {
            "seen": self.seen.copy(),
            "deltas": [],
            "warnings": {**self.warnings},
        }
        return draft

    def warn(self, code: str, message: str, times: int = 1) -> None:
        first_message, count = self.warnings.get(code, (message, 0))
        self.warnings[code] = first_message, count + times

    def as_view(self) -> RunView:
        return RunView(
            run_id=self.run_id,
            dialect=self.dialect,
            status=self.status,
            ended=self.status not in OPEN_STATUSES,
            stages=self.stages.in_order,
            text=self.text.whole,
            result=self.result,
            validated_by=type_name(self.result_type) if self.status == "succeeded" else None,
            error=self.error,
            usage=self.usage,
            counts=Counts(
                applied=self.applied, duplicate=self.duplicate, stale=self.stale, rejected=self.rejected
            ),
            warnings=tuple(
                RunWarning(code=code, message=message, count=count)
                for code, (message, count) in self.warnings.items()
            ),
            started_at=self.started_at,
            ended_at=self.ended_at,
        )


class RunState:
    """A run between two events. It never changes: `reduce` gives a new one. It can be compared and pickled.

    `result_type` is anything that pydantic can validate. `stages` show as pending from the start, and any
    other top-level stage is rejected. With `strict`, a run that has a warning cannot succeed. With `run_id`,
    events that name another run are ignored.
    """

    __slots__ = ("_run", "_view")

    def __init__(
        self,
        *,
        result_type: Any = None,
        stages: Iterable[str] | None = None,
        strict: bool = False,
        limits: Limits | None = None,
        run_id: str | None = None,
    ) -> None:
        if result_type is not None:
            TypeAdapter(result_type)  # a type that pydantic cannot use is the caller's mistake: raise now
        self._run = Run(result_type, stages is not None, strict, limits or Limits(), run_id, _declare(stages))
        self._view: RunView | None = None

    @property
    def view(self) -> RunView:
        if self._view is None:
            self._view = self._run.as_view()
        return self._view

    @property
    def ended(self) -> bool:
        """The same as `view.ended`, without building the view."""
        return self._run.status not in OPEN_STATUSES

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RunState) and self._run == other._run

    def __repr__(self) -> str:
        return f"<RunState {self._run.status}, {self._run.applied} events applied>"


def state_of(run: Run) -> RunState:
    state = RunState.__new__(RunState)
    state._run, state._view = run, None
    return state


def _declare(keys: Iterable[str] | None) -> StageTable:
    if isinstance(keys, str):
        raise TypeError("stages takes a list of names, not one string.")
    table = StageTable()
    for key in dict.fromkeys(keys or ()):
        if not 0 < len(key) <= MAX_NAME:
            raise ValueError(f"A stage's name must have 1 to {MAX_NAME} characters.")
        table = table.put(Row(Stage(key=key, label=key, status="pending"), table.next_position(None)))
    return table
