"""A run turned back into events: for `--format events`, a store, `serve` and `ProgressResponse` alike."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from progress_core import Event, RunError, RunView, RunWarning
from progress_core.events import EVENT_NAMES, Data, Error, Note, Progress, Recognised, Result, Stop
from progress_core.lifecycle import RUN_MOVES
from progress_core.reducer import Outcome
from progress_core.view import result_as_json

STOP_REASONS = "cancelled", "needs_input", "truncated"


class Run(Protocol):
    @property
    def view(self) -> RunView: ...

    @property
    def ended(self) -> bool: ...


class Encoder:
    """Gives the native events and notes from which a reader with no options gets the same run.

    They are numbered from 1, and do not depend on how the input was cut into updates, so a viewer can
    resume at any server. A warning is noted when its code first comes up, and its further count at the end.
    """

    def __init__(
        self,
        run: Run,
        declared_stages: Iterable[str] | None = None,
        *,
        previews: bool = False,
        rename: Callable[[str], str] = str,
    ) -> None:
        self._run = run
        self._rename = rename
        self._passes_previews = previews  # only for a reader that may answer
        self._unsent = [_event(Progress(stage=key, status="pending")) for key in declared_stages or ()]
        self._last_id = 0
        self._run_id: str | None = None
        self._has_begun = False
        self._new_warnings: dict[str, RunWarning] = {}
        self._noted_codes: set[str] = set()

    def following(self, outcomes: list[Outcome]) -> list[Event]:
        """The events for one update of the run."""
        events, self._unsent = self._unsent, []
        for outcome in outcomes:
            events += self._events_of(outcome)
        if self._run.ended:
            events += self._ending(self._run.view, outcomes[-1].event.data if outcomes else None)
        if events and not self._last_id:  # the id is fixed from now on, or a reader would see two runs
            self._run_id = (run_id := self._run.view.run_id) and self._rename(run_id)
        first_id, self._last_id = self._last_id + 1, self._last_id + len(events)
        return [
            Event(event.name, event.data, number, self._run_id, event.at)
            for number, event in enumerate(events, first_id)
        ]

    def _events_of(self, outcome: Outcome) -> Iterator[Event]:
        event, data = outcome.event, outcome.event.data
        # Warnings wait for the first event, since a run drops them if its dialect turns out to be another.
        if type(data) is Recognised:
            self._new_warnings.clear()
        for warning in outcome.warnings:
            if warning.code not in self._noted_codes:
                first = RunWarning(code=warning.code, message=warning.message, count=1)
                self._new_warnings.setdefault(warning.code, first)
        self._has_begun |= outcome.effect == "applied"
        if self._has_begun and self._new_warnings:
            yield _event(Note(warnings=tuple(self._new_warnings.values())))
            self._noted_codes.update(self._new_warnings)
            self._new_warnings.clear()
        if type(data) is Note and (data.model or data.session_id):
            yield _event(Note(model=data.model, session_id=data.session_id))
        elif outcome.effect == "applied" and type(data) is Progress:
            if data.parent and outcome.stages[0].parent is None:  # or the reader would warn of it again
                data = data.model_copy(update={"parent": None})
            if data.question and not self._passes_previews:
                data = data.model_copy(update={"question": data.question.without_preview()})
            yield event._replace(data=data)
        elif outcome.effect == "applied" and event.name in ("text", "usage"):
            yield event

    def _ending(self, view: RunView, last: Data | None) -> Iterator[Event]:
        """It is taken from the view, because the verdict may rest on options that the next reader lacks."""
        further = tuple(
            warning.model_copy(update={"count": warning.count - (warning.code in self._noted_codes)})
            for warning in view.warnings
            if warning.count != 1 or warning.code not in self._noted_codes
        )
        if further:
            yield _event(Note(warnings=further))
        if (error := view.error) is None:
            yield _event(Result(value=result_as_json(view.result)), view.ended_at)
        elif isinstance(last, Error) and error.code == "remote_error":  # it may name the stage that failed
            yield _event(last, view.ended_at)
        else:
            yield from (_event(ending, view.ended_at) for ending in endings_for(error))


def endings_for(error: RunError) -> list[Error | Stop | Note]:
    """What ends a run with this error. A note says what no event can."""
    if error.code in STOP_REASONS:
        return [Stop.model_validate({"reason": error.code, "message": error.message or None})]
    if RUN_MOVES["running", error.code] != "failed":
        return [Note(error=error)]
    if error.code == "remote_error":
        return [Error(message=error.message, code=error.remote_code)]
    # The event is for readers that know no notes, such as an EventSource.
    return [Note(error=error), Error(message=error.message, code=error.remote_code or error.code)]


def _event(data: Data, at: float | None = None) -> Event:
    return Event(EVENT_NAMES.get(type(data), ""), data, at=at)
