"""The formats for programs: `json` and `ndjson` write views, and `events` writes native events."""

import time
from dataclasses import dataclass
from typing import TextIO

from progress_adapters.encoder import Encoder
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core import RunView
from progress_core.json_values import dump
from progress_core.reducer import Outcome

# What an event and a second add to a run's allowance. It keeps `ndjson` linear in the session.
_BYTES_AN_EVENT = 256
_BYTES_A_SECOND = 8000


class Json(StreamRenderer):
    needs_ended_runs = False

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run.ended:
            self.write_json(run.view.model_dump_json())


@dataclass
class _Pace:
    due: float = 0  # when the run's last line has been paid for
    has_changed: bool = True


class Ndjson(Json):
    """Each line repeats the whole view, so the larger that grows, the less often it is written."""

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._paces: dict[WatchedRun, _Pace] = {}

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        pace = self._paces.setdefault(run, _Pace())
        pace.has_changed = True
        pace.due -= len(outcomes) * _BYTES_AN_EVENT / _BYTES_A_SECOND
        if any(stage.question for outcome in outcomes for stage in outcome.stages):
            pace.due = 0  # someone is waited for
        if run.ended:
            del self._paces[run]
        super().changed(session, run, outcomes)

    def paint(self, session: Session) -> None:
        now = time.monotonic()
        for run, pace in self._paces.items():
            if pace.has_changed and now >= pace.due:
                self.write_json(line := _without_previews(run.view).model_dump_json())
                pace.due, pace.has_changed = now + len(line) / _BYTES_A_SECOND, False


class Events(StreamRenderer):
    needs_ended_runs = False

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._encoders: dict[WatchedRun, Encoder] = {}
        self._last_numbers: dict[str, int] = {}  # by each id that has been written

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run not in self._encoders:
            stages = session.plan.settings.options.get("stages")
            self._encoders[run] = Encoder(run, stages, rename=self._unused_id)
        encoder = self._encoders.pop(run) if run.ended else self._encoders[run]
        self.write_json(*(dump(event.envelope()) for event in encoder.following(outcomes)))

    def _unused_id(self, wanted: str) -> str:
        """Two sources may use one id. A reader would take their runs for one, and keep the first ending."""
        run_id = wanted
        while run_id in self._last_numbers:
            self._last_numbers[wanted] += 1
            run_id = f"{wanted} ({self._last_numbers[wanted]})"
        self._last_numbers[run_id] = 1
        return run_id


def _without_previews(view: RunView) -> RunView:
    """What a question asks to have approved is not for an output, which outlasts the question."""
    stages = tuple(
        stage.model_copy(update={"question": stage.question.without_preview()}) if stage.question else stage
        for stage in view.stages
    )
    return view.model_copy(update={"stages": stages})
