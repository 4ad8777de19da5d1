"""The one loop behind every format: fold every event, paint ten times a second, always paint the end."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from progress_adapters.literal import literal
from progress_adapters.sources.base import Delivery, Source
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_core import RunStatus, RunView
from progress_core.json_values import fix_surrogates
from progress_core.lifecycle import WORST_FIRST
from progress_core.reducer import Outcome

PAINT_SECONDS = 0.1
_CATCH_UP_SECONDS = 0.01
_NOT_STARTED = "Not started: it was stopped while it waited its turn."
EXIT_CODES: dict[RunStatus, int] = {"failed": 1, "incomplete": 3, "cancelled": 5, "needs_input": 4}
NOT_WRITTEN = 6  # the exit code if every run succeeded, but an output could not be written


class Renderer:
    """The moments at which the loop calls a format."""

    needs_ended_runs = True  # otherwise the session may let go of each run once it has been shown to end
    sends_later = False  # from another thread. The session then heeds `is_behind` and `has_unsent`.

    @property
    def is_behind(self) -> bool:
        """Whether the sources should be left unread for a moment."""
        return False

    @property
    def has_unsent(self) -> bool:
        """Whether the session, its runs having ended, should go on painting before it calls `finish`."""
        return False

    def received(self, source: Source, chunk: bytes) -> None:
        """For each piece of a source's own bytes."""

    def source_ended(self, feed: Feed) -> None:
        """Once for each source, when it is closed and its runs have ended."""

    def changed(self, session: "Session", run: WatchedRun, outcomes: list[Outcome]) -> None:
        """For every change, with what each event did. A run's last call has `run.ended`."""

    def paint(self, session: "Session") -> None:
        """About ten times a second, whether or not anything changed."""

    def finish(self, session: "Session") -> None:
        """Once, after every run has ended."""

    def drain(self) -> None:
        """Last of all: wait until what was written has been taken."""


@dataclass(frozen=True)
class Output:
    """A renderer to serve beside a session's own. If it raises `OSError`, the runs go on without it."""

    name: str  # for the message if it fails
    start: Callable[[], Renderer]  # called for each session of a plan
    timings: bool | None = None  # whether its runs have the times of our clock, if that matters to it
    is_essential: bool = True  # so that the exit code is not 0 if it fails


@dataclass(frozen=True)
class Plan:
    """What to watch and how. A plan can be started again."""

    sources: Sequence[Source]
    settings: Settings
    note: str | None = None  # for people: that the demo's data is made up
    outputs: Sequence[Output] = ()
    parallel: int | None = None  # how many sources are read at once. The others wait their turn, as `idle`.

    @property
    def has_queue(self) -> bool:
        return self.parallel is not None and self.parallel < len(self.sources)


class Session:
    """One pass over a plan's sources, shown by a renderer and by the plan's outputs."""

    def __init__(self, plan: Plan, renderer: Renderer) -> None:
        self.plan = plan
        self.cancelled = False
        self.notices: list[str] = []  # about the session as a whole, such as a cap that cannot hold
        self._signal: int | None = None
        self._painted_at = float("-inf")
        self._renderer = renderer
        self._outputs = {output.start(): output for output in plan.outputs}
        self._errors: dict[Renderer, OSError] = {}
        timed = {each: output.timings for each, output in self._outputs.items()}
        timed[renderer] = plan.settings.timings
        settings = replace(plan.settings, timings=any(timed.values()))
        self._renderers = list(timed)
        self._untimed = [each for each in timed if settings.timings and timed[each] is False]
        self._timed = [each for each in timed if each not in self._untimed]
        self._untimed_runs: dict[WatchedRun, _Untimed] = {}
        self._senders = [each for each in timed if each.sends_later]
        self._keeps_ended_runs = any(each.needs_ended_runs for each in timed)
        self._stops: dict[Source, str | None] = {}
        self._stop_for_open_runs: str | None = None
        self.feeds = [
            Feed(source, settings, name, number) for number, (source, name) in enumerate(named(plan.sources))
        ]
        for feed in self.feeds[plan.parallel or len(self.feeds) :]:
            feed.is_queued = True

    @property
    def runs(self) -> list[WatchedRun]:
        return [run for feed in self.feeds for run in feed.runs.values() or [feed.first_run]]

    @property
    def waiting(self) -> str | None:
        """Why the session goes on, although a source's runs have ended."""
        names = [feed.source.short_name for feed in self.feeds if feed.is_lingering]
        return f"Waiting for {', '.join(names)} to end" if names else None

    @property
    def problems(self) -> list[str]:
        """The outputs that could not be written."""
        failed = [(output.name, self._errors.get(renderer)) for renderer, output in self._outputs.items()]
        return [literal(f"The output {name} is not whole: {e.strerror or e}.") for name, e in failed if e]

    @property
    def status(self) -> RunStatus:
        """The worst verdict of its runs."""
        statuses = {feed.verdict.status for feed in self.feeds}
        return next((status for status in WORST_FIRST if status in statuses), "cancelled")

    @property
    def exit_code(self) -> int:
        if self._signal:
            return 128 + self._signal
        is_lost = any(output.is_essential and each in self._errors for each, output in self._outputs.items())
        return EXIT_CODES.get(self.status, NOT_WRITTEN if is_lost else 0)

    def cancel(self, signal: int | None = None) -> None:
        """Ask the loop to stop every source and return. Safe to call from a signal handler."""
        self.cancelled, self._signal = True, signal or self._signal

    def stop_source(self, source: Source, reason: str | None = None) -> None:
        """Ask the loop to stop one source, or never to start it. Its open runs are cancelled for `reason`."""
        self._stops.setdefault(source, reason)

    def stop_open_runs(self, reason: str) -> None:
        """Stop each source that has an open run, or opens one later. One whose runs have ended may finish."""
        self._stop_for_open_runs = self._stop_for_open_runs or reason

    def run(self) -> None:
        """Watch until every source has ended."""
        feed, *others = self.feeds
        if others or self.plan.settings.timeout or self._senders or feed.source.may_wait:
            import asyncio

            return asyncio.run(self.follow())
        # One plain file needs no event loop, and importing asyncio would be a fifth of the start-up.
        with closing(feed.read_blocking(partial(self._tap, feed))) as batches:
            for updates in batches:
                self._show(feed, updates)
                self._obey(feed)
        self._tell(self._renderers, lambda renderer: renderer.source_ended(feed))
        return self._finish()

    async def follow(self) -> None:
        """`run`, inside an event loop. When it returns, every connection and process is closed."""
        import asyncio

        one_file = asyncio.Lock()  # a directory may hold more than can be open at once
        turn = asyncio.Semaphore(self.plan.parallel) if self.plan.parallel else nullcontext()
        readers = {
            asyncio.create_task(self._read(feed, turn if feed.source.may_wait else one_file)): feed
            for feed in self.feeds
        }
        try:
            while readers:
                self._paint()
                for feed in readers.values():
                    self._obey(feed)
                for reader in (await asyncio.wait(readers, timeout=PAINT_SECONDS))[0]:
                    del readers[reader]
                    reader.result()
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.gather(*readers, return_exceptions=True)
        await self._paint_while(lambda sender: sender.has_unsent)
        self._finish()

    async def _read(self, feed: Feed, turn: AbstractAsyncContextManager[None]) -> None:
        async with turn:
            self._obey(feed)
            async with aclosing(feed.read(partial(self._tap, feed))) as batches:
                async for updates in batches:
                    self._show(feed, updates)
                    if self._senders:
                        await self._paint_while(lambda sender: sender.is_behind and not feed.is_due_to_end)
        self._tell(self._renderers, lambda renderer: renderer.source_ended(feed))

    def _obey(self, feed: Feed) -> None:
        if self._stop_for_open_runs and not feed.settled:
            verb = "Not started" if feed.is_queued else "Stopped"
            self.stop_source(feed.source, f"{verb}: {self._stop_for_open_runs}")
        if (self.cancelled or feed.source in self._stops) and not feed.finished:
            reason = self._stops.get(feed.source) or (_NOT_STARTED if feed.is_queued else None)
            self._show(feed, feed.stop(reason))

    async def _paint_while(self, is_busy: Callable[[Renderer], bool]) -> None:
        import asyncio

        while any(is_busy(sender) for sender in self._senders if sender not in self._errors):
            self._paint()
            await asyncio.sleep(_CATCH_UP_SECONDS)

    def _tap(self, feed: Feed, delivery: Delivery) -> None:
        if isinstance(delivery, bytes):
            self._tell(self._renderers, lambda renderer: renderer.received(feed.source, delivery))

    def _show(self, feed: Feed, updates: list[Update]) -> None:
        for run, outcomes in updates:
            self._tell_of(self._timed, run, outcomes)
            if self._untimed:
                untimed = self._untimed_runs.get(run) or self._untimed_runs.setdefault(run, _Untimed(run))
                self._tell_of(self._untimed, untimed, untimed.without_times(outcomes))
            if run.ended:
                self._untimed_runs.pop(run, None)
                if not self._keeps_ended_runs:
                    feed.forget(run)
        self._paint()

    def _paint(self) -> None:
        if time.monotonic() - self._painted_at >= PAINT_SECONDS:
            self._tell(self._renderers, lambda renderer: renderer.paint(self))
            self._painted_at = time.monotonic()

    def _finish(self) -> None:
        self._tell(self._renderers, lambda renderer: renderer.finish(self))
        self._tell(self._renderers, lambda renderer: renderer.drain())
        if error := self._errors.get(self._renderer):
            raise error

    def _tell_of(self, renderers: list[Renderer], run: WatchedRun, outcomes: list[Outcome]) -> None:
        self._tell(renderers, lambda renderer: renderer.changed(self, run, outcomes))

    def _tell(self, renderers: list[Renderer], call: Callable[[Renderer], None]) -> None:
        """Call each renderer. One that cannot write drops out, and if it is our own, cancels the runs."""
        for renderer in renderers:
            if renderer not in self._errors:
                try:
                    call(renderer)
                except OSError as error:
                    self._errors[renderer] = error
                    self.cancelled |= renderer is self._renderer


class _Untimed(WatchedRun):
    """A run without the times of our clock, for a format that gives the same output for the same bytes."""

    def __init__(self, run: WatchedRun) -> None:
        self._run = run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    @property
    def view(self) -> RunView:
        view, no_times = self._run.view, {"started_at": None, "ended_at": None}
        if self.has_own_times:
            return view
        stages = tuple(stage.model_copy(update=no_times) for stage in view.stages)
        return view.model_copy(update={"stages": stages, **no_times})

    def without_times(self, outcomes: list[Outcome]) -> list[Outcome]:
        if self.has_own_times:
            return outcomes
        return [outcome._replace(event=outcome.event._replace(at=None)) for outcome in outcomes]


def named(sources: Sequence[Source]) -> Iterator[tuple[Source, str | None]]:
    """Several sources name their runs, and no two alike."""
    seen: Counter[str] = Counter()
    for source in sources:
        seen[source.name] += 1
        name = source.name if seen[source.name] == 1 else f"{source.name} ({seen[source.name]})"
        yield source, fix_surrogates(name) if len(sources) > 1 or source.names_its_run else None
