"""The `html` format: the web page as one file, which shows each run and replays it with no server."""

from collections import defaultdict
from itertools import accumulate, pairwise
from typing import TextIO

from progress_adapters.feed import Run
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.events import announcements
from progress_adapters.session import Session
from progress_adapters.web.document import document
from progress_adapters.web.screen import Json, screen
from progress_core import Event, Stage
from progress_core.events import Progress, Text
from progress_core.stage_rules import updated

_LONGEST_PAUSE_SECONDS = 2
_LONGEST_REPLAY_SECONDS = 30
_UNTIMED_STEP_SECONDS = 0.2


class Html(StreamRenderer):
    for_people = True

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._events: defaultdict[Run, list[Event]] = defaultdict(list)

    def changed(self, session: Session, run: Run, events: list[Event]) -> None:
        self._events[run] += events

    def finish(self, session: Session) -> None:
        opening = announcements(session.plan.settings.options.get("stages"))
        runs: dict[str, Json] = {}
        for number, run in enumerate(session.runs, 1):
            steps = _steps(run, opening + self._events[run])
            ending = screen(run, cancelled_here=session.cancelled)
            run_id = ending["title"]
            while run_id in runs:
                run_id += f" ({number})"
            runs[run_id] = {"id": run_id, "screen": ending, "steps": steps, "cues": _cues(steps, run)}
        setup = {"runs": list(runs.values()), "note": session.plan.note, "problems": session.problems}
        self.write(document("saved", setup))


def _steps(run: Run, events: list[Event]) -> list[Json]:
    """What each event changed. A view for each would make the file's size quadratic."""
    unborn = {s.key: Stage(key=s.key, label=s.key, status="pending", depth=s.depth) for s in run.view.stages}
    stages: dict[str, Stage] = {}
    steps: list[Json] = []
    for event in events:
        if isinstance(event.data, Text):
            steps.append({"at": event.at, **event.data.model_dump(exclude_none=True)})
        elif isinstance(event.data, Progress):
            key = event.data.stage
            before = dict(stages.get(key, ()))
            stages[key] = updated(stages.get(key, unborn[key]), event.data, event.at)
            changes = {field: value for field, value in stages[key] if value != before.get(field)}
            steps.append({"at": event.at, "stage": key, "changes": changes})
    return steps


def _cues(steps: list[Json], run: Run) -> list[int]:
    """When the replay shows each step and then the ending, in milliseconds."""
    start = run.view.started_at or 0
    times = [start, *(step["at"] or start for step in steps), run.view.ended_at or start]
    pauses = [min(max(later - earlier, 0), _LONGEST_PAUSE_SECONDS) for earlier, later in pairwise(times)]
    if sum(pauses) < 1:  # read from a file in one go, so its times show no pace
        pauses = [_UNTIMED_STEP_SECONDS] * len(pauses)
    scale = min(1, _LONGEST_REPLAY_SECONDS / sum(pauses))
    return [round(1000 * scale * moment) for moment in accumulate(pauses)]
