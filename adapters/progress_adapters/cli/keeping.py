"""The output behind `--keep`: each run goes to a store, and a stop comes back."""

import re
import secrets
import shlex
import sys
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import click

from progress_adapters.cli.errors import CallError
from progress_adapters.emitter.store_sink import KeepingSink
from progress_adapters.encoder import Encoder
from progress_adapters.literal import one_line
from progress_adapters.renderers import github
from progress_adapters.sources.base import Source
from progress_adapters.stores import is_store_url
from progress_adapters.stores.address import Address, address_of
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Output, Renderer, Session
from progress_core import Event
from progress_core.events import MAX_NAME, Note
from progress_core.reducer import Outcome
from progress_core.view import RunError

_MOST_CLOSING = 16  # each has a thread, and files are read faster than they are stored
_LONGEST_WAIT_SECONDS = 5  # for the store, once the user has quit
_SUFFIX_BYTES = 4


def keeping_output(
    url: str, sources: Sequence[Source], title: str | None = None, labels: Mapping[str, str] | None = None
) -> Output:
    """Opens the store, so that a bad one is a wrong call."""
    try:
        address = address_of(url)
        if any(_would_read_its_copies(source, address) for source in sources):
            raise CallError("--keep: that store is being watched, so each kept run would be kept again.")
        with open_store(address) as store:
            store.prepare()
    except (StoreError, ValueError, ModuleNotFoundError) as error:
        is_only_busy = isinstance(error, StoreError) and error.was_reached and error.may_pass
        if not is_only_busy:
            raise CallError(one_line(f"--keep: {error}")) from error
    return Output("--keep", partial(Keeper, address, title, labels), timings=True)


class Keeper(Renderer):
    """Writes each run to the store. Trouble with one is told at once, and the others are still kept."""

    needs_ended_runs = False
    sends_later = True

    def __init__(self, address: Address, title: str | None, labels: Mapping[str, str] | None) -> None:
        self._address = address
        self._new_sink = partial(KeepingSink, address, title=title, labels=labels)
        self._kept: dict[WatchedRun, _KeptRun] = {}  # until the store has all of a run, or has failed
        self._closing: set[WatchedRun] = set()
        self._lost: set[WatchedRun] = set()  # still open, though no longer kept
        self._has_begun = self._has_lost_one = False
        self._gives_up_at = inf

    @property
    def is_behind(self) -> bool:
        """A store that is away holds nothing up: that could turn a success into a timeout."""
        is_crowded = len(self._closing) > _MOST_CLOSING
        sinks = [kept.sink for kept in self._kept.values() if kept.sink.is_sending]
        is_slow = any(sink.is_filling_up for sink in sinks) or (is_crowded and len(sinks) > _MOST_CLOSING)
        return is_slow and not any(sink.is_store_away for sink in sinks)

    @property
    def has_unsent(self) -> bool:
        is_sending = any(self._kept[run].sink.is_sending for run in self._closing)
        return is_sending and time.monotonic() < self._gives_up_at

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run not in self._lost:
            kept = self._kept.get(run) or self._keep(session, run)
            kept.write(outcomes)
            if run.ended:
                self._closing.add(run)
        elif run.ended:
            self._lost.remove(run)

    def paint(self, session: Session) -> None:
        if session.plan.parallel and not self._has_begun:
            self._keep_batch(session)
        if not (self._has_begun or self._address.is_pattern or len(session.plan.sources) > 1):
            self._keep(session, session.runs[0])  # its id is known, so it can be stopped before it speaks
        if session.cancelled:
            self._gives_up_at = min(self._gives_up_at, time.monotonic() + _LONGEST_WAIT_SECONDS)
        for run, kept in list(self._kept.items()):
            if kept.is_to_stop and not run.ended:
                session.stop_source(run.source)
            kept.pass_on_answers()
            if not kept.report():
                self._has_lost_one |= self._kept.pop(run).is_lost
                self._closing.discard(run)
                if not run.ended:
                    self._lost.add(run)
                    run.source.lose_viewers()

    def finish(self, session: Session) -> None:
        for kept in self._kept.values():
            if kept.report():
                kept.report_loss(f"{self._address.name} did not take it in time.")
        if self._has_lost_one or any(kept.is_lost for kept in self._kept.values()):
            raise OSError("the store lacks all or part of a run")

    def _keep_batch(self, session: Session) -> None:
        """Each job is listed from the start, so that it can be stopped while it waits its turn."""
        for run in session.runs:
            self._keep(session, run).has_told("id")
        url = f"{self._address.printable}?run={quote(self._address.prefix, safe='/:')}*"
        _say(f"Keeping the jobs: agent-progress runs {_quoted(url)}")

    def _keep(self, session: Session, run: WatchedRun) -> "_KeptRun":
        is_first_of_one_source = not self._has_begun and len(session.plan.sources) == 1
        self._has_begun = True
        run_ids = _run_ids(self._address, run, takes_the_urls_id=is_first_of_one_source)
        events = Encoder(run, session.plan.settings.options.get("stages"), previews=True)
        sink = self._new_sink(run_ids, takes_answers=run.source.takes_answers, is_queued=run.is_queued)
        self._kept[run] = _KeptRun(run, events, self._address, sink)
        return self._kept[run]


class _KeptRun:
    """One run on its way to the store, and what the user has been told of it."""

    def __init__(self, run: WatchedRun, events: Encoder, address: Address, sink: KeepingSink) -> None:
        self.sink = sink
        self.is_to_stop = False
        self._run = run
        self._events = events
        self._address = address
        self._answers: deque[tuple[str, Any]] = deque()  # from the sink's thread
        self._failure: Exception | None = None
        self._told: set[str] = set()
        self.sink.listen(self)

    @property
    def is_lost(self) -> bool:
        return "loss" in self._told

    def stop_requested(self) -> None:
        self.is_to_stop = True

    def answered(self, stage_key: str, value: Any) -> None:
        self._answers.append((stage_key, value))

    def pass_on_answers(self) -> None:
        while self._answers:
            with suppress(ValueError):  # the terminal was quicker
                self._run.source.choose(*self._answers.popleft())

    def delivery_failed(self, error: Exception) -> None:
        """The next write, or closing, raises it again."""

    def write(self, outcomes: list[Outcome]) -> None:
        if self._failure:
            return
        try:
            self.sink.dialect = self.sink.dialect or self._run.view.dialect
            for event in self._events.following(outcomes):
                self.sink.write(event)
        except Exception as error:
            self._failure = error
            loss = RunError(code="lost_data", message="The rest of the run could not be stored.")
            with suppress(Exception):
                self.sink.write(Event("", Note(error=loss), at=self._run.now))
        if self._failure or self._run.ended:
            self.sink.close_soon()

    def report(self) -> bool:
        """Tell the user what is new. Gives whether the sink is still at work."""
        is_sending = self.sink.is_sending
        if run_id := self.sink.run_id:
            url = f"{self._address.printable}?run={quote(run_id, safe='/:')}"
            self._tell("id", f"Keeping {self._name} as {run_id}: agent-progress watch {_quoted(url)}")
            if self._run.source.takes_answers:
                self._tell("answers", f"To answer its questions: agent-progress answer {_quoted(url)} CHOICE")
        if self.is_to_stop and self._run.view.status == "cancelled" and not self._run.is_queued:
            self._tell("stop", f"The run {run_id} was stopped through the store.")
        if not is_sending:
            try:
                self.sink.close()
            except Exception as error:
                self._failure = error
        elif self.sink.is_store_away and self._run.ended:
            self._tell("wait", f"Waiting up to {self._address.wait:g} s for the store to take {self._name}.")
        if self._failure:
            self.report_loss(str(self._failure))
        return is_sending

    def report_loss(self, cause: str) -> None:
        self._tell("loss", f"--keep: {self._name} is not kept whole: {cause.removesuffix('.')}.")

    @property
    def _name(self) -> str:
        return f"the run {self._run.name}" if self._run.name else "the run"

    def has_told(self, topic: str) -> None:
        self._told.add(topic)

    def _tell(self, topic: str, news: str) -> None:
        if topic not in self._told:
            self.has_told(topic)
            _say(news)


def _quoted(url: str) -> str:
    return f'"{url}"' if sys.platform == "win32" else shlex.quote(url)


def _say(news: str) -> None:
    with suppress(OSError):
        click.echo(github.defused(one_line(news)), err=True)


def _run_ids(address: Address, run: WatchedRun, *, takes_the_urls_id: bool) -> Iterator[str]:
    """The ids to try, the best first. The run is looked at now, since the sink's thread draws them."""
    own_id = run.view.run_id if isinstance(run.key, str) or run.view.run_id != run.name else None
    number = f"-{run.key}" if isinstance(run.key, int) and PurePath(run.name or "").suffix else ""
    title = str(run.name) if run.source.names_its_run else PurePath(run.name or "").stem + number
    name = own_id or re.sub(r"[^\w.]+", "-", title).strip("-.") or "run"
    if address.is_pattern:
        wanted = address.prefix + name
    else:
        wanted = address.prefix if takes_the_urls_id else f"{address.prefix}-{name}"
    stem = wanted.replace("\0", "")[: MAX_NAME - 2 * _SUFFIX_BYTES - 1]

    def candidates() -> Iterator[str]:
        is_usable = len(wanted) <= MAX_NAME and "\0" not in wanted and not wanted.endswith("*")
        if is_usable and (own_id or address.prefix):  # a bare name would be taken by tomorrow
            yield wanted
        while True:
            yield f"{stem}-{secrets.token_hex(_SUFFIX_BYTES)}"

    return candidates()


def _would_read_its_copies(source: Source, address: Address) -> bool:
    if not (source.is_endless and is_store_url(source.name)):
        return False
    url, _, pattern = source.name.partition("?run=")
    is_same_store = url == address.printable or address_of(url).location == address.location
    prefix = pattern.removesuffix("*")
    return is_same_store and (address.prefix.startswith(prefix) or prefix.startswith(address.prefix))
