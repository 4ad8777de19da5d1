"""Read runs from any store: one as it stands, or one or many as they go on."""

import json
import time
from collections import defaultdict
from dataclasses import replace

from progress_adapters.stores.base import PAGE_ENTRIES, Entry, Offset, Store
from progress_adapters.stores.control import state_of, with_short_retries
from progress_adapters.stores.cursor import Cursor, Piece
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.state import State
from progress_core import EndOfInput
from progress_core.json_values import dump
from progress_core.view import PREVIEW

CAUGHT_UP = object()  # all that the store holds has been read, and no worker is under suspicion
_CHECK_SECONDS = 1
_ARRIVAL_SECONDS = 0.2


def stored_so_far(store: Store, run_id: str) -> list[Piece]:
    """What a tracker needs for the run's present view: `feed` it the bytes, and `push` the events.

    Blocks. Raises `KeyError` for an unknown run, and `StoreError`.
    """
    state = state_of(store, run_id)
    cursor = Cursor(run_id, wait=None, grace=0)
    pieces: list[Piece] = []
    with type(store)(replace(store.address, run=run_id)) as own:
        while not cursor.finished:
            page = with_short_retries(own, lambda: own.read({run_id: cursor.offset}, 0))
            entries = _with_previews(page.get(run_id, []), state)
            pieces += cursor.advance(entries)
            if len(entries) < PAGE_ENTRIES or cursor.count > state.count:
                break
    if not cursor.finished and cursor.count <= state.count:  # or else its worker has just written
        pieces += cursor.advance([], state, judge=True)
    return pieces


class Reader:
    """Follows the runs that are added to it. Once a second it fetches their states, to see who lives."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cursors: dict[str, Cursor] = {}  # of the runs that have not finished
        self._added: set[str] = set()  # and not yet read to their end
        self._pattern: str | None = None
        self._index: Offset = None
        self._check_at = 0.0

    def add(self, wanted: str) -> None:
        """Read a run from its start. Or, as a reader's only task, all that a prefix and `*` stand for."""
        if wanted.endswith("*"):
            self._pattern = wanted
        else:
            self._cursors[wanted] = Cursor(wanted, self._store.address.wait)
            self._added.add(wanted)

    def drop(self, run_id: str) -> None:
        self._cursors.pop(run_id, None)
        self._added.discard(run_id)

    @property
    def follows_a_run(self) -> bool:
        return bool(self._cursors)

    def has_no_run(self, wanted: str) -> bool:
        cursors = self._cursors.values() if self._pattern else [self._cursors[wanted]]
        return not any(cursor.has_appeared for cursor in cursors)

    def poll(self, longest_wait: float) -> dict[str, list[object]]:
        """The news of what was added: pieces, `CAUGHT_UP`, and last of all an `EndOfInput`.

        If it raises, no cursor has moved.
        """
        until_check = self._check_at - time.monotonic()
        checked = set(self._cursors if until_check <= 0 else self._added)
        wait = (
            0 if checked else max(0, min(until_check, longest_wait, _ARRIVAL_SECONDS if self._pattern else 1))
        )
        try:
            states = self._store.states(checked) if checked else {}
            arrivals = self._store.arrivals(self._index) if self._pattern else []
            offsets = {run: cursor.offset for run, cursor in self._cursors.items()}
            entries = self._store.read(offsets, 0 if arrivals else wait)
            if asking := [run for run, page in entries.items() if any(map(_asks, page))]:
                for run, state in self._store.states(asking).items():
                    entries[run] = _with_previews(entries[run], state)
        except StoreError:
            self._check_at = 0
            for cursor in self._cursors.values():
                cursor.interrupted()
            raise

        news: dict[str, list[object]] = defaultdict(list)
        for run in [run for run in self._cursors if run in checked or entries.get(run)]:
            page, cursor = entries.get(run, []), self._cursors[run]
            if judge := run in checked and len(page) < PAGE_ENTRIES:
                self._added.discard(run)
            news[self._pattern or run] += cursor.advance(page, states.get(run), judge=judge)
            if cursor.finished:
                self.drop(run)
            if not self._pattern and (cursor.finished or (judge and cursor.suspected_at is None)):
                news[run].append(EndOfInput() if cursor.finished else CAUGHT_UP)
        for self._index, run in arrivals:
            if self._store.address.covers(run):
                self._cursors.setdefault(run, Cursor(run, wait=None))
        if until_check <= 0 and max([len(arrivals), *map(len, entries.values())]) < PAGE_ENTRIES:
            self._check_at = time.monotonic() + _CHECK_SECONDS
            if self._pattern and not arrivals:
                news[self._pattern].append(CAUGHT_UP)
        return news


def _asks(entry: Entry) -> bool:
    return entry.event.startswith(b'{"event":"progress"') and b'"question":' in entry.event


def _with_previews(entries: list[Entry], state: State) -> list[Entry]:
    """The log never has a question's preview, so the state's is put in while the question is open."""

    def whole(entry: Entry) -> Entry:
        envelope = json.loads(entry.event)
        asked, question = state.questions.get(envelope["data"]["stage"]), envelope["data"].get("question")
        if not (asked and question and PREVIEW in (schema := json.loads(asked.schema))):
            return entry
        question["schema"] = schema
        return entry._replace(event=dump(envelope).encode())

    return [whole(entry) if state.questions and _asks(entry) else entry for entry in entries]
