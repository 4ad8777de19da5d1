"""Follow many runs of a store with one thread and one connection, each as a source of its own."""

import asyncio
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from progress_adapters.sources.base import Delivery, Notice, Position, Raised
from progress_adapters.sources.store import StoreSource
from progress_adapters.sources.threads import Worker
from progress_adapters.stores.address import Address
from progress_adapters.stores.errors import RETRY_SECONDS, StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import Reader
from progress_core import EndOfInput

_WAIT_SECONDS = 0.03  # for news, and so the longest that a new run waits to be read
_PAUSE_SECONDS = 0.01  # lets events gather, since a poll costs nearly the same for one as for many
_CAUGHT_UP = object()

_Inbox = asyncio.Queue[Delivery]


class SharedReader:
    """Polls a store that is known to work, on one event loop, while any of its sources is read."""

    def __init__(self, address: Address) -> None:
        self._inboxes: dict[str, _Inbox] = {}  # of the runs that are wanted
        self._address = address
        self._polling: asyncio.Task[None] | None = None

    def source(self, run_id: str) -> StoreSource:
        address = replace(self._address, run=run_id)
        if address.kind == "cluster":  # one XREAD cannot wait on several slots
            return StoreSource(address, known_to_work=True)
        return _SharedSource(address, run_id, self)

    def join(self, run_id: str) -> _Inbox:
        """The run from its start. An earlier inbox for it gets no more."""
        inbox = self._inboxes[run_id] = _Inbox()
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll_while_wanted())
        return inbox

    def leave(self, run_id: str, inbox: _Inbox) -> None:
        if self._inboxes.get(run_id) is inbox:
            del self._inboxes[run_id]

    async def _poll_while_wanted(self) -> None:
        address = self._address
        store = open_store(replace(address, run=None))
        with Worker(afterwards=store.close) as worker:
            reader, deadline = Reader(store, of_the_address=False), time.monotonic() + address.wait
            served: dict[str, _Inbox] = {}
            while self._inboxes:
                for run in served.keys() - self._inboxes.keys():
                    reader.drop(run)
                for run, _ in self._inboxes.items() - served.items():
                    reader.add(run)
                served = dict(self._inboxes)
                try:
                    news = await worker.call(reader.poll_each, _WAIT_SECONDS)
                except Exception as error:
                    reader.interrupted()
                    self._report_error(served, error, is_overdue=time.monotonic() >= deadline)
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                deadline = time.monotonic() + address.wait
                for run, pieces in news.items():
                    cursor, deliveries = reader.cursors.get(run), list[Delivery](pieces)
                    if cursor is None:
                        deliveries.append(EndOfInput())
                    elif cursor.is_up_to_date:
                        waiting = Notice(f"Waiting for a run to appear in {address.printable}")
                        deliveries += [_CAUGHT_UP] if cursor.has_appeared else [waiting, _CAUGHT_UP]
                    for delivery in deliveries:
                        served[run].put_nowait(delivery)
                await asyncio.sleep(_PAUSE_SECONDS)

    def _report_error(self, served: dict[str, _Inbox], error: Exception, *, is_overdue: bool) -> None:
        for inbox in served.values():
            if not isinstance(error, StoreError):
                inbox.put_nowait(Raised(error))
            elif is_overdue or not error.may_pass:
                inbox.put_nowait(EndOfInput(str(error)))
            else:
                inbox.put_nowait(Notice(f"{self._address.name} is away. Reconnecting"))
                inbox.put_nowait(_CAUGHT_UP)


class _SharedSource(StoreSource):
    def __init__(self, address: Address, run_id: str, reader: SharedReader) -> None:
        super().__init__(address)
        self._run_id = run_id
        self._reader = reader

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        inbox = self._reader.join(self._run_id)
        try:
            while not position.settled:
                if (delivery := await inbox.get()) is _CAUGHT_UP:
                    self.caught_up.set()
                else:
                    yield delivery
        finally:
            self._reader.leave(self._run_id, inbox)
