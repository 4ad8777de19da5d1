"""What a store does. `Reader`, `control` and the emitter's sink build the rest on it, for every store."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from progress_adapters.stores.address import Address
from progress_adapters.stores.summary import RunSummary
from progress_core import RunStatus

PAGE_ENTRIES = 500
CLOSING = b'{"event":"ping"}'  # the last entry of a run that has no ending event

Place = Any  # how far a log has been read, in the store's own terms. None is its start.
NO_INDEX: Place = object()  # for a reader that has no use for the runs that begin

# "taken": the run has another owner. "ended": it is over. "lost": events that were confirmed are gone.
Receipt = Literal["ok", "taken", "ended", "lost"]


class Asked(NamedTuple):
    """An open question. `id` tells it from others that its stage asks, and `schema` is JSON."""

    id: str
    schema: str


class Answer(NamedTuple):
    """`id` tells a repeated write from a rival's, and `value` is JSON."""

    question_id: str
    id: str
    value: str


@dataclass(frozen=True)
class Batch:
    """One writer's next events, and what follows from them. With none, it shows that the writer lives."""

    run_id: str
    writer: str
    is_owner: bool
    sent: int = 0  # how many events the writer has had confirmed
    events: list[bytes] = field(default_factory=list)
    is_last: bool = False  # it ends the run, and so closes every question
    summary: RunSummary | None = None  # if it has changed. Of a part's, only `started_at` counts.
    questions: Mapping[str, Asked | None] = field(default_factory=dict)  # by stage: opened, or closed


class Entry(NamedTuple):
    place: Place
    number: int
    event: bytes  # an envelope, without `id` and `run`
    is_last: bool


class News(NamedTuple):
    entries: dict[str, list[Entry]]  # by run
    arrivals: list[tuple[Place, str]]  # the runs that have begun


@dataclass(frozen=True)
class State:
    """All that a store knows of a run, besides its events. Times are in seconds, on the store's clock."""

    summary: RunSummary  # as its writers left it
    count: int
    is_closed: bool
    heard_at: float
    silence: float  # that its writers are allowed
    now: float
    stop_requested: bool = False
    questions: Mapping[str, Asked] = field(default_factory=dict)  # by stage
    answers: Mapping[str, Answer] = field(default_factory=dict)

    @property
    def is_silent(self) -> bool:
        return self.now - self.heard_at >= self.silence

    @property
    def silent_since(self) -> float | None:
        """Stands in for the time of a dead worker's ending, in a run that has times."""
        return None if self.summary.started_at is None else max(self.heard_at, self.summary.started_at)

    @property
    def listed(self) -> RunSummary:
        """The summary, with `incomplete` for a run that can no longer get a verdict."""
        if self.summary.status == "running" and (self.is_closed or self.is_silent):
            return replace(self.summary, status="incomplete", ended_at=self.silent_since)
        return self.summary

    @property
    def is_live(self) -> bool:
        return self.listed.status == "running"


class Store(ABC):
    """Making one does no I/O. Its methods block, are safe to repeat, and may raise `StoreError`.

    Threads may share a store, except for `read`, which serves one reader.
    """

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def check(self) -> None:
        """Raise if the store cannot be read."""

    def prepare(self) -> None:
        """Raise if it is plain, without writing a run, that the store would take none."""
        self.check()

    @abstractmethod
    def append(self, batch: Batch) -> Receipt:
        """Number and store a batch: wholly or not at all, and once however often it is sent."""

    @abstractmethod
    def states(self, run_ids: Collection[str]) -> dict[str, State]:
        """Of those runs that the store has."""

    @abstractmethod
    def read(self, places: Mapping[str, Place], index: Place, wait: float) -> News:
        """A page of what follows each run's place. If there is nothing, wait up to `wait` seconds for it.

        If the address is a pattern, a page of the runs that began after `index` comes too, unless that is
        `NO_INDEX`.
        """

    @abstractmethod
    def summaries(
        self, status: RunStatus | None = None, limit: int = 50, *, among: int | None = None
    ) -> list[RunSummary]:
        """The runs that the address covers, newest first. `among` looks at only so many of the newest."""

    @abstractmethod
    def remove(self, older_than: float, status: RunStatus | None = None) -> int:
        """Remove the runs that the address covers and that ended so many seconds ago. Gives their number."""

    @abstractmethod
    def put_stop(self, run_id: str) -> None:
        """Note that the run is to stop, and log a request."""

    @abstractmethod
    def put_answer(self, run_id: str, stage: str, answer: Answer) -> bool:
        """If its question is open and has no other, store the answer and log a request."""

    @abstractmethod
    def requests(self, after: Place) -> tuple[Place, list[str]]:
        """The runs with a newly logged request, after a short wait for one. From None, only the log's end."""

    def _wants_arrivals(self, index: Place) -> bool:
        return self.address.is_pattern and index is not NO_INDEX

    @abstractmethod
    def close(self) -> None:
        """Let go of connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
