"""The `html` format: the web page as one file, which shows each run and replays it with no server."""

from collections import defaultdict
from itertools import accumulate, pairwise
from typing import TextIO

from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_adapters.web.document import document
from progress_adapters.web.screen import Json, screen
from progress_core import RunState, Stage
from progress_core.events import Progress, Text
from progress_core.reducer import Outcome

_LONGEST_PAUSE_SECONDS = 2
_LONGEST_REPLAY_SECONDS = 30
_UNTIMED_STEP_SECONDS = 0.2


class Html(StreamRenderer):
    for_people = True

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._applied: defaultdict[WatchedRun, list[Outcome]] = defaultdict(list)

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        self._applied[run] += (outcome for outcome in outcomes if outcome.effect == "applied")

    def finish(self, session: Session) -> None:
        declared = RunState(stages=session.plan.settings.options.get("stages")).view.stages
        runs: dict[str, Json] = {}
        for number, run in enumerate(session.runs, 1):
            steps = _steps(declared, self._applied[run])
            ending = screen(run, cancelled_here=session.cancelled)
            run_id = ending["title"]
            while run_id in runs:
                run_id += f" ({number})"
            runs[run_id] = {"id": run_id, "screen": ending, "steps": steps, "cues": _cues(steps, run)}
        setup = {"runs": list(runs.values()), "note": session.plan.note, "problems": session.problems}
        self.write(document("saved", setup))


def _steps(declared: tuple[Stage, ...], outcomes: list[Outcome]) -> list[Json]:
    """What each event changed. A view for each would make the file's size quadratic."""
    stages: dict[str, Stage] = {}

    def step(stage: Stage, at: float | None) -> Json:
        before = stages[stage.key].model_dump() if stage.key in stages else {}
        stages[stage.key] = stage
        changes = {field: value for field, value in stage.model_dump().items() if value != before.get(field)}
        return {"at": at, "stage": stage.key, "changes": changes}

    steps = [step(stage, None) for stage in declared]
    for event, _, changed, _ in outcomes:
        if isinstance(event.data, Text):
            steps.append({"at": event.at, **event.data.model_dump(exclude_none=True)})
        elif isinstance(event.data, Progress):
            steps.append(step(changed[0], event.at))
    return steps


def _cues(steps: list[Json], run: WatchedRun) -> list[int]:
    """When the replay shows each step and then the ending, in milliseconds."""
    start = run.view.started_at or 0
    times = [start, *(step["at"] or start for step in steps), run.view.ended_at or start]
    pauses = [min(max(later - earlier, 0), _LONGEST_PAUSE_SECONDS) for earlier, later in pairwise(times)]
    if sum(pauses) < 1:  # read from a file in one go, so its times show no pace
        pauses = [_UNTIMED_STEP_SECONDS] * len(pauses)
    scale = min(1, _LONGEST_REPLAY_SECONDS / sum(pauses))
    return [round(1000 * scale * moment) for moment in accumulate(pauses)]
