"""The `html` format: the web page as one file, which shows each run and replays it with no server."""

from itertools import accumulate, pairwise
from typing import TextIO

from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.text_log import shared_length
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_adapters.web.document import document
from progress_adapters.web.markdown import GrowingText
from progress_adapters.web.screen import Json, held_summary, listing, screen, stage_fields
from progress_core import RunState, Stage
from progress_core.events import Text
from progress_core.lifecycle import WORST_FIRST
from progress_core.reducer import Outcome

_LONGEST_PAUSE_SECONDS = 2
_LONGEST_REPLAY_SECONDS = 30
_UNTIMED_STEP_SECONDS = 0.2


class Html(StreamRenderer):
    for_people = True

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._stories: dict[WatchedRun, _Story] = {}

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        story = self._story(session, run)
        for event, effect, stages, _ in outcomes:
            if effect == "applied" and isinstance(event.data, Text):
                story.add_text(event.data, event.at)
            elif effect == "applied" and event.name == "progress":
                for stage in stages:
                    story.add_stage(stage, event.at)

    def finish(self, session: Session) -> None:
        runs: dict[str, WatchedRun] = {}
        stories = []
        for number, run in enumerate(session.runs, 1):
            was_only_watched = run.cancelled_here and not (run.is_queued or run.source.reports_when_stopped)
            ending: Json = screen(run) | {"may_go_on": was_only_watched and run.view.status == "cancelled"}
            run_id = ending["title"]
            while run_id in runs:
                run_id += f" ({number})"
            runs[run_id] = run
            steps, text = self._story(session, run).steps, GrowingText().after(run.view.text)
            stories.append(
                {"id": run_id, "screen": ending, "text": text, "steps": steps, "cues": _cues(steps, run)}
            )
        stories.sort(
            key=lambda story: WORST_FIRST.index(runs[story["id"]].view.status)
        )  # it opens on the first
        listed = listing([held_summary(run_id, run.view) for run_id, run in runs.items()], runs)
        setup = {"runs": stories, "listing": listed | {"whole": True}, "note": session.plan.note}
        self.write(document("saved", setup))

    def _story(self, session: Session, run: WatchedRun) -> "_Story":
        if run not in self._stories:
            story = self._stories[run] = _Story()
            if declared := session.plan.settings.options.get("stages"):
                for stage in RunState(stages=declared).view.stages:
                    story.add_stage(stage, None)
        return self._stories[run]


class _Story:
    """What each event of a run changed. A view for each would make the file's size quadratic."""

    def __init__(self) -> None:
        self.steps: list[Json] = []
        self._stages: dict[str, Json] = {}
        self._text: list[str] = []

    def add_stage(self, stage: Stage, at: float | None) -> None:
        before, now = self._stages.get(stage.key, {}), stage_fields(stage)
        self._stages[stage.key] = now
        changes = {name: now.get(name) for name in before | now if now.get(name) != before.get(name)}
        self.steps.append({"at": at, "stage": stage.key, "changes": changes})

    def add_text(self, text: Text, at: float | None) -> None:
        if not text.reset:
            self._text.append(text.delta)
            return self.steps.append({"at": at, "delta": text.delta})
        # Most resets take back a tail, and send all that came before it again.
        before, self._text = "".join(self._text), [text.delta]
        kept = shared_length(before, text.delta)
        dropped = len(before[kept:].encode("utf-16-le", "surrogatepass")) // 2  # as JavaScript counts
        return self.steps.append({"at": at, "drop": dropped, "delta": text.delta[kept:]})


def _cues(steps: list[Json], run: WatchedRun) -> list[int]:
    """When the replay shows each step and then the ending, in milliseconds."""
    start = run.view.started_at or 0
    times = [start, *(step["at"] or start for step in steps), run.view.ended_at or start]
    pauses = [min(max(later - earlier, 0), _LONGEST_PAUSE_SECONDS) for earlier, later in pairwise(times)]
    if sum(pauses) < 1:  # it has no times, or they show no pace
        pauses = [_UNTIMED_STEP_SECONDS] * len(pauses)
    scale = min(1, _LONGEST_REPLAY_SECONDS / sum(pauses))
    return [round(1000 * scale * moment) for moment in accumulate(pauses)]
