"""Read runs from any store: one as it stands, or one or many as they go on."""

import time
from dataclasses import replace

from progress_adapters.stores.base import NO_INDEX, PAGE_ENTRIES, Place, Store
from progress_adapters.stores.control import state_of, with_short_retries
from progress_adapters.stores.cursor import Cursor, Piece

_CHECK_SECONDS = 1


def stored_so_far(store: Store, run_id: str) -> list[Piece]:
    """What a tracker needs for the run's present view: `feed` it the bytes, and `push` the events.

    Blocks. Raises `KeyError` for an unknown run, and `StoreError`.
    """
    state = state_of(store, run_id)
    cursor = Cursor(run_id, wait=None, grace=0)
    pieces: list[Piece] = []
    with type(store)(replace(store.address, run=run_id)) as own:
        while not cursor.finished:
            entries = with_short_retries(own, lambda: own.read({run_id: cursor.place}, None, 0)).entries.get(
                run_id, []
            )
            pieces += cursor.advance(entries)
            if len(entries) < PAGE_ENTRIES or cursor.count > state.count:
                break
    if not cursor.finished and cursor.count <= state.count:  # or else its worker has just written
        pieces += cursor.advance([], state, judge=True)
    return pieces


class Reader:
    """Follows the runs of a store's address, or else those that are added to it.

    Once a second it fetches their states, to see who lives.
    """

    def __init__(self, store: Store, *, of_the_address: bool = True) -> None:
        self.is_up_to_date = False
        self.cursors: dict[str, Cursor] = {}  # of the runs that have not finished
        self._store = store
        self._added: set[str] = set()  # and not yet read to their end
        self._check_at = 0.0
        address = store.address
        self._index: Place = None if of_the_address and address.is_pattern else NO_INDEX
        if of_the_address and address.run and not address.is_pattern:
            self.add(address.run)

    @property
    def finished(self) -> bool:
        return self._index is NO_INDEX and not self.cursors

    @property
    def has_no_run(self) -> bool:
        return not any(cursor.has_appeared for cursor in self.cursors.values())

    def add(self, run_id: str) -> None:
        """Read a run from its start."""
        self.cursors[run_id] = Cursor(run_id, self._store.address.wait)
        self._added.add(run_id)

    def drop(self, run_id: str) -> None:
        self.cursors.pop(run_id, None)
        self._added.discard(run_id)

    def interrupted(self) -> None:
        self._check_at = 0
        for cursor in self.cursors.values():
            cursor.interrupted()

    def poll(self) -> list[Piece]:
        """Blocks for up to a second. If it raises, no cursor has moved."""
        return [piece for pieces in self.poll_each(_CHECK_SECONDS).values() for piece in pieces]

    def poll_each(self, longest_wait: float) -> dict[str, list[Piece]]:
        """The same by run, for each that had news or was checked."""
        until_check = self._check_at - time.monotonic()
        checked = set(self.cursors if until_check <= 0 else self._added)
        wait = 0 if checked else max(0, min(until_check, longest_wait))
        states = self._store.states(checked) if checked else {}
        places = {run: cursor.place for run, cursor in self.cursors.items()}
        entries, arrivals = self._store.read(places, self._index, wait)

        news = {}
        for run in [run for run in self.cursors if run in checked or entries.get(run)]:
            page = entries.get(run, [])
            if judge := run in checked and len(page) < PAGE_ENTRIES:
                self._added.discard(run)
            news[run] = self.cursors[run].advance(page, states.get(run), judge=judge)
            if self.cursors[run].finished:
                self.drop(run)
        for self._index, run in arrivals:
            if self._store.address.covers(run):
                self.cursors.setdefault(run, Cursor(run, wait=None))
        if until_check <= 0 and max([len(arrivals), *map(len, entries.values())]) < PAGE_ENTRIES:
            self._check_at = time.monotonic() + _CHECK_SECONDS
            self.is_up_to_date = all(cursor.suspected_at is None for cursor in self.cursors.values())
        return news
