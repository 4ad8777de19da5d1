"""One source being watched. The feed reads it, keeps the clocks, and owns its runs and its verdict."""

import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypedDict, cast

from typing_extensions import TypeForm

from progress_adapters.sources.base import BlockingSource, Delivery, Notice, Raised, Returned, Source
from progress_core import Dialect, EndOfInput, Event, Limits, RunView, Tracker
from progress_core.lifecycle import WORST_FIRST
from progress_core.masking import Secrets
from progress_core.reducer import Outcome
from progress_core.router import Router, RunKey
from progress_core.tracker import has_own_times
from progress_core.view import T, Usage
from progress_core.wire.markers import Ending

if TYPE_CHECKING:
    from asyncio import Timeout

WAITING_HINT_SECONDS = 5
LINGER_SECONDS = 2  # how long a source may outlast its run before that is mentioned, or `--no-wait` ends it
_END = EndOfInput()
_NOT_WAITED_FOR = EndOfInput("It began after the first run, and --no-wait stopped it.", code="cancelled")


class RunOptions(TypedDict, Generic[T], total=False):
    """Those of `Tracker`."""

    result_type: TypeForm[T]
    stages: Iterable[str] | None
    strict: bool
    allow: Iterable[str]
    limits: Limits | None
    run_id: str | None
    dialect: str | type[Dialect] | None
    tool_details: bool
    text_from: Iterable[str] | None


@dataclass(frozen=True, kw_only=True)
class Settings:
    options: RunOptions[Any] = field(default_factory=lambda: RunOptions())
    secrets: Secrets = field(default_factory=Secrets)  # to mask, besides those of the source
    timings: bool = False
    timeout: float | None = None
    idle_timeout: float | None = None
    # By default JSON Lines are read to their end, and SSE until its run ends. True reads on after that too,
    # in any framing, and False does so only for a moment.
    wait: bool | None = None


class WatchedRun:
    """One run as a renderer sees it: its view, and what only the watcher knows."""

    def __init__(self, feed: "Feed", tracker: Tracker, number: int) -> None:
        self.source = feed.source
        self.key: RunKey = None
        self.name = feed.name  # among other runs. The first of the only source may have none.
        self.position = feed.number, number  # of its source among the others, and its own in that source
        self.progressed_at = time.monotonic()
        self.cancelled_here = False  # and not by its stream
        self._feed = feed
        self._tracker = tracker
        self._shown: tuple[RunView, RunView] | None = None
        self._latest_time: tuple[float, float] | None = None  # on the run's clock, and on the monotonic one

    @property
    def view(self) -> RunView:
        """The core's view, named after its source if need be, and with no secret in its id."""
        view = self._tracker.view
        if self._shown is None or self._shown[0] is not view:
            run_id = self._feed.secrets.masked(view.run_id) if view.run_id else self.name or view.run_id
            self._shown = view, view if run_id == view.run_id else view.model_copy(update={"run_id": run_id})
        return self._shown[1]

    @property
    def unmasked_id(self) -> str | None:
        """For requests to its source, and never to be shown."""
        return self._tracker.view.run_id or self.name

    @property
    def ended(self) -> bool:
        """The same as `view.ended`, without building the view."""
        return self._tracker.ended

    @property
    def is_queued(self) -> bool:
        """Whether its source has not been started. If the run has ended, it never will be."""
        return self._feed.is_queued

    @property
    def has_own_times(self) -> bool:
        """Whether its times are the stream's, although the feed has a clock."""
        return has_own_times(self._tracker)

    @property
    def notice(self) -> str | None:
        """What the source is doing instead of delivering, such as reconnecting."""
        return None if self.ended else self._feed.notice

    @property
    def waiting(self) -> int | None:
        """Whole seconds without progress, once they are worth a hint. Pings are no progress."""
        seconds = int(time.monotonic() - self.progressed_at)
        return seconds if seconds >= WAITING_HINT_SECONDS and not (self.ended or self.is_queued) else None

    @property
    def quiet(self) -> float:
        """Seconds since its last event, which in a store may be long before anyone watched."""
        return self.now - self._latest_time[0] if self._latest_time else time.monotonic() - self.progressed_at

    @property
    def has_tool_details(self) -> bool:
        return bool(self._feed.settings.options.get("tool_details"))

    @property
    def now(self) -> float:
        """The present, on the clock of this run's times."""
        if self._latest_time is None:
            return time.time()
        at, seen_at = self._latest_time
        if self.ended or not self.source.may_wait:
            return at
        return at + time.monotonic() - seen_at if self.source.takes_our_clock else time.time()

    def progressed(self, at: float | None) -> None:
        self.progressed_at = time.monotonic()
        if at is not None and (self._latest_time is None or at != self._latest_time[0]):
            self._latest_time = at, self.progressed_at


Update = tuple[WatchedRun, list[Outcome]]  # a run that changed, and what each event did to it
Tap = Callable[[Delivery], None]  # sees each delivery before the feed does


class Feed:
    """`name` stands in for the id of a run that has none. `number` is the source's place among others."""

    def __init__(self, source: Source, settings: Settings, name: str | None = None, number: int = 0) -> None:
        self.source = source
        self.name = name
        self.number = number
        self.secrets = source.secrets | settings.secrets
        self.router = Router(secrets=self.secrets, **settings.options)
        self.router.decoder.hears_source_end = source.is_iterable
        self.router.decoder.directory = source.directory
        # The router's copies of `stages` and `allow` can be read again, which an iterator cannot.
        options = settings.options | cast(RunOptions[Any], self.router.options)
        self.settings = replace(settings, options=options)
        self.idle_timeout = settings.idle_timeout
        self.notice: str | None = None
        self.is_queued = False  # it waits its turn among others, or was stopped before that came
        self.finished = False
        self.raised: BaseException | None = None  # by the source, in place of a delivery
        self.applied = 0  # grows with each delivery that brings a new event
        self.first_run = WatchedRun(self, self.router.first, 0)  # to be drawn before anything arrives
        self.runs: dict[RunKey, WatchedRun] = {}
        self.ending_marker = b""  # for a recording, if the input broke off
        # A server may hold an SSE stream open after its run, so that is not waited for unless asked.
        self._ends_with_sse_run = settings.wait is None and source.may_stay_open
        self._count = 0
        self._worst: WatchedRun | None = None
        self._deadline = None if settings.timeout is None else time.monotonic() + settings.timeout
        self._settled_at: float | None = None
        self._stop: EndOfInput | None = None
        self._is_reading = False
        self._timeout: Timeout | None = None  # while the reader waits for a delivery

    @property
    def verdict(self) -> RunView:
        """The view of the first run that ended worst. If all succeeded, that of the last."""
        return (self._worst or self.first_run).view

    @property
    def as_one_run(self) -> RunView:
        """For a reader of one run: the first, unless it succeeded and its source then went wrong.

        A run with a name stands alone.
        """
        first = self.first_run
        return first.view if first.view.error or first.key or not self.verdict.error else self.verdict

    @property
    def settled(self) -> bool:
        return self.router.settled

    @property
    def last_event_id(self) -> str:
        return self.router.decoder.framer.last_event_id

    @property
    def retry_ms(self) -> int | None:
        return self.router.decoder.framer.retry_ms

    @property
    def is_lingering(self) -> bool:
        """Whether its runs ended a while ago, and the end of the source is still to come."""
        if self._settled_at is None or not self.settled or self.finished or self.source.is_endless:
            return False
        return time.monotonic() - self._settled_at > LINGER_SECONDS

    @property
    def is_due_to_end(self) -> bool:
        """Whether it has been stopped, or its time is up."""
        return (seconds := self.next_timeout()[0]) is not None and seconds <= 0

    async def read(self, tap: Tap | None = None) -> AsyncGenerator[list[Update], None]:
        """Read until nothing more is of use. Whatever happens to the source, every run ends."""
        import asyncio

        cause, self._is_reading = None, True
        if self.is_queued and not self.finished:
            self._take_turn()
        async with aclosing(self.source.read(self)) as deliveries:
            while not self.finished:
                seconds, if_none_comes = self.next_timeout()
                try:
                    async with asyncio.timeout(seconds) as timeout:
                        self._timeout = timeout
                        await asyncio.sleep(0)  # a source that is always ready must hold up no other
                        delivery = await anext(deliveries, _END)
                except Exception as error:
                    if timeout.expired():
                        cause = self._stop or if_none_comes
                        break
                    delivery = Raised(error)
                finally:
                    self._timeout = None
                if tap:
                    tap(delivery)
                yield self.take(delivery)
        if cause:
            yield self._give_up(cause)

    def read_blocking(self, tap: Tap | None = None) -> Generator[list[Update], None, None]:
        """`read`, for blocking code. It needs an event loop only for an async source, or for a clock."""
        source = self.source
        has_clock = self._deadline is not None or self.idle_timeout is not None
        if has_clock or not isinstance(source, BlockingSource):
            from progress_adapters.sources.threads import iterated_in_thread

            yield from iterated_in_thread(self.read(tap))
            return
        with closing(source.deliveries()) as deliveries:
            while not self.finished:
                try:
                    delivery = next(deliveries, _END)
                except Exception as error:
                    delivery = Raised(error)
                if tap:
                    tap(delivery)
                yield self.take(delivery)

    async def follow(self) -> None:
        """Read to the end, for a caller who looks at the runs by itself."""
        async with aclosing(self.read()) as batches:
            async for _ in batches:
                pass

    def stop(self, reason: str | None = None) -> list[Update]:
        """Close the source, and cancel what is open. A command's runs end once it has had its last word."""
        if self.source.wind_down(reason):
            return []
        self._stop = self._stop or EndOfInput(reason, code="cancelled")
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)
        return [] if self._is_reading and self.source.reports_when_stopped else self._give_up(self._stop)

    def next_timeout(self) -> tuple[float | None, EndOfInput]:
        """How long to wait for the next delivery, and the ending if none comes."""
        now, clocks = time.monotonic(), list[tuple[float, EndOfInput]]()
        if self._stop:
            return 0, self._stop
        if self.idle_timeout is not None and not self.source.times_its_own_silence:
            silence = f"Nothing arrived for {self.idle_timeout:g} s."
            clocks.append((self.idle_timeout, EndOfInput(silence, code="timeout")))
        if self._deadline is not None:
            missing = f"{self.source.name} did not end" if self.settled else "No result arrived"
            lateness = f"{missing} within {self.settings.timeout:g} s."
            clocks.append((self._deadline - now, EndOfInput(lateness, code="timeout")))
        if self.settings.wait is False and self._settled_at is not None:
            clocks.append((self._settled_at + LINGER_SECONDS - now, _NOT_WAITED_FOR))
        return min(clocks, key=lambda clock: clock[0]) if clocks else (None, _END)

    def take(self, delivery: Delivery) -> list[Update]:
        if isinstance(delivery, Notice):
            self.notice = delivery.text
            return []
        self.notice = None
        if self.finished:
            return []
        at = self._clock() if self.settings.timings else None
        if self.settings.wait is not None:
            self.router.read_mixed(delivery if isinstance(delivery, bytes) else b"", at)
            if isinstance(delivery, bytes):
                return self.apply([], at)
        return self.apply(self.decode(delivery), at)

    def decode(self, delivery: Delivery) -> list[Event]:
        decoder = self.router.decoder
        match delivery:
            case bytes() | str() | bytearray() | memoryview():
                return decoder.feed(delivery)
            case Returned():
                return decoder.source_returned()
            case Raised(error):
                self.raised = error
                self._mark(EndOfInput(f"{type(error).__name__}: {error}", code="local_error"), aborted=True)
                return decoder.source_raised(error)
            case EndOfInput(message, code=code):
                if message and not code and self.settled:  # it broke off, so a run may be missing
                    delivery = EndOfInput(message, code="lost_data")
                self._mark(delivery, aborted=False)
        return decoder.push(delivery)

    def apply(self, events: list[Event], at: float | None) -> list[Update]:
        """Fold decoded events into their runs. Every change of a run comes through here."""
        router, updates = self.router, []
        changes = router.route(events, at)
        if new := len(router.trackers) - len(self.runs):
            for key, tracker in reversed(list(islice(reversed(router.trackers.items()), new))):
                self._add_run(key, tracker)
        self.finished = router.closed
        for key, outcomes in changes.items():
            run = self.runs[key]
            for outcome in outcomes:
                if outcome.effect == "applied":
                    self.applied += 1
                    run.progressed(outcomes[-1].event.at)
                    break
            if run.ended:
                self._note_ending(run)
            updates.append((run, outcomes))
        return updates

    def abort(self, end: EndOfInput) -> list[Update]:
        """End the open runs at once, for a cause on this side."""
        if self.finished:
            return []
        self.router.read_mixed(b"", self._clock())
        self._mark(end, aborted=True)
        return self.apply(self.router.decoder.abort(end), self._clock())

    def forget(self, run: WatchedRun) -> None:
        """Let go of a run that has ended."""
        del self.runs[run.key]
        self.router.forget(run.key)

    def _take_turn(self) -> None:
        """The time in the queue counts towards no clock."""
        self.is_queued, self.first_run.progressed_at = False, time.monotonic()
        if self.settings.timeout is not None:
            self._deadline = time.monotonic() + self.settings.timeout

    def _give_up(self, cause: EndOfInput) -> list[Update]:
        """End the runs for a timeout or a stop. Of what a stopped command still wrote, only usage counts."""
        if self.finished:
            return []
        if self.settled and (self.source.is_endless or cause is _NOT_WAITED_FOR):  # that is its usual end
            return self.abort(_END)
        if last_words := self.source.final_output:
            self.router.read_mixed(b"", self._clock())
            spent = [event for event in self.decode(last_words) if type(event.data) is Usage]
            self.router.fold(spent, self._clock())
        updates = self.take(cause) if cause.code == "timeout" else self.abort(cause)
        for run, _ in updates:
            run.cancelled_here = cause.code == "cancelled"
        return updates

    def _mark(self, end: EndOfInput, *, aborted: bool) -> None:
        if end.code or end.message:
            ending = Ending(end.code, end.message and self.secrets.masked(end.message), aborted)
            self.ending_marker = self.router.decoder.framer.marker_for(ending)

    def _clock(self) -> float | None:
        """A recording is never given the time at which it is read."""
        return round(time.time(), 3) if self.settings.timings and self.source.takes_our_clock else None

    def _add_run(self, key: RunKey, tracker: Tracker) -> None:
        run = self.runs[key] = WatchedRun(self, tracker, self._count) if self._count else self.first_run
        self._count += 1
        run.key = key
        if isinstance(key, str):
            run.name = self.secrets.masked(key)
        elif key is not None:
            run.name = f"{self.name or self.source.short_name} ({key})"

    def _note_ending(self, run: WatchedRun) -> None:
        worst = self._worst.view.status if self._worst else "succeeded"
        if worst == "succeeded" or WORST_FIRST.index(run.view.status) < WORST_FIRST.index(worst):
            self._worst = run
        if not self.router.decoder.framer.recorded_ending:  # which counts only at the end of the input
            self.finished |= self._ends_with_sse_run and self.router.finished
        if self.settled and (self._settled_at is None or self.settings.wait is not False):
            self._settled_at = time.monotonic()
