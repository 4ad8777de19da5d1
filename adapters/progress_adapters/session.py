"""The one loop behind every format: fold every event, paint ten times a second, always paint the end."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass

from progress_adapters.feed import Feed, Run, Settings, Update
from progress_adapters.reading import read, read_blocking
from progress_adapters.recording import Recording
from progress_adapters.renderers.base import Renderer
from progress_adapters.renderers.literal import literal
from progress_adapters.sources.base import BlockingSource, Source
from progress_core.json_values import mend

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


class Session:
    def __init__(self, plan: Plan, renderer: Renderer) -> None:
        self.plan = plan
        self.feeds = [Feed(source, plan.settings, name) for source, name in named(plan.sources)]
        self._renderer = renderer
        self._tap = plan.recording.write if plan.recording else None
        self._painted_at = float("-inf")
        self.cancelled = False
        self._signal: int | None = None

    @property
    def runs(self) -> list[Run]:
        return [run for feed in self.feeds for run in feed.runs.values() or [feed.first_run]]

    @property
    def problems(self) -> list[str]:
        """What went wrong outside any run."""
        found = [
            feed.doubt
            for feed in self.feeds
            if all(run.view.status == "succeeded" for run in feed.runs.values())
        ]
        found += [feed.source.remark for feed in self.feeds]
        found.append(self.plan.recording.problem if self.plan.recording else None)
        return [literal(problem) for problem in found if problem]

    @property
    def exit_code(self) -> int:
        if self._signal:
            return 128 + self._signal
        statuses = {run.view.status for run in self.runs}
        otherwise = EXIT_CODES["incomplete"] if any(feed.doubt for feed in self.feeds) else 0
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
                self._show(updates)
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
                self._show([])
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
                self._show(updates)

    def _show(self, updates: list[Update]) -> None:
        for run, events in updates:
            self._renderer.changed(self, run, events)
        if time.monotonic() - self._painted_at >= PAINT_SECONDS:
            self._renderer.paint(self)
            self._painted_at = time.monotonic()

    def _abandon_open_runs(self) -> None:
        for feed in self.feeds:
            self._show(feed.abandon())

    def _finish(self) -> None:
        if self.plan.recording:
            self.plan.recording.close()
        self._renderer.finish(self)


def named(sources: Sequence[Source]) -> Iterator[tuple[Source, str | None]]:
    """Several sources name their runs, and no two alike."""
    seen: Counter[str] = Counter()
    for source in sources:
        seen[source.name] += 1
        name = source.name if seen[source.name] == 1 else f"{source.name} ({seen[source.name]})"
        yield source, mend(name) if len(sources) > 1 else None
