"""The `plain` format, for CI logs and screen readers: words, whole lines, and nothing is ever redrawn."""

from typing import TextIO

from progress_adapters.literal import literal, one_line
from progress_adapters.renderers import github, hints
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.closing import Closing
from progress_adapters.renderers.run_log import Heading, RunLog, verdict_lines
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core import wording
from progress_core.reducer import Outcome

_UNFOLDED_LINES = 10  # of progress, before a job's log folds the rest
_UNFOLDED_RESULT_LINES = 40


class Plain(StreamRenderer):
    for_people = True
    needs_ended_runs = False

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._logs: dict[WatchedRun, RunLog] = {}
        self._begun = False
        self._closing = Closing()
        self._in_github = github.is_job_log(out)
        self._in_group = False
        self._unfolded = 0
        self._is_batch = False  # then a job's log shows only the verdicts unfolded

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run.ended:
            self._closing.add(run)
        if run.is_queued:  # it never started, and the closing lines say why
            return
        log = self._log(session, run)
        for outcome in outcomes:
            log.add(outcome)
        if run.ended:
            log.close()
        self._write_progress(run, log)
        if run.ended:
            self._write_ending(run, log)
            del self._logs[run]

    def paint(self, session: Session) -> None:
        for feed in session.feeds:
            if not (feed.runs or feed.first_run.ended or feed.is_queued):
                self._log(session, feed.first_run)
        for run, log in self._logs.items():
            log.tick()
            self._write_progress(run, log)

    def finish(self, session: Session) -> None:
        self._start_group(None)
        self._write_lines(list(self._closing.lines()))

    def _log(self, session: Session, run: WatchedRun) -> RunLog:
        if not self._begun and session.plan.note:
            self.write(session.plan.note + "\n")
        self._begun, self._is_batch = True, session.plan.has_queue
        if run not in self._logs:
            self._logs[run] = RunLog(run)
            job, number = run.position
            if self._is_batch and number == 0:
                self._write_lines([f"Started, job {job + 1:,} of {len(session.feeds):,}"], run.name)
        return self._logs[run]

    def _write_progress(self, run: WatchedRun, log: RunLog) -> None:
        """In GitHub Actions, each step of a plan is a group, and so is the bulk of any other long log."""
        lines: list[str] = []
        for line in log.take_lines():
            if not isinstance(line, Heading):
                self._unfolded += not self._in_group
            elif len(self._logs) == 1:  # the lines of other runs would land in it
                self._write_lines(lines, run.name)
                lines.clear()
                self._start_group(line.title)
            is_long = self._is_batch or self._unfolded > _UNFOLDED_LINES
            if self._in_github and not self._in_group and is_long:
                self._write_lines(lines, run.name)
                lines.clear()
                self._start_group("More progress")
            if isinstance(line, str):
                lines.append(line)
        self._write_lines(lines, run.name)

    def _write_ending(self, run: WatchedRun, log: RunLog) -> None:
        view, name = run.view, run.name or run.source.name
        result = log.result_lines(even_if_shown=self._in_group)
        is_long = len(result) > (0 if self._is_batch else _UNFOLDED_RESULT_LINES)
        self._start_group(f"Result of {name}" if is_long else None)
        self._write_lines(result, run.name)
        self._start_group(None)
        self._write_lines(log.summary_lines(), run.name)
        if self._in_github and view.error:
            title = f"{one_line(name)}: {wording.RUN_WORDS[view.status]}"
            self.write(github.error(title, literal(wording.cause(view) or "")) + "\n")
        verdict = verdict_lines(view)
        advice = hints.advice(run)
        self._write_lines([*verdict, advice] if advice else verdict, run.name)

    def _start_group(self, title: str | None) -> None:
        """Groups do not nest, so this ends the open one. With no title, that is all it does."""
        if self._in_group:
            self.write(github.END_GROUP + "\n")
        self._in_group, self._unfolded = self._in_github and title is not None, 0
        if self._in_github and title is not None:
            self.write(github.group(one_line(title)) + "\n")

    def _write_lines(self, lines: list[str], run_name: str | None = None) -> None:
        if lines:
            prefix = f"[{one_line(run_name)}] " if run_name else ""
            self.write(github.defused("".join(f"{prefix}{line}\n" for line in lines), self._out))
