"""The one loop behind every format: fold every event, paint ten times a second, always paint the end."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass

from progress_adapters.literal import literal
from progress_adapters.sources.base import BlockingSource, Source
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_adapters.watching.reading import read, read_blocking
from progress_adapters.watching.recording import Recording
from progress_core.json_values import fix_surrogates
from progress_core.reducer import Outcome

PAINT_SECONDS = 0.1
# With several runs, the first of these that any run has decides.
EXIT_CODES = {"failed": 1, "incomplete": 3, "cancelled": 5, "needs_input": 4}


@dataclass(frozen=True)
class Plan:
    """What to watch and how. A plan can be started again, but only its first session is recorded."""

    sources: Sequence[Source]
    settings: Settings
    recording: Recording | None = None
    note: str | None = None  # for people: that the demo's data is made up


class Renderer:
    """The three moments at which the loop calls a format."""

    needs_ended_runs = True  # otherwise the session lets go of each run once it has been shown to end

    def changed(self, session: "Session", run: WatchedRun, outcomes: list[Outcome]) -> None:
        """For every change, with what each event did. A run's last call has `run.ended`."""

    def paint(self, session: "Session") -> None:
        """About ten times a second, whether or not anything changed."""

    def finish(self, session: "Session") -> None:
        """Once, after every run has ended."""


class Session:
    def __init__(self, plan: Plan, renderer: Renderer) -> None:
        self.plan = plan
        self.feeds = [Feed(source, plan.settings, name) for source, name in named(plan.sources)]
        self._renderer = renderer
        self._tap = plan.recording.write if plan.recording else None
        self._painted_at = float("-inf")
        self.cancelled = False
        self._signal: int | None = None
        self._verdicts: dict[Feed, set[str]] = {feed: set() for feed in self.feeds}

    @property
    def runs(self) -> list[WatchedRun]:
        return [run for feed in self.feeds for run in feed.runs.values() or [feed.first_run]]

    @property
    def problems(self) -> list[str]:
        """What went wrong outside any run."""
        found = [feed.possible_loss for feed, verdicts in self._verdicts.items() if verdicts <= {"succeeded"}]
        found += [feed.source.remark for feed in self.feeds]
        found.append(self.plan.recording.problem if self.plan.recording else None)
        return [literal(problem) for problem in found if problem]

    @property
    def exit_code(self) -> int:
        if self._signal:
            return 128 + self._signal
        statuses = set().union(*self._verdicts.values())
        otherwise = EXIT_CODES["incomplete"] if any(feed.possible_loss for feed in self.feeds) else 0
        return next((code for status, code in EXIT_CODES.items() if status in statuses), otherwise)

    def cancel(self, signal: int | None = None) -> None:
        """Ask the loop to cancel the open runs and return. Safe to call from a signal handler."""
        self.cancelled, self._signal = True, signal or self._signal

    def run(self) -> None:
        """Watch until every source has ended."""
        source, settings = self.feeds[0].source, self.plan.settings
        if (
            len(self.feeds) > 1
            or settings.timeout
            or not isinstance(source, BlockingSource)
            or source.may_wait
        ):
            import asyncio

            return asyncio.run(self.follow())
        # One plain file needs no event loop, and importing asyncio would be a fifth of the start-up.
        with closing(read_blocking(self.feeds[0], self._tap)) as batches:
            for updates in batches:
                self._show(self.feeds[0], updates)
                if self.cancelled:
                    break
        self._abandon_open_runs()
        return self._finish()

    async def follow(self) -> None:
        """`run`, inside an event loop. When it returns, every connection and process is closed."""
        import asyncio

        readers = {asyncio.create_task(self._read(feed)) for feed in self.feeds}
        try:
            while readers and not self.cancelled:
                self._paint()
                done, readers = await asyncio.wait(readers, timeout=PAINT_SECONDS)
                for reader in done:
                    reader.result()
            self._abandon_open_runs()
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.gather(*readers, return_exceptions=True)
        self._finish()

    async def _read(self, feed: Feed) -> None:
        async with aclosing(read(feed, self._tap)) as batches:
            async for updates in batches:
                self._show(feed, updates)

    def _show(self, feed: Feed, updates: list[Update]) -> None:
        for run, outcomes in updates:
            self._renderer.changed(self, run, outcomes)
            if run.ended:
                self._verdicts[feed].add(run.view.status)
                if not self._renderer.needs_ended_runs:
                    feed.forget(run)
        self._paint()

    def _paint(self) -> None:
        if time.monotonic() - self._painted_at >= PAINT_SECONDS:
            self._renderer.paint(self)
            self._painted_at = time.monotonic()

    def _abandon_open_runs(self) -> None:
        for feed in self.feeds:
            self._show(feed, feed.abandon())

    def _finish(self) -> None:
        if self.plan.recording:
            self.plan.recording.write(self.feeds[0].ending_marker)
            self.plan.recording.close()
        self._renderer.finish(self)


def named(sources: Sequence[Source]) -> Iterator[tuple[Source, str | None]]:
    """Several sources name their runs, and no two alike."""
    seen: Counter[str] = Counter()
    for source in sources:
        seen[source.name] += 1
        name = source.name if seen[source.name] == 1 else f"{source.name} ({seen[source.name]})"
        yield source, fix_surrogates(name) if len(sources) > 1 else None
