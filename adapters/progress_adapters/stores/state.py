"""What a store knows of a run, and what a writer sends it. Times are in seconds, on the store's clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.summary import RunSummary
from progress_core import RunError

CLOSING = b'{"event":"ping"}'  # the last event of a run that has no ending event
LOST = RunError(
    code="lost_data", message="Some of the run's events are gone: the store has trimmed or lost them."
)

# "taken": the run has another owner, who lives. "ended": it is over, or its owner is dead. "stopped": it was
# stopped before its work began. "lost": events that were confirmed are gone. "relabelled": the claim would
# change a label, and so show one user's work to another.
Receipt = Literal["ok", "taken", "ended", "stopped", "lost", "relabelled"]


class Asked(NamedTuple):
    """An open question. `id` tells it from others that its stage asks, and `schema` is JSON."""

    id: str
    schema: str
    message: str = ""
    timeout: float | None = None  # the seconds that it has left when it is sent
    extra: str = ""  # whatever else its writer has to tell viewers
    deadline: float | None = None  # the store sets this, from `timeout`


class Answer(NamedTuple):
    """`value` is JSON. `id` tells a repeated write from a rival's, and names the run that follows a pause."""

    question_id: str
    id: str
    value: str


class Resumption(NamedTuple):
    """A queued run that is to carry on from a pause. `answer` and `state` are JSON."""

    run_id: str
    answer: str
    state: str


@dataclass(frozen=True)
class Batch:
    """One writer's next events, and what follows from them. An owner's first batch claims the run."""

    run_id: str
    writer: str
    is_owner: bool
    sent: int = 0  # how many events the writer has had confirmed
    events: list[bytes] = field(default_factory=list)
    is_last: bool = False  # it ends the run, and so closes every question
    summary: RunSummary | None = None  # if it has changed. Of a part's, the start and the warnings count.
    questions: Mapping[str, Asked | None] = field(default_factory=dict)  # by stage: opened, or closed
    title: str | None = None  # in place of the one that the run was queued with
    labels: Mapping[str, str] = field(default_factory=dict)  # besides those that it was queued with
    state: str | None = None  # JSON. It makes a last batch a pause: the last question that it opens is kept.


@dataclass(frozen=True, kw_only=True)
class Record:
    """What changes only now and then. It is stored as one JSON document, and so is a stored format."""

    summary: RunSummary  # as its writers left it
    owner: str | None = None  # "" while a claim is announced, and anyone may yet make it
    closed: Literal["whole", "lost"] | None = None
    silence: float = 0  # that its writers are allowed
    keep: float | None = None
    stop_requested: bool = False
    questions: Mapping[str, Asked] = field(default_factory=dict)  # by stage
    answers: Mapping[str, Answer] = field(default_factory=dict)
    accepted: tuple[str, ...] = ()  # the ids of its latest answers, which outlast their values
    unfinished_texts: Mapping[str, str] = field(default_factory=dict)  # the note that began each part's
    is_resumption: bool = False  # the store holds the answer and the state that its work is to be given

    def as_json(self) -> str:
        return _records().dump_json(self, exclude_defaults=True).decode()


@cache
def _records() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


@dataclass(frozen=True, kw_only=True)
class State(Record):
    """All that a store knows of a run at one moment, besides its events and a pause's private state."""

    now: float
    count: int = 0  # of its events
    sent: Mapping[str, int] = field(default_factory=dict)  # by each writer
    heard_at: float = 0

    @staticmethod
    def of(record: str | bytes, now: float, count: int, sent: Mapping[str, int], heard_at: float) -> "State":
        try:
            fields = vars(_records().validate_json(record))
        except ValidationError:
            raise StoreError("The store has a run that is damaged, or from a newer agent-progress.") from None
        return State(**fields, now=now, count=count, sent=sent, heard_at=heard_at)

    @property
    def is_closed(self) -> bool:
        return self.closed is not None

    @property
    def is_queued(self) -> bool:
        """It waits for an owner, for however long."""
        return self.summary.status == "idle" and self.owner is None

    @property
    def is_silent(self) -> bool:
        return not self.is_queued and self.now - self.heard_at >= self.silence

    @property
    def is_live(self) -> bool:
        return self.summary.status in ("idle", "running") and not (self.is_closed or self.is_silent)

    @property
    def is_paused(self) -> bool:
        """It has ended, and keeps a question, or an answer that the next run has yet to be given."""
        return self.is_closed and bool(self.questions)

    @property
    def open_questions(self) -> dict[str, Asked]:
        """Those that would take an answer now, by stage."""
        if self.stop_requested or not (self.is_live or self.is_paused):
            return {}
        return {
            stage: asked
            for stage, asked in self.questions.items()
            if stage not in self.answers and (asked.deadline is None or self.now < asked.deadline)
        }

    @property
    def lifetime(self) -> float | None:
        """How long it is kept after its last sign of life. None is for ever."""
        if self.keep is None or self.is_queued or self.is_paused:
            return None
        return self.keep + (0 if self.is_closed else self.silence)

    @property
    def silent_since(self) -> float | None:
        """Stands in for the time of a dead worker's ending, in a run that has times."""
        return None if self.summary.started_at is None else max(self.heard_at, self.summary.started_at)

    @property
    def silence_error(self) -> RunError:
        return RunError(code="timeout", message=f"The worker has been silent for over {self.silence:g} s.")

    @property
    def listed(self) -> RunSummary:
        """The summary as of now: `incomplete` if the workers are dead, `waiting` if a question is open."""
        if self.summary.status in ("idle", "running") and not self.is_live:
            return replace(
                self.summary, status="incomplete", ended_at=self.silent_since, error=self.silence_error
            )
        return replace(self.summary, waiting=True) if self.open_questions else self.summary
