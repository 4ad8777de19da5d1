"""The `plain` format, for CI logs and screen readers: words, whole lines, and nothing is ever redrawn."""

import time
from collections import Counter
from typing import TextIO

from progress_adapters.literal import literal, one_line
from progress_adapters.renderers import wording
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core import RunView, Stage
from progress_core.events import Progress, Text
from progress_core.json_values import fix_surrogates
from progress_core.reducer import Outcome

_UPDATE_SECONDS = 2  # between two lines for one stage, while its status stays the same
_LONGEST_HELD_LINE = 2000


class Plain(StreamRenderer):
    for_people = True

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._logs: dict[WatchedRun, _Log] = {}
        self._begun = False

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        log = self._log(session, run)
        for outcome in outcomes:
            log.add(outcome)
        if run.ended:
            log.end(cancelled_here=session.cancelled)
            del self._logs[run]
        self._flush(run, log)

    def paint(self, session: Session) -> None:
        for feed in session.feeds:
            if not feed.runs:
                self._log(session, feed.first_run)
        for run, log in self._logs.items():
            log.tick()
            self._flush(run, log)

    def finish(self, session: Session) -> None:
        """Among several runs, a verdict may lie far up the log, so the bad ones are repeated."""
        if len(runs := session.runs) > 1:
            counts = Counter(wording.RUN_WORDS[run.view.status].lower() for run in runs)
            self.write(f"{len(runs):,} runs: {', '.join(f'{n:,} {word}' for word, n in counts.items())}\n")
            for run in runs:
                if run.view.error:
                    self._write_lines(run, _verdict(run.view)[:1])

    def _log(self, session: Session, run: WatchedRun) -> "_Log":
        if not self._begun and session.plan.note:
            self.write(session.plan.note + "\n")
        self._begun = True
        if run not in self._logs:
            self._logs[run] = _Log(run)
        return self._logs[run]

    def _flush(self, run: WatchedRun, log: "_Log") -> None:
        if log.lines:
            self._write_lines(run, log.lines)
            log.lines.clear()

    def _write_lines(self, run: WatchedRun, lines: list[str]) -> None:
        prefix = f"[{one_line(run.name)}] " if run.name else ""
        self.write("".join(f"{prefix}{line}\n" for line in lines))


class _Log:
    """One run's lines. The stream's own lines start with `| `, so that none can pass for a verdict."""

    def __init__(self, run: WatchedRun) -> None:
        self.lines: list[str] = []
        self._run = run
        self._stages: dict[str, Stage] = {}
        self._numbers: dict[str, int] = {}
        self._printed_at: dict[str, float] = {}
        self._held_back: dict[str, None] = {}
        self._text = ""
        self._text_since = 0.0
        self._notice: str | None = None
        self._hinted = 0

    def add(self, outcome: Outcome) -> None:
        if outcome.effect == "applied" and isinstance(outcome.event.data, Progress):
            self._add_stage(*outcome.stages)
        elif outcome.effect == "applied" and isinstance(outcome.event.data, Text):
            self._add_text(outcome.event.data)

    def tick(self) -> None:
        now = time.monotonic()
        for key in [key for key in self._held_back if now - self._printed_at[key] >= _UPDATE_SECONDS]:
            self._print_stage(self._stages[key])
        if now - self._text_since >= _UPDATE_SECONDS:
            self._print_whole_words()
        if (notice := self._run.notice) and notice != self._notice:
            self.lines.append(one_line(notice))
        self._notice = notice
        waiting = self._run.waiting or 0
        if not waiting:
            self._hinted = 0
        elif waiting >= min(2 * self._hinted, self._hinted + 60):
            self._hinted = waiting
            self.lines.append(f"Still waiting for {waiting} s")

    def end(self, *, cancelled_here: bool) -> None:
        view = self._run.view
        self._print_text()
        for stage in view.stages:
            printed = self._stages.get(stage.key)
            if printed is None or printed.status != stage.status or stage.key in self._held_back:
                self._print_stage(stage)
        self.lines += _result(view)
        self.lines += [f"Warning: {one_line(warning)}" for warning in wording.warnings(view)]
        if footnotes := wording.footnotes(view):
            self.lines.append(f"({one_line('; '.join(footnotes))})")
        self.lines += [f"Failed stage: {self._name(s)}{_detail(s)}" for s in wording.failed_stages(view)]
        self.lines += _verdict(view)
        if advice := wording.advice(view, self._run.source, cancelled_here=cancelled_here):
            self.lines.append(advice)

    def _add_stage(self, stage: Stage) -> None:
        key = stage.key
        before, self._stages[key] = self._stages.get(key), stage
        if before is None or (stage.status, stage.label) != (before.status, before.label):
            self._print_stage(stage)
        elif stage != before:
            self._held_back[key] = None

    def _add_text(self, text: Text) -> None:
        if text.reset:
            self._print_text()
            self.lines.append("(the text starts again)")
        if not self._text:
            self._text_since = time.monotonic()
        *whole_lines, self._text = (self._text + text.delta).split("\n")
        self.lines += [line for whole in whole_lines for line in _quoted(whole)]
        if len(self._text) > _LONGEST_HELD_LINE:
            self._print_whole_words()

    def _print_whole_words(self) -> None:
        """A slow or endless line is shown in parts."""
        shown, _, rest = self._text.rpartition(" ")
        if not shown:
            waits = "\ud800" <= rest[-1:] <= "\udbff"  # half an emoji
            shown, rest = (rest[:-1], rest[-1]) if waits else (rest, "")
        self._text = shown
        self._print_text()
        self._text, self._text_since = rest, time.monotonic()

    def _print_text(self) -> None:
        if self._text:
            self.lines += _quoted(self._text)
            self._text = ""

    def _print_stage(self, stage: Stage) -> None:
        self._print_text()
        self._stages[stage.key] = stage
        self._printed_at[stage.key] = time.monotonic()
        self._held_back.pop(stage.key, None)
        facts: list[str | None] = [stage.status, wording.counter(stage)]
        if stage.attempt > 1:
            facts.append(f"attempt {stage.attempt}")
        if (
            stage.started_at is not None
            and stage.ended_at is not None
            and stage.ended_at - stage.started_at >= 0.1
        ):
            facts.append(wording.duration(stage.ended_at - stage.started_at))
        self.lines.append(f"{self._name(stage)}: {', '.join(filter(None, facts))}{_detail(stage)}")

    def _name(self, stage: Stage) -> str:
        """A number tells apart parallel stages that have one label."""
        number = self._numbers.setdefault(stage.key, len(self._numbers) + 1)
        above = self._stages.get(stage.parent or "")  # a declared stage may have had no event yet
        parent = f"{one_line(above.label if above else stage.parent)} > " if stage.parent else ""
        return f"#{number} {parent}{one_line(stage.label)}"


def _verdict(view: RunView) -> list[str]:
    first, *more = literal(wording.cause(view) or "").split("\n")
    joint = "" if not first else ". " if view.status == "incomplete" else ": "
    return [one_line(wording.headline(view)) + joint + first, *(f"| {line}" for line in more)]


def _detail(stage: Stage) -> str:
    return f" - {one_line(stage.detail)}" if stage.detail else ""


def _quoted(text: str) -> list[str]:
    return [f"| {line}".rstrip() for line in literal(fix_surrogates(text)).split("\n")]


def _result(view: RunView) -> list[str]:
    return ["Result:", *_quoted(wording.result_text(view))] if wording.result_adds_to_text(view) else []
