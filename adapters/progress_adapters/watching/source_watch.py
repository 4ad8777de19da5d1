"""What a session keeps for one source: its feed, its verdicts, and what went wrong outside any run."""

from dataclasses import replace
from itertools import count, takewhile

from progress_adapters.sources.base import Delivery, Source
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_core import EndOfInput, RunStatus
from progress_core.reducer import Outcome
from progress_core.view import Usage


class SourceWatch:
    """Stands in front of a source's `Feed`, as the consumer of its deliveries."""

    def __init__(self, source: Source, settings: Settings, name: str | None) -> None:
        self.source = source
        self.feed = Feed(source, settings, name)  # the one that takes what comes next
        self.feeds = [self.feed]
        self.idle_timeout = self.feed.idle_timeout
        self._next_timeout = self.feed.next_timeout
        self._verdicts: set[RunStatus] = set()
        self._last_verdict: RunStatus | None = None
        self._numbers: dict[WatchedRun, int] = {}
        self._counter = count()

    @property
    def finished(self) -> bool:
        return self.feed.finished

    @property
    def settled(self) -> bool:
        return self.feed.settled

    @property
    def names_its_runs(self) -> bool:
        return self.feed.names_its_runs

    @property
    def applied(self) -> int:
        return self.feed.applied

    @property
    def last_event_id(self) -> str:
        return self.feed.last_event_id

    @property
    def retry_ms(self) -> int | None:
        return self.feed.retry_ms

    @property
    def possible_loss(self) -> str | None:
        return self.feed.possible_loss

    @property
    def failure(self) -> str | None:
        """How the source failed after a success. Between named runs, that is a possible loss instead."""
        follows_success = self._last_verdict == "succeeded" and not self.feed.names_its_runs
        return self.source.failure if follows_success else None

    @property
    def statuses(self) -> set[RunStatus]:
        """The verdicts of its runs, and what its own end adds to them."""
        if self.failure:
            return self._verdicts | {"failed"}
        return {"incomplete"} if self._verdicts <= {"succeeded"} and self.possible_loss else self._verdicts

    @property
    def problems(self) -> list[str]:
        loss = self.possible_loss if self._verdicts <= {"succeeded"} else None
        return [problem for problem in (self.failure or loss, self.source.remark) if problem]

    def next_timeout(self) -> tuple[float | None, EndOfInput]:
        return self._next_timeout()

    def take(self, delivery: Delivery) -> list[Update]:
        if not (isinstance(delivery, EndOfInput) and delivery.code == "timeout"):
            return self.feed.take(delivery)
        if hint := self.source.silence_hint:
            delivery = replace(delivery, message=f"{delivery.message} {hint}")
        return merged(self._take_final_usage() + self.feed.take(delivery))

    def abandon(self) -> list[Update]:
        """End the open runs as `cancelled`."""
        return merged(self._take_final_usage() + self.feed.abandon())

    def number_of(self, run: WatchedRun) -> int:
        """Its place among the source's runs, in the order of their appearance."""
        if run not in self._numbers:
            newest_first = (each for feed in reversed(self.feeds) for each in reversed(feed.runs.values()))
            new = list(takewhile(lambda each: each not in self._numbers, newest_first))
            self._numbers.update(zip(reversed(new), self._counter, strict=False))
        return self._numbers[run]

    def note_ending(self, run: WatchedRun, *, forget: bool) -> None:
        self._last_verdict = run.view.status
        self._verdicts.add(run.view.status)
        if forget:
            feed = next(feed for feed in reversed(self.feeds) if feed.runs.get(run.key) is run)
            feed.forget(run)
            self._numbers.pop(run, None)

    def _take_final_usage(self) -> list[Update]:
        """Read only the usage in what a stopped source still wrote: the verdict is why we stopped it."""
        if self.feed.finished or not self.source.final_output:
            return []
        spent = [event for event in self.feed.decode(self.source.final_output) if type(event.data) is Usage]
        return [update for event in spent for update in self.feed.take(event)]


def merged(updates: list[Update]) -> list[Update]:
    """One update for each run, since a renderer takes `run.ended` to mean the last."""
    by_run: dict[WatchedRun, list[Outcome]] = {}
    for run, outcomes in updates:
        by_run[run] = by_run.pop(run, [])
        by_run[run] += outcomes
    return list(by_run.items())
