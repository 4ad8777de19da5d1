"""A run as the events and notes from which a reader with no options gets the same view."""

from progress_adapters.renderers.events import announcements, native_ending
from progress_adapters.watching.feed import WatchedRun
from progress_core import Event, RunView
from progress_core.events import ENDINGS, Data, Error, Note, Progress, Result, Stop
from progress_core.reducer import Outcome
from progress_core.view import result_as_json


class KeptEvents:
    """The `events` format, with notes for what it leaves out: warnings, model, session and the exact error.

    A warning is noted when its code first comes up, and its further count when the run ends.
    """

    def __init__(self, run: WatchedRun, declared_stages: list[str] | None) -> None:
        self._run = run
        self._unsent = announcements(declared_stages)
        self._has_begun = False
        self._warning_counts: dict[str, int] = {}
        self._model_and_session: tuple[str | None, str | None] = None, None

    def following(self, outcomes: list[Outcome]) -> list[Event]:
        """What is to be stored after one update of the run."""
        applied = [outcome for outcome in outcomes if outcome.effect == "applied"]
        events, self._unsent = self._unsent, []
        events += [_clean(outcome) for outcome in applied if outcome.event.name not in ENDINGS]
        is_beginning = bool(applied) and not self._has_begun
        self._has_begun |= is_beginning
        if self._run.ended or is_beginning or any(map(self._has_news, outcomes)):
            events += self._note(self._run.view)
        if self._run.ended:
            events += _ending(self._run.view, applied[-1].event.data if applied else None)
        return events

    def _has_news(self, outcome: Outcome) -> bool:
        is_new_warning = any(warning.code not in self._warning_counts for warning in outcome.warnings)
        return is_new_warning or type(outcome.event.data) is Note

    def _note(self, view: RunView) -> list[Event]:
        # Until its first event, a run drops its warnings if the dialect turns out to be another.
        warnings = view.warnings if self._has_begun or view.ended else ()
        unsent = tuple(
            warning.model_copy(update={"count": more})
            for warning in warnings
            if (more := warning.count - self._warning_counts.get(warning.code, 0))
            or warning.code not in self._warning_counts
        )
        if not unsent and (view.model, view.session_id) == self._model_and_session:
            return []
        self._warning_counts = {warning.code: warning.count for warning in warnings}
        self._model_and_session = view.model, view.session_id
        return [Event("", Note(model=view.model, session_id=view.session_id, warnings=unsent))]


def _clean(outcome: Outcome) -> Event:
    """The event, without a parent that was unknown: the reader would warn of it a second time."""
    event = outcome.event
    if isinstance(event.data, Progress) and outcome.stages[0].parent is None and event.data.parent:
        return event._replace(data=event.data.model_copy(update={"parent": None}))
    return event


def _ending(view: RunView, last: Data | None) -> list[Event]:
    if view.error is None:  # as it was validated, since the reader may lack the type
        return [Event("result", Result(value=result_as_json(view.result)), at=view.ended_at)]
    if isinstance(last, Error | Stop):
        return native_ending(view, last)
    # The note ends the run. A reader that knows no notes goes on, and gets the status from what follows.
    return [Event("", Note(error=view.error), at=view.ended_at), *native_ending(view, last)]
