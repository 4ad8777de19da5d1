"""Read runs from any store: one as it stands, or one or many as they go on."""

import time
from dataclasses import replace

from progress_adapters.stores.base import PAGE_ENTRIES, Place, Store
from progress_adapters.stores.control import briefly, state_of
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
            entries = briefly(own, lambda: own.read({run_id: cursor.place}, None, 0)).entries.get(run_id, [])
            pieces += cursor.advance(entries)
            if len(entries) < PAGE_ENTRIES or cursor.count > state.count:
                break
    if not cursor.finished and cursor.count <= state.count:  # or else its worker has just written
        pieces += cursor.advance([], state, judge=True)
    return pieces


class Reader:
    """Follows the runs of a store's address. Once a second it fetches their states, to see who lives."""

    def __init__(self, store: Store) -> None:
        self.is_up_to_date = False
        self._store = store
        self._cursors: dict[str, Cursor] = {}
        self._index: Place = None
        self._check_at = 0.0
        address = store.address
        if address.run and not address.is_pattern:
            self._cursors[address.run] = Cursor(address.run, address.wait)

    @property
    def finished(self) -> bool:
        return not (self._store.address.is_pattern or self._cursors)

    @property
    def has_no_run(self) -> bool:
        return not any(cursor.has_appeared for cursor in self._cursors.values())

    def interrupted(self) -> None:
        self._check_at = 0
        for cursor in self._cursors.values():
            cursor.interrupted()

    def poll(self) -> list[Piece]:
        """Blocks for up to a second. If it raises, no cursor has moved."""
        wait = max(0, self._check_at - time.monotonic())
        checking = not wait
        states = self._store.states(self._cursors) if checking else {}
        places = {run: cursor.place for run, cursor in self._cursors.items()}
        entries, arrivals = self._store.read(places, self._index, wait)

        pieces: list[Piece] = []
        for run in list(self._cursors if checking else entries):
            page = entries.get(run, [])
            judge = checking and len(page) < PAGE_ENTRIES
            pieces += self._cursors[run].advance(page, states.get(run), judge=judge)
            if self._cursors[run].finished:
                del self._cursors[run]
        for self._index, run in arrivals:
            if self._store.address.covers(run):
                self._cursors.setdefault(run, Cursor(run, wait=None))
        if checking and max([len(arrivals), *map(len, entries.values())]) < PAGE_ENTRIES:
            self._check_at = time.monotonic() + _CHECK_SECONDS
            self.is_up_to_date = all(cursor.suspected_at is None for cursor in self._cursors.values())
        return pieces
