"""One source being watched: its deliveries go to the core's router, with a clock beside it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from progress_adapters.credentials import redact
from progress_adapters.sources.base import Delivery, Notice, Raised, Returned, Source
from progress_core import EndOfInput, Event, RunView, Tracker
from progress_core.reducer import Outcome
from progress_core.router import Router, RunKey
from progress_core.tracker import run_time
from progress_core.wire.markers import Ending

WAITING_HINT_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Settings:
    options: Mapping[str, Any] = field(default_factory=dict)  # those of `Tracker`
    timings: bool = False
    timeout: float | None = None
    idle_timeout: float | None = None


class WatchedRun:
    """One run as a renderer sees it: its view, and what only the watcher knows."""

    def __init__(self, feed: "Feed", key: RunKey, tracker: Tracker) -> None:
        self.source = feed.source
        self.key = key
        self.progressed_at = time.monotonic()
        self.cancelled_here = False  # and not by its stream
        self._feed = feed
        self._tracker = tracker
        self._shown: tuple[RunView, RunView] | None = None

    @property
    def view(self) -> RunView:
        """The core's view, named after its source if need be, with credentials masked in its error."""
        view = self._tracker.view
        if not (self._feed.name or view.error):
            return view
        if self._shown is None or self._shown[0] is not view:
            changes: dict[str, Any] = {}
            if view.run_id is None and self._feed.name:
                changes["run_id"] = self._feed.name
            if view.error and (secrets := self.source.secrets):
                said = view.error.model_dump(exclude={"code"}, exclude_none=True)
                masked = {field: redact(text, secrets) for field, text in said.items()}
                changes["error"] = view.error.model_copy(update=masked)
            self._shown = view, view.model_copy(update=changes) if changes else view
        return self._shown[1]

    @property
    def name(self) -> str | None:
        """The run's name among others, or None if its source has only this one."""
        return self.key or self._feed.name

    @property
    def ended(self) -> bool:
        """The same as `view.ended`, without building the view."""
        return self._tracker.ended

    @property
    def notice(self) -> str | None:
        """What the source is doing instead of delivering, such as reconnecting."""
        return None if self.ended else self._feed.notice

    @property
    def waiting(self) -> int | None:
        """Whole seconds without progress, once they are worth a hint. Pings are no progress."""
        seconds = int(time.monotonic() - self.progressed_at)
        return seconds if seconds >= WAITING_HINT_SECONDS and not self.ended else None

    @property
    def now(self) -> float:
        """The present, on the clock of this run's times."""
        return run_time(self._tracker, time.time())


Update = tuple[WatchedRun, list[Outcome]]  # a run that changed, and what each event did to it


class Feed:
    """Folds one source's deliveries into runs. `name` stands in for the id of a run that has none."""

    def __init__(self, source: Source, settings: Settings, name: str | None = None) -> None:
        self.source = source
        self.name = name
        self.router = Router(**settings.options)
        self.router.decoder.hears_source_end = source.is_iterable
        self.notice: str | None = None
        self.applied = 0  # grows with each delivery that brings a new event
        self.idle_timeout = settings.idle_timeout
        self.first_run = WatchedRun(self, None, self.router.first)  # to be drawn before anything arrives
        self.runs: dict[RunKey, WatchedRun] = {}
        self.ending_marker = b""  # for a recording, if the input broke off
        # The router's copies of `stages` and `allow` can be read again, which an iterator cannot.
        self.settings = replace(settings, options={**settings.options, **self.router.options})
        self._deadline = None if settings.timeout is None else time.monotonic() + settings.timeout

    @property
    def finished(self) -> bool:
        return self.router.finished

    @property
    def last_event_id(self) -> str:
        return self.router.decoder.framer.last_event_id

    @property
    def retry_ms(self) -> int | None:
        return self.router.decoder.framer.retry_ms

    @property
    def settled(self) -> bool:
        return self.router.settled

    @property
    def names_its_runs(self) -> bool:
        return self.router.names_its_runs

    @property
    def possible_loss(self) -> str | None:
        """Why the source may have held one more run."""
        if self.router.decoder.torn_line:
            return f"The last line of {self.source.name} is cut off. It may have begun another run."
        end = self.router.end_between_runs
        if not (end and end.message) or (end.code == "timeout" and self.source.is_endless):
            return None
        cause = redact(end.message, self.source.secrets)
        return f"{self.source.name} broke off between runs, so one may be missing. {cause}"

    def next_timeout(self) -> tuple[float | None, EndOfInput]:
        """How long to wait for the next delivery, and the ending if none comes."""
        idle = None if self.source.times_its_own_silence else self.idle_timeout
        left = None if self._deadline is None else self._deadline - time.monotonic()
        if left is not None and (idle is None or left < idle):
            return left, EndOfInput(f"No result arrived within {self.settings.timeout:g} s.", code="timeout")
        return idle, EndOfInput(f"Nothing arrived for {idle or 0:g} s.", code="timeout")

    def take(self, delivery: Delivery) -> list[Update]:
        if isinstance(delivery, Notice):
            self.notice = delivery.text
            return []
        self.notice = None
        return [] if self.router.finished else self._route(self.decode(delivery))

    def decode(self, delivery: Delivery) -> list[Event]:
        decoder = self.router.decoder
        match delivery:
            case bytes() | str() | bytearray() | memoryview():
                return decoder.feed(delivery)
            case Returned():
                return decoder.source_returned()
            case Raised(error):
                self._mark(EndOfInput(f"{type(error).__name__}: {error}", code="local_error"), aborted=True)
                return decoder.source_raised(error)
            case EndOfInput():
                self._mark(delivery, aborted=False)
        return decoder.push(delivery)

    def abort(self, end: EndOfInput) -> list[Update]:
        """End the open runs for a cause on this side."""
        if not (self.finished or self.settled):
            self._mark(end, aborted=True)
        return self._route(self.router.decoder.abort(end))

    def abandon(self) -> list[Update]:
        """End the open runs as `cancelled`."""
        updates = self.abort(EndOfInput(code="cancelled"))
        for run, _ in updates:
            run.cancelled_here = True
        return updates

    def forget(self, run: WatchedRun) -> None:
        """Let go of a run that has ended."""
        del self.runs[run.key]
        self.router.forget(run.key)

    def _mark(self, end: EndOfInput, *, aborted: bool) -> None:
        if (end.code or end.message) and not (
            end.code == "timeout" and self.source.is_endless and self.settled
        ):
            ending = Ending(end.code, end.message and redact(end.message, self.source.secrets), aborted)
            self.ending_marker = self.router.decoder.framer.marker_for(ending)

    def _route(self, events: list[Event]) -> list[Update]:
        changes = self.router.route(events, round(time.time(), 3) if self.settings.timings else None)
        if new := len(self.router.trackers) - len(self.runs):
            for key, tracker in reversed(list(islice(reversed(self.router.trackers.items()), new))):
                self.runs[key] = (
                    self.first_run if tracker is self.router.first else WatchedRun(self, key, tracker)
                )
                self.runs[key].key = key
        updates = []
        for key, outcomes in changes.items():
            run = self.runs[key]
            for outcome in outcomes:
                if outcome.effect == "applied":
                    self.applied += 1
                    run.progressed_at = time.monotonic()
                    break
            updates.append((run, outcomes))
        return updates
