"""The one loop behind every format: fold every event, paint ten times a second, always paint the end."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from progress_adapters.literal import literal
from progress_adapters.sources.base import BlockingSource, Delivery, Source
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_adapters.watching.further_runs import FurtherRuns
from progress_adapters.watching.reading import read, read_blocking
from progress_adapters.watching.recording import Recording
from progress_adapters.watching.source_watch import SourceWatch
from progress_core import RunStatus
from progress_core.json_values import fix_surrogates
from progress_core.reducer import Outcome

PAINT_SECONDS = 0.1
_CATCH_UP_SECONDS = 0.01
# With several runs, the first of these that any run has decides.
EXIT_CODES: dict[RunStatus, int] = {"failed": 1, "incomplete": 3, "cancelled": 5, "needs_input": 4}

Place = tuple[int, int]  # a source's number, and a run's among those of that source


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

    def received(self, chunk: bytes) -> None:
        """For each piece of a source's own bytes."""

    def changed(self, session: "Session", run: WatchedRun, outcomes: list[Outcome]) -> None:
        """For every change, with what each event did. A run's last call has `run.ended`."""

    def paint(self, session: "Session") -> None:
        """About ten times a second, whether or not anything changed."""

    def finish(self, session: "Session") -> None:
        """Once, after every run has ended."""


@dataclass(frozen=True)
class Output:
    """A renderer to serve beside a session's own. If it raises `OSError`, the runs go on without it."""

    name: str  # for the message if it fails
    start: Callable[[], Renderer]  # called for each session of a plan
    timings: bool = True  # whether its runs have the times of our clock


@dataclass(frozen=True)
class Plan:
    """What to watch and how. A plan can be started again, but only its first session is recorded."""

    sources: Sequence[Source]
    settings: Settings
    recording: Recording | None = None
    note: str | None = None  # for people: that the demo's data is made up
    outputs: Sequence[Output] = ()
    wait: bool = False  # read what follows a run's end as further runs


class _Audience:
    """Renderers that see the same runs. Those that want no times cannot share a run with those that do."""

    def __init__(self, plan: Plan, renderers: list[Renderer], *, timings: bool) -> None:
        kind, settings = FurtherRuns if plan.wait else SourceWatch, replace(plan.settings, timings=timings)
        self.renderers = renderers
        self.watches = [kind(source, settings, name) for source, name in named(plan.sources)]
        self.forgets = not any(renderer.needs_ended_runs for renderer in renderers)


class Session:
    """One pass over a plan's sources, shown by a renderer and by the plan's outputs."""

    def __init__(self, plan: Plan, renderer: Renderer) -> None:
        self.plan = plan
        self.cancelled = False
        self._signal: int | None = None
        self._painted_at = float("-inf")
        self._outputs = {output.start(): output for output in plan.outputs}
        self._errors: dict[Renderer, OSError] = {}
        self._renderer = renderer
        timed = {each: output.timings for each, output in self._outputs.items()}
        timed[renderer] = plan.settings.timings
        self._renderers = list(timed)
        self._senders = [each for each in timed if each.sends_later]
        self._cancelled_sources: set[Source] = set()
        self._abandoned: set[int] = set()
        self._audiences = [
            _Audience(plan, [each for each in timed if timed[each] == timings], timings=timings)
            for timings in sorted(set(timed.values()), reverse=True)
        ]
        self._watches = self._audiences[0].watches  # these read the sources, and the others listen in
        self._showing: tuple[int, SourceWatch]

    @property
    def feeds(self) -> list[Feed]:
        return [feed for watch in self._watches for feed in watch.feeds]

    @property
    def runs(self) -> list[WatchedRun]:
        return [run for feed in self.feeds for run in feed.runs.values() or [feed.first_run]]

    @property
    def problems(self) -> list[str]:
        """What went wrong outside any run."""
        found = [problem for watch in self._watches for problem in watch.problems]
        if self.plan.recording and self.plan.recording.problem:
            found.append(self.plan.recording.problem)
        for renderer, output in self._outputs.items():
            if error := self._errors.get(renderer):
                found.append(f"The output {output.name} is not whole: {error.strerror or error}.")
        return [literal(problem) for problem in found]

    @property
    def status(self) -> RunStatus:
        """The verdict on the whole: the worst of its runs', and of how its sources ended."""
        statuses = set[RunStatus]().union(*(watch.statuses for watch in self._watches))
        return next((status for status in EXIT_CODES if status in statuses), "succeeded")

    @property
    def exit_code(self) -> int:
        return 128 + self._signal if self._signal else EXIT_CODES.get(self.status, 0)

    def place_of(self, run: WatchedRun) -> Place:
        """Where the run that `changed` is being called for stands among `runs`, forgotten ones included."""
        number, watch = self._showing
        return number, watch.number_of(run)

    def cancel(self, signal: int | None = None) -> None:
        """Ask the loop to cancel the open runs and return. Safe to call from a signal handler."""
        self.cancelled, self._signal = True, signal or self._signal

    def cancel_source(self, source: Source) -> None:
        """Ask the loop to do to one source what `cancel` does to all."""
        self._cancelled_sources.add(source)

    def run(self) -> None:
        """Watch until every source has ended."""
        sources = self.plan.sources
        if len(sources) > 1 or self.plan.settings.timeout or self._senders or not _is_plain_file(sources[0]):
            import asyncio

            return asyncio.run(self.follow())
        # One plain file needs no event loop, and importing asyncio would be a fifth of the start-up.
        with closing(read_blocking(self._watches[0], partial(self._tap, 0))) as batches:
            for updates in batches:
                self._show(self._audiences[0], 0, updates)
                if self.cancelled:
                    break
        self._abandon(0)
        return self._finish()

    async def follow(self) -> None:
        """`run`, inside an event loop. When it returns, every connection and process is closed."""
        import asyncio

        sources = list(enumerate(self.plan.sources))
        one_file_at_a_time = asyncio.Lock()  # a directory may hold more than can be open at once
        readers = {
            asyncio.create_task(
                self._read(n, one_file_at_a_time if _is_plain_file(source) else nullcontext())
            ): n
            for n, source in sources
        }
        stopping: set[asyncio.Task[None]] = set()  # a second `cancel` would cut a command's grace short
        try:
            while readers and not self.cancelled:
                self._paint()
                for reader, number in readers.items():
                    if self.plan.sources[number] in self._cancelled_sources and reader not in stopping:
                        stopping.add(reader)
                        reader.cancel()
                done, _ = await asyncio.wait(readers, timeout=PAINT_SECONDS)
                for reader in done:
                    number = readers.pop(reader)
                    if reader in stopping and reader.cancelled():
                        self._abandon(number)
                    else:
                        reader.result()
            for number, source in sources:
                if not source.reports_when_stopped:
                    self._abandon(number)
        finally:
            for reader in readers.keys() - stopping:
                reader.cancel()
            await asyncio.gather(*readers, return_exceptions=True)
        for number, source in sources:
            if source.reports_when_stopped:
                self._abandon(number)
        await self._paint_while(lambda sender: sender.has_unsent)
        self._finish()

    async def _read(self, number: int, turn: AbstractAsyncContextManager[None]) -> None:
        async with turn, aclosing(read(self._watches[number], partial(self._tap, number))) as batches:
            async for updates in batches:
                self._show(self._audiences[0], number, updates)
                if self._senders:
                    await self._paint_while(lambda sender: sender.is_behind)

    async def _paint_while(self, is_busy: Callable[[Renderer], bool]) -> None:
        import asyncio

        while any(is_busy(sender) for sender in self._senders if sender not in self._errors):
            self._paint()
            await asyncio.sleep(_CATCH_UP_SECONDS)

    def _tap(self, number: int, delivery: Delivery) -> None:
        if isinstance(delivery, bytes):
            if self.plan.recording:
                self.plan.recording.write(delivery)
            self._tell(self._renderers, lambda renderer: renderer.received(delivery))
        for audience in self._audiences[1:]:
            self._show(audience, number, audience.watches[number].take(delivery))

    def _show(self, audience: _Audience, number: int, updates: list[Update]) -> None:
        self._showing = number, audience.watches[number]
        for run, outcomes in updates:
            self._tell(audience.renderers, lambda renderer: renderer.changed(self, run, outcomes))  # noqa: B023
            if run.ended:
                audience.watches[number].note_ending(run, forget=audience.forgets)
        self._paint()

    def _paint(self) -> None:
        if time.monotonic() - self._painted_at >= PAINT_SECONDS:
            self._tell(self._renderers, lambda renderer: renderer.paint(self))
            self._painted_at = time.monotonic()

    def _abandon(self, number: int) -> None:
        if number in self._abandoned:
            return
        self._abandoned.add(number)
        # It is not recorded: the ending in it would replay as another verdict.
        if final_output := self.plan.sources[number].final_output:
            self._tell(self._renderers, lambda renderer: renderer.received(final_output))
        for audience in self._audiences:
            self._show(audience, number, audience.watches[number].abandon())

    def _finish(self) -> None:
        if self.plan.recording:
            self.plan.recording.write(self._watches[0].feed.ending_marker)
            self.plan.recording.close()
        self._tell(self._renderers, lambda renderer: renderer.finish(self))
        if error := self._errors.get(self._renderer):
            raise error

    def _tell(self, renderers: list[Renderer], call: Callable[[Renderer], None]) -> None:
        """Call each renderer. One that cannot write drops out, and if it is our own, cancels the runs."""
        for renderer in renderers:
            if renderer not in self._errors:
                try:
                    call(renderer)
                except OSError as error:
                    self._errors[renderer] = error
                    self.cancelled |= renderer is self._renderer


def _is_plain_file(source: Source) -> bool:
    return isinstance(source, BlockingSource) and not source.may_wait


def named(sources: Sequence[Source]) -> Iterator[tuple[Source, str | None]]:
    """Several sources name their runs, and no two alike."""
    seen: Counter[str] = Counter()
    for source in sources:
        seen[source.name] += 1
        name = source.name if seen[source.name] == 1 else f"{source.name} ({seen[source.name]})"
        yield source, fix_surrogates(name) if len(sources) > 1 or source.names_its_run else None
