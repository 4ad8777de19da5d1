"""One source being watched: its deliveries go into a board, with a clock beside it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from progress_adapters.sources.base import Delivery, Notice, Source
from progress_adapters.sources.credentials import redact
from progress_core import Board, EndOfInput, Event, RunView
from progress_core.board import Changes

WAITING_HINT_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Settings:
    options: Mapping[str, Any] = field(default_factory=dict)  # those of `Tracker`
    timings: bool = False
    timeout: float | None = None
    idle_timeout: float | None = None


class Run:
    """One run as a renderer sees it: its view, and what only the watcher knows."""

    def __init__(self, feed: "Feed", key: str | None) -> None:
        self.source = feed.source
        self.key = key
        self.progressed_at = time.monotonic()
        self._feed = feed
        self._shown: tuple[RunView, RunView] | None = None

    @property
    def view(self) -> RunView:
        """The core's view, named after its source if need be, with credentials masked in its error."""
        view = self._feed.view(self.key)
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
        """What tells this run from the others, if there can be any."""
        return self.key or self._feed.name

    @property
    def ended(self) -> bool:
        """The same as `view.ended`, without building the view."""
        return self._feed.has_ended(self.key)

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
        return self._feed.now


Update = tuple[Run, list[Event]]  # a run that changed, and the events that were applied to it


class Feed(Board):
    """`name` stands in for the id of a run that has none."""

    def __init__(self, source: Source, settings: Settings, name: str | None = None) -> None:
        super().__init__(**settings.options)
        self.source = source
        self.name = name
        self.notice: str | None = None
        self.applied = 0
        self.idle_timeout = settings.idle_timeout
        self.first_run = Run(self, None)  # there to be drawn before anything arrives
        self.runs: dict[str | None, Run] = {}
        self._settings = settings
        self._broke_off: EndOfInput | None = None  # between two runs, where no view can say so
        self._deadline = None if settings.timeout is None else time.monotonic() + settings.timeout

    @property
    def last_event_id(self) -> str:
        return self._decoder.framer.last_event_id

    @property
    def retry_ms(self) -> int | None:
        return self._decoder.framer.retry_ms

    @property
    def settled(self) -> bool:
        return bool(self._states) and not self._open and not self._closed

    @property
    def names_its_runs(self) -> bool:
        return any(key is not None for key in self._states)

    @property
    def doubt(self) -> str | None:
        """Why the source may have held one more run."""
        if self._decoder.torn_line:
            return f"The last line of {self.source.name} is cut off. It may have begun another run."
        end = self._broke_off
        if not (end and end.message) or (end.code == "timeout" and self.source.is_endless):
            return None
        cause = redact(end.message, self.source.secrets)
        return f"{self.source.name} broke off between runs, so one may be missing. {cause}"

    @property
    def now(self) -> float:
        return time.time() + self._clock.shift

    def has_ended(self, key: str | None) -> bool:
        return key in self._states and key not in self._open

    def patience(self) -> tuple[float | None, EndOfInput]:
        """How long to wait for the next delivery, and the ending if none comes."""
        idle = None if self.source.times_its_own_silence else self.idle_timeout
        left = None if self._deadline is None else self._deadline - time.monotonic()
        if left is not None and (idle is None or left < idle):
            return left, EndOfInput(f"No result arrived within {self._settings.timeout:g} s.", code="timeout")
        return idle, EndOfInput(f"Nothing arrived for {idle or 0:g} s.", code="timeout")

    def take(self, delivery: Delivery) -> list[Update]:
        if isinstance(delivery, Notice):
            self.notice = delivery.text
            return []
        self.notice = None
        if isinstance(delivery, bytes | str):
            return self._updates(self.feed(delivery, at=self._time()))
        if isinstance(delivery, bytearray | memoryview):
            return self.take(bytes(delivery))
        return self._updates(self.push(delivery, at=self._time()))

    def take_exception(self, error: Exception) -> list[Update]:
        """The source raised. A held ending is not trusted, since this may be the error that takes it back."""
        return self._updates(self.fail(f"{type(error).__name__}: {error}", at=self._time()))

    def abandon(self) -> list[Update]:
        return self._updates(self.cancel(at=self._time()))

    def _deliver_other(self, event: Event) -> None:
        if isinstance(event.data, EndOfInput) and self.settled and self.names_its_runs:
            self._broke_off = event.data
        super()._deliver_other(event)

    def _time(self) -> float | None:
        return round(time.time(), 3) if self._settings.timings else None

    def _updates(self, changes: Changes) -> list[Update]:
        if changes and not self.runs:
            self.first_run.key = next(iter(self._states))
            self.runs[self.first_run.key] = self.first_run
        if len(self.runs) < len(self._states):  # new runs, in the order of their appearance
            newest = islice(reversed(self._states), len(self._states) - len(self.runs))
            self.runs |= {key: Run(self, key) for key in reversed(list(newest))}
        for key, events in changes.items():
            if events:
                self.applied += len(events)
                self.runs[key].progressed_at = time.monotonic()
        return [(self.runs[key], events) for key, events in changes.items()]
