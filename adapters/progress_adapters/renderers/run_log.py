"""One run as the lines of the `plain` format."""

import time
from dataclasses import dataclass

from progress_adapters.literal import literal, one_line
from progress_adapters.renderers import hints
from progress_adapters.renderers.text_log import TextLog, quoted
from progress_adapters.watching.feed import WatchedRun
from progress_core import RunView, Stage, wording
from progress_core.events import Progress, Text
from progress_core.reducer import Outcome

_UPDATE_SECONDS = 2  # between two lines for one stage, while its status stays the same
_MOST_FAILURES = 10
_MOST_FILES = 20


@dataclass(frozen=True)
class Heading:
    """The lines that follow are the work on one step of a plan."""

    title: str


class RunLog:
    def __init__(self, run: WatchedRun) -> None:
        self._run = run
        self._lines: list[str | Heading] = []
        self._heading: Heading | None = None  # to go before the next line of work
        self._text = TextLog()
        self._stages: dict[str, Stage] = {}
        self._numbers: dict[str, int] = {}
        self._printed_at: dict[str, float] = {}
        self._due_at: dict[str, float] = {}  # of the stages whose latest state is not printed yet
        self._notice: str | None = None
        self._hinted_at = 0

    def take_lines(self) -> list[str | Heading]:
        lines, self._lines = self._lines, []
        return lines

    def add(self, outcome: Outcome) -> None:
        if outcome.effect == "applied" and isinstance(outcome.event.data, Progress):
            self._add_stage(*outcome.stages)
        elif outcome.effect == "applied" and isinstance(outcome.event.data, Text):
            self._print(self._text.add(outcome.event.data))

    def tick(self) -> None:
        """Print what has been held long enough, and why nothing is moving."""
        now = time.monotonic()
        for key in [key for key, due_at in self._due_at.items() if now >= due_at]:
            if key in self._due_at:  # unless it was just printed as another's parent
                self._print_stage(self._stages[key])
        if now - self._text.held_since >= _UPDATE_SECONDS:
            self._print(self._text.whole_words())
        if (notice := self._run.notice) and notice != self._notice:
            self._print([one_line(notice)])
        self._notice = notice
        waiting = self._run.waiting or 0
        if not waiting:
            self._hinted_at = 0
        elif waiting >= min(2 * self._hinted_at, self._hinted_at + 60):
            self._hinted_at = waiting
            self._print([one_line(hints.still_waiting(self._run) or "")])

    def close(self) -> None:
        """Print what the run's end has changed, and all that was held."""
        self._print(self._text.interrupt(is_final=True))
        for stage in wording.shown_stages(self._run.view):
            known = self._stages.get(stage.key)
            if known is None or known.status != stage.status or stage.key in self._due_at:
                self._print_stage(stage)

    def result_lines(self, *, even_if_shown: bool) -> list[str]:
        view = self._run.view
        is_wanted = wording.result_adds_to_text(view) or (even_if_shown and view.status == "succeeded")
        return ["Result:", *quoted(wording.result_text(view))] if is_wanted else []

    def summary_lines(self) -> list[str]:
        """What a reader who skipped the log needs to know, short of the verdict."""
        view = self._run.view
        lines = [one_line(files)] if (files := wording.files_changed(view, _MOST_FILES)) else []
        lines += [f"Warning: {one_line(warning)}" for warning in wording.warnings(view)]
        took = wording.time_taken(view) if view.usage else None
        if notes := list(filter(None, [wording.setbacks(view), took, *wording.footnotes(view)])):
            lines.append(f"({one_line('; '.join(notes))})")
        failed = wording.failed_stages(view)
        if len(failed) > _MOST_FAILURES:
            lines.append(f"{len(failed):,} stages failed. The last {_MOST_FAILURES}:")
        return lines + [f"Failed stage: {self._name(s)}{_detail(s)}" for s in failed[-_MOST_FAILURES:]]

    def _add_stage(self, stage: Stage) -> None:
        key = stage.key
        before, self._stages[key] = self._stages.get(key), stage
        if stage == before or not wording.is_shown(stage):
            return
        is_new_call = stage.kind == "tool" and stage.status == "running" and key not in self._printed_at
        if is_new_call:  # most end at once, and then one line says it all
            self._due_at.setdefault(key, time.monotonic() + _UPDATE_SECONDS)
        elif before is None or _milestone(stage) != _milestone(before) or key not in self._printed_at:
            self._print_stage(stage)
        elif stage.kind != "plan":  # its steps' own lines say how far it is
            self._due_at[key] = self._printed_at[key] + _UPDATE_SECONDS

    def _print_stage(self, stage: Stage) -> None:
        parent = self._stages.get(stage.parent or "")
        if parent and parent.key in self._due_at and parent.key not in self._printed_at:
            self._print_stage(parent)
        self._print(self._text.interrupt())
        self._stages[stage.key] = stage
        self._printed_at[stage.key] = time.monotonic()
        self._due_at.pop(stage.key, None)
        facts = [stage.status, *wording.stage_facts(stage)]
        line = f"{self._name(stage)}: {', '.join(facts)}{_detail(stage)}"
        if parent and parent.kind == "plan":  # the plan is listed whole before the work on a step begins
            self._lines.append(line)
            self._heading = Heading(stage.label) if stage.status == "running" else self._heading
        else:
            self._print([line])
        if stage.question:
            self._print(quoted(stage.question.message))

    def _print(self, lines: list[str]) -> None:
        if lines and self._heading:
            self._lines.append(self._heading)
            self._heading = None
        self._lines += lines

    def _name(self, stage: Stage) -> str:
        """A number tells apart parallel stages that have one label."""
        number = self._numbers.setdefault(stage.key, len(self._numbers) + 1)
        above = self._stages.get(stage.parent or "")  # a declared stage may have had no event yet
        parent = (above.kind == "agent" and above.subject) or above.label if above else stage.parent
        subject, _ = wording.subject_and_detail(stage)
        label = f"{stage.label} ({subject})" if subject else stage.label
        return f"#{number} {one_line(parent) + ' > ' if parent else ''}{one_line(label)}"


def verdict_lines(view: RunView) -> list[str]:
    first, *more = literal(wording.cause(view) or "").split("\n")
    joint = "" if not first else ". " if view.status == "incomplete" else ": "
    return [one_line(wording.headline(view)) + joint + first, *(f"| {line}" for line in more)]


def _milestone(stage: Stage) -> tuple[object, ...]:
    """What is worth a line at once when it changes. Each try of a retry is."""
    return stage.status, stage.label, stage.question, stage.kind == "retry" and stage.subject


def _detail(stage: Stage) -> str:
    _, detail = wording.subject_and_detail(stage)
    return detail and f" - {one_line(detail)}"
