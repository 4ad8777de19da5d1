"""All that the reducer remembers about a run: mutable while events are folded, frozen in a `RunState`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Self

from pydantic import TypeAdapter
from typing_extensions import TypeForm

from progress_core.containers.seen_ids import SeenIds
from progress_core.containers.stage_table import StageEntry, StageTable
from progress_core.containers.text import TextBlocks
from progress_core.events import MAX_NAME, Warned
from progress_core.lifecycle import RunStatus
from progress_core.limits import Limits
from progress_core.masking import Secrets
from progress_core.results import type_name
from progress_core.view import ANY_JSON, RunError, RunView, Stage, T, Usage


@dataclass
class Accumulator:
    """The options and the facts of one run. Only the reducer writes to it."""

    result_type: Any
    declared: bool
    strict: bool
    allowed: frozenset[str]
    limits: Limits
    run_id: str | None
    stages: StageTable
    secrets: Secrets | None = None
    dialect: str | None = None
    model: str | None = None
    session_id: str | None = None
    status: RunStatus = "idle"
    ended: bool = False
    seen: SeenIds = field(default_factory=SeenIds)
    text: TextBlocks = field(default_factory=TextBlocks)
    deltas: list[str] = field(default_factory=list)  # not yet joined to `text`
    held_text: str = ""  # not yet shown, since it may be the start of a secret
    writers: frozenset[str] = frozenset()  # whose text has begun, and has not ended
    usage: Usage | None = None
    result: Any = None
    error: RunError | None = None
    warnings: dict[str, tuple[str, int]] = field(default_factory=dict)
    applied: int = 0
    duplicate: int = 0
    stale: int = 0
    rejected: int = 0
    rejected_in_a_row: int = 0
    size: int = 0
    started_at: float | None = None
    ended_at: float | None = None
    # What the event being folded has done, until its `Outcome` takes it.
    changed_stages: tuple[Stage, ...] = ()
    new_warnings: tuple[Warned, ...] = ()

    @classmethod
    def start(
        cls,
        result_type: Any,
        stages: Iterable[str] | None,
        strict: bool,
        allow: Iterable[str],
        limits: Limits | None,
        run_id: str | None,
    ) -> Self:
        """A run before its first event. A wrong option is the caller's mistake, and raises now."""
        if result_type is not None:
            TypeAdapter(result_type)
        allowed, table = frozenset(names("allow", allow)), _declare(names("stages", stages or ()))
        return cls(result_type, stages is not None, strict, allowed, limits or Limits(), run_id, table)

    def copy(self) -> "Accumulator":
        copy = Accumulator.__new__(Accumulator)
        mutable = {"seen": self.seen.copy(), "deltas": [*self.deltas], "warnings": {**self.warnings}}
        copy.__dict__ = self.__dict__ | mutable
        return copy

    def join_text(self, *, final: bool = False) -> None:
        if self.deltas or final:
            self.text, self.deltas = self.text.plus("".join(self.deltas), final=final), []

    def warn(self, code: str, message: str, times: int = 1) -> None:
        first_message, count = self.warnings.get(code, (message, 0))
        self.warnings[code] = first_message, count + times
        self.new_warnings += (Warned(code, message),)

    def as_view(self) -> RunView:
        self.join_text()
        fields = {
            "run_id": self.run_id,
            "dialect": self.dialect,
            "status": self.status,
            "ended": self.ended,
            "stages": self.stages.in_order,
            "text": self.text.whole,
            "result": self.result,
            "validated_by": type_name(self.result_type) if self.status == "succeeded" else None,
            "error": self.error,
            "usage": self.usage,
            "counts": {
                "applied": self.applied,
                "duplicate": self.duplicate,
                "stale": self.stale,
                "rejected": self.rejected,
            },
            "warnings": [
                {"code": code, "message": message, "count": count}
                for code, (message, count) in self.warnings.items()
            ],
            "started_at": self.started_at,
            "ended_at": self.ended_at,
            "model": self.model,
            "session_id": self.session_id,
        }
        view: RunView = RunView.__pydantic_validator__.validate_python(fields)  # one call builds it all
        return view


class RunState(Generic[T]):
    """A run between two events. It never changes: `reduce` gives a new one. It can be compared and pickled.

    `result_type` is anything that pydantic can validate. `stages` show as pending from the start, and any
    other top-level stage is rejected. With `strict`, a run that has a warning cannot succeed, unless `allow`
    lists the warning's code. With `run_id`, events that name another run are ignored.
    """

    __slots__ = ("_run", "_view")

    def __init__(
        self,
        *,
        result_type: TypeForm[T] = ANY_JSON,
        stages: Iterable[str] | None = None,
        strict: bool = False,
        allow: Iterable[str] = (),
        limits: Limits | None = None,
        run_id: str | None = None,
    ) -> None:
        self._run = Accumulator.start(result_type, stages, strict, allow, limits, run_id)
        self._view: RunView[T] | None = None

    @property
    def view(self) -> RunView[T]:
        if self._view is None:
            self._view = self._run.as_view()
        return self._view

    @property
    def ended(self) -> bool:
        """The same as `view.ended`, without building the view."""
        return self._run.ended

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RunState) and self._run == other._run

    def __repr__(self) -> str:
        return f"<RunState {self._run.status}, {self._run.applied} events applied>"


def thaw(state: RunState[Any]) -> Accumulator:
    """A copy of the state's run, to fold events into."""
    return state._run.copy()


def freeze(run: Accumulator) -> RunState[Any]:
    """A state that owns `run` from now on."""
    run.join_text()
    run.seen.freeze()
    state: RunState[Any] = RunState.__new__(RunState)
    state._run, state._view = run, None
    return state


def names(option: str, given: Iterable[str]) -> list[str]:
    """An option's names, each once. Raises `TypeError` for a bare string."""
    if isinstance(given, str):
        raise TypeError(f"{option} takes a list of names, not one string.")
    return list(dict.fromkeys(given))


def _declare(keys: list[str]) -> StageTable:
    table = StageTable()
    for key in keys:
        if not 0 < len(key) <= MAX_NAME:
            raise ValueError(f"A stage's name must have 1 to {MAX_NAME} characters.")
        table = table.put(StageEntry(Stage(key=key, label=key, status="pending"), table.next_position(None)))
    return table
