"""Follow one run in a store, or all whose ids have a prefix, each from its start."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from progress_adapters.sources.base import Delivery, Notice, Position, Source
from progress_adapters.sources.threads import CallThread, in_thread
from progress_adapters.stores import control
from progress_adapters.stores.address import Address, address_of
from progress_adapters.stores.errors import RETRY_SECONDS, StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import CAUGHT_UP, Reader
from progress_core import EndOfInput

# A server's poll cannot be interrupted, so it waits only so long for news: another run may come to be read.
_BUSY_WAIT_SECONDS, _QUIET_WAIT_SECONDS = 0.03, 0.25
_QUIET_AFTER_SECONDS = 2  # since one last came
_PAUSE_SECONDS = 0.01  # lets events gather, since a poll costs nearly the same for one as for many

_Inbox = deque[Delivery]


def store_source(url: str) -> "StoreSource":
    address = address_of(url)
    return StoreSource(address, SharedReader(address, for_viewers=False))


class StoreSource(Source):
    repeat = "safe"
    takes_our_clock = False
    advice = "Watch the run again to find out, or start a new one."

    def __init__(self, address: Address, reader: "SharedReader") -> None:
        self._for_control = open_store(address)  # a missing extra is reported now
        if address.run is None:
            raise ValueError("Say which run to read from the store: add ?run=ID or ?run=PREFIX* to the URL.")
        self.name = f"{address.printable}?run={address.run}"
        self.is_endless = address.is_pattern
        self.caught_up = asyncio.Event()  # all that the store held has been delivered, or it is away
        self._wanted = address.run
        self._reader = reader
        self._is_for_a_report = self._waits = False
        self._remarks = ["Waiting for the runs that have not ended. Ctrl-C gives the report as it stands."]

    def end_with_its_runs(self) -> None:
        """For a report on a prefix: end as soon as no run is open, instead of waiting for more."""
        self._is_for_a_report = True

    def take_remarks(self) -> list[str]:
        return [self._remarks.pop()] if self._waits and self._remarks else []

    async def stop(self, run_id: str) -> bool:
        """See `stores.control.stop`."""
        return await in_thread(control.stop, self._for_control, run_id)

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        """See `stores.control.answer`."""
        await in_thread(control.answer, self._for_control, run_id, stage, value)

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        with self._reader.inbox_for(self._wanted) as inbox:
            while self.is_endless or not position.settled:
                if not inbox:
                    await self._reader.poll()
                elif (delivery := inbox.popleft()) is CAUGHT_UP:
                    self.caught_up.set()
                    if self._is_for_a_report and self._reader.has_read_all:
                        if not position.settled:
                            yield EndOfInput(f"The store has no run that matches {self._wanted}.")
                        return
                    self._waits = self._is_for_a_report
                else:
                    yield delivery
                    if isinstance(delivery, EndOfInput):
                        return


class SharedReader:
    """Reads for any number of sources on one event loop, with one thread and one connection.

    `for_viewers` is for a server: it waits out any absence of the store, and never says where the store is.
    """

    def __init__(self, address: Address, *, for_viewers: bool = True) -> None:
        self._address = address
        self._for_viewers = for_viewers
        self._inboxes: dict[str, _Inbox] = {}  # by a run's id, or a prefix and `*`

    @property
    def has_read_all(self) -> bool:
        """Whether the last poll reached the store, and left no run open."""
        return not (self._is_away or self._reader.follows_a_run)

    def source(self, run_id: str) -> StoreSource:
        is_alone = self._address.kind == "cluster"  # one XREAD cannot wait on several slots
        return StoreSource(
            replace(self._address, run=run_id), SharedReader(self._address) if is_alone else self
        )

    @contextmanager
    def inbox_for(self, wanted: str) -> Iterator[_Inbox]:
        """What is wanted, from its start. An earlier inbox for the same gets no more."""
        if not self._inboxes:
            self._open()
        inbox = self._inboxes[wanted] = _Inbox()
        self._joined_at = time.monotonic()
        try:
            yield inbox
        finally:
            if self._inboxes.get(wanted) is inbox:
                del self._inboxes[wanted]
            if not self._inboxes:
                self._opened.close()

    def _open(self) -> None:
        store, self._opened = open_store(self._address), ExitStack()
        self._thread = self._opened.enter_context(CallThread(afterwards=store.close))
        self._opened.callback(lambda: self._polling and self._polling.cancel())
        self._reader = Reader(store)
        self._served: dict[str, _Inbox] = {}
        self._polling: asyncio.Task[None] | None = None
        self._was_reached, self._is_away = self._for_viewers, False
        self._gives_up_at = time.monotonic() + self._address.wait

    async def poll(self) -> None:
        """Fill the inboxes. All who ask meanwhile share one poll."""
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        await asyncio.shield(self._polling)

    async def _poll(self) -> None:
        for wanted in self._served.keys() | self._inboxes.keys():
            if self._served.get(wanted) is not self._inboxes.get(wanted):
                (self._reader.add if wanted in self._inboxes else self._reader.drop)(wanted)
        served = self._served = dict(self._inboxes)
        if len(served) > 1:
            await asyncio.sleep(_PAUSE_SECONDS)
        is_quiet = time.monotonic() - self._joined_at > _QUIET_AFTER_SECONDS
        wait = (_QUIET_WAIT_SECONDS if is_quiet else _BUSY_WAIT_SECONDS) if self._for_viewers else 1
        try:
            news = await self._thread.call(self._reader.poll, wait)
        except StoreError as error:
            self._is_away, deliveries = True, self._in_place_of(error)
            for inbox in served.values():
                inbox.extend(deliveries)
            await asyncio.sleep(RETRY_SECONDS if CAUGHT_UP in deliveries else 0)
            return
        self._was_reached, self._gives_up_at = True, time.monotonic() + self._address.wait
        self._is_away = False
        where = "the store" if self._for_viewers else self._address.printable
        for wanted, pieces in news.items():
            if pieces == [CAUGHT_UP] and self._reader.has_no_run(wanted):
                served[wanted].append(Notice(f"Waiting for a run to appear in {where}"))
            served[wanted].extend(pieces)

    def _in_place_of(self, error: StoreError) -> list[Delivery]:
        self._was_reached |= error.was_reached
        if (
            error.may_pass
            and self._was_reached
            and (self._for_viewers or time.monotonic() < self._gives_up_at)
        ):
            name = "The store" if self._for_viewers else self._address.name
            return [Notice(f"{name} is away. Reconnecting"), CAUGHT_UP]
        if self._for_viewers:
            logging.getLogger("progress_adapters").error("%s", error)
            return [EndOfInput("The server cannot read from its store.")]
        return [EndOfInput(str(error), code=None if self._was_reached else "connection")]
