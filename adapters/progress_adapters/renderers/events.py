"""The `events` format: a run as clean native events, which give the same run when they are watched."""

import sys
from collections.abc import Iterator
from typing import Any, TextIO

from progress_adapters.literal import one_line
from progress_adapters.renderers import github
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core import Event, RunView
from progress_core.events import ENDINGS, Data, Error, Progress, Result, Stop, Text
from progress_core.json_values import checked_copy, dump
from progress_core.reducer import Outcome
from progress_core.tracker import applied


def announcements(declared_stages: list[str] | None) -> list[Event]:
    """Declared stages as events, for a reader that was not told of them."""
    return [Event("progress", Progress(stage=key, status="pending")) for key in declared_stages or ()]


class EventExporter:
    """Turns one run's updates into envelopes, numbered from 1.

    The ending is taken from the view, because the verdict may rest on options that the next reader lacks.
    """

    def __init__(self, run: WatchedRun, declared_stages: list[str] | None = None) -> None:
        self._run = run
        self._unsent = announcements(declared_stages)
        self._last_id = 0
        self._run_id: str | None = None

    def envelopes(self, events: list[Event]) -> list[dict[str, Any]]:
        """`events` are those that were applied since the last call."""
        unsent = [*self._unsent, *(event for event in events if event.name not in ENDINGS)]
        self._unsent = []
        if self._run.ended:
            unsent += native_ending(self._run.view, events[-1].data if events else None)
        if unsent and not self._last_id:
            # Fixed from the first line, or the reader would see two runs.
            self._run_id = self._run.view.run_id
        first_id, self._last_id = self._last_id + 1, self._last_id + len(unsent)
        return [
            event._replace(id=number, run=self._run_id).envelope()
            for number, event in enumerate(unsent, first_id)
        ]


def native_ending(view: RunView, last: Data | None) -> list[Event]:
    """The events that give an ended run's status. `last` is what the run applied last."""
    return [Event(name, data, at=view.ended_at) for name, data in _ending(view, last)]


def _ending(view: RunView, last: Data | None) -> Iterator[tuple[str, Data]]:
    if view.error is None:
        sent = checked_copy(last.value) if isinstance(last, Result) else None
        # Text that was read as JSON to satisfy a type must be sent as that JSON.
        yield (
            "result",
            Result(value=view.model_dump(mode="json")["result"] if isinstance(sent, str) else sent),
        )
    elif isinstance(last, Error):
        yield "error", last.model_copy(update={"message": view.error.message, "code": view.error.remote_code})
    elif view.status == "failed":
        for stage in view.stages:  # or the reader would pin this error on a running stage
            if stage.status == "unfinished":
                yield "progress", Progress(stage=stage.key, status="unfinished")
        yield "error", Error(message=view.error.message, code=view.error.code)
    elif view.error.code in ("cancelled", "needs_input", "truncated"):
        yield "stop", Stop(reason=view.error.code, message=view.error.message)


class Events(StreamRenderer):
    needs_ended_runs = False

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._exporters: dict[WatchedRun, EventExporter] = {}

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        events = applied(outcomes)
        if run not in self._exporters:
            self._exporters[run] = EventExporter(run, session.plan.settings.options.get("stages"))
        if run.ended and run.view.status == "incomplete" and run.view.run_id and not run.view.counts.applied:
            events = [Event("text", Text(delta=""))]  # or the reader would not know of this run
        self.write_json(*map(dump, self._exporters[run].envelopes(events)))
        if run.ended:
            del self._exporters[run]
            if (error := run.view.error) and run.view.status == "incomplete" and error.code != "truncated":
                self._report(error.message)

    def _report(self, cause: str) -> None:
        """No event says why a run is incomplete. Beside another format, that one does."""
        if self._out is sys.stdout:
            print(github.defused(f"Incomplete: {one_line(cause)}"), file=sys.stderr)
