"""What a listing says of a run, and how it is worked out while the run is written."""

from dataclasses import dataclass

from progress_core import Event, RunStatus, Tracker
from progress_core.events import Note, Progress, Text
from progress_core.view import Usage


@dataclass(frozen=True)
class RunSummary:
    """One run of a listing. Its fields are those of its view, except that an open run is always `running`."""

    run_id: str
    status: RunStatus = "running"
    started_at: float | None = None
    ended_at: float | None = None
    usage: Usage | None = None


class Summariser:
    """Keeps a run's summary, by folding only the few events that can change it."""

    def __init__(self, run_id: str) -> None:
        self.summary = RunSummary(run_id)
        self._tracker: Tracker | None = Tracker()

    def take(self, event: Event) -> None:
        if self._tracker is None:
            return
        if isinstance(event.data, Progress | Text):
            if self.summary.started_at is not None or event.at is None:
                return
            event = Event("text", Text(delta=""), at=event.at)
        elif isinstance(event.data, Note) and not event.data.error:
            return
        self._tracker.push(event._replace(id=None, run=None))
        view = self._tracker.view
        status = view.status if view.ended else "running"
        self.summary = RunSummary(self.summary.run_id, status, view.started_at, view.ended_at, view.usage)
        if view.ended:
            self._tracker = None  # it holds the result
