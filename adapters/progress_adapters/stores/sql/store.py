"""The store's interface, in the SQL that SQLite and PostgreSQL have in common. `seconds()` is the time."""

import json
import threading
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from importlib.resources import files
from typing import Any, Protocol

from progress_adapters.stores import rules
from progress_adapters.stores.address import Address
from progress_adapters.stores.base import PAGE_ENTRIES, Entry, Offset, Store
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.indexes import ALL, counters_moved, indexes_of
from progress_adapters.stores.notifications import subscribed
from progress_adapters.stores.state import State
from progress_adapters.stores.summary import Selection, for_search, searched_text
from progress_core.events import MAX_NAME

FORMAT = 2
_KEPT_REQUESTS = 1000
_COUNTED = 2000  # of an index's runs, to tell a small index from a large one
_STATE = "runs.place, record, seconds(), count, sent, heard_at"
_UNEXPIRED = "(lifetime IS NULL OR heard_at + lifetime > seconds())"

Row = Sequence[Any]


class Transaction(Protocol):
    def execute(self, sql: str, arguments: Row = (), /) -> Any: ...

    def executemany(self, sql: str, arguments: Sequence[Row], /) -> Any: ...


class SqlStore(Store):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._subscription: ExitStack | None = None
        self._has_news = threading.Event()
        self._read_to_the_end: set[str] = set()  # and not written to since

    @abstractmethod
    def _query(self, sql: str, *arguments: object) -> list[Row]:
        """A database that no writer has prepared yet has no rows."""

    @abstractmethod
    def _transaction(self, run_id: str | None = None) -> AbstractContextManager[Transaction]:
        """Makes the tables if need be, and keeps other writers off the run."""

    @abstractmethod
    def _written(self, after: Offset) -> tuple[Offset, list[str]]:
        """Like `_requests`, for the runs with new events."""

    @abstractmethod
    def _await_request(self) -> None:
        """Return when there may be a new one, and within a second."""

    def _before_commit(self, db: Transaction, run_id: str, change: rules.Change) -> None:
        """What else this database does with a change."""

    def check(self) -> None:
        self._query("SELECT 1 FROM runs LIMIT 1")

    def prepare(self) -> None:
        with self._transaction():
            pass

    def _apply(self, run_id: str, rule: rules.Rule, writer: str = "") -> tuple[State | None, rules.Change]:
        with self._transaction(run_id) as db:
            place, record, now, *rest, is_unexpired = db.execute(
                f"SELECT {_STATE}, {_UNEXPIRED} FROM (SELECT 1) AS one LEFT JOIN runs ON id = ?", (run_id,)
            ).fetchone()
            before = self._state(record, now, *rest) if record and is_unexpired else None
            change = rule(before, now)
            if change.erases or (change.after and record and not before):
                db.execute("DELETE FROM requests WHERE run = ?", (run_id,))
                db.execute("DELETE FROM runs WHERE place = ?", (place,))
            if change.after or change.erases:
                save(db, place if before else None, before, change, now)
                self._before_commit(db, run_id, change)
        if change.after and not before:
            self._sweep()
        return before, change

    def _sweep(self) -> None:
        """Each new run clears away up to two that have expired, so the store keeps pace."""
        expired = "lifetime IS NOT NULL AND heard_at + lifetime <= (SELECT seconds())"
        with suppress(StoreError):  # the new run is stored, whatever comes of this
            for (run_id,) in self._query(f"SELECT id FROM runs WHERE {expired} LIMIT 2"):
                with self._transaction(run_id) as db:
                    db.execute(f"DELETE FROM runs WHERE id = ? AND {expired}", (run_id,))

    def beat(self, run_ids: Collection[str]) -> None:
        with self._transaction() as db:
            sql = f"UPDATE runs SET heard_at = seconds() WHERE id = ? AND {_UNEXPIRED}"
            db.executemany(sql, [(run_id,) for run_id in sorted(run_ids)])

    def _state(self, record: str, now: float, count: int, sent: str, heard_at: float) -> State:
        return State.of(record, now, count, json.loads(sent), heard_at)

    def states(self, run_ids: Collection[str]) -> dict[str, State]:
        found = (
            self._state(*row[1:])
            for some in _pages(run_ids)
            for row in self._query(
                f"SELECT {_STATE} FROM runs WHERE id IN ({_each('?', some)}) AND {_UNEXPIRED}", *some
            )
        )
        return {state.summary.run_id: state for state in found}

    def read(self, offsets: Mapping[str, Offset], wait: float) -> dict[str, list[Entry]]:
        self._read_to_the_end.intersection_update(offsets if wait else ())
        if wait and self._subscription is None:
            self._subscribe()
        elif wait and self._read_to_the_end.issuperset(offsets):
            self._has_news.wait(wait)
        self._has_news.clear()
        unread = [run_id for run_id in offsets if run_id not in self._read_to_the_end]
        self._read_to_the_end.update(unread)
        entries: dict[str, list[Entry]] = {}
        for some in _pages(unread):
            for run_id, n, event, last in self._query(
                f"WITH wanted (id, n) AS (VALUES {_each('(?, CAST(? AS BIGINT))', some)})"
                " SELECT run, events.n, event, last FROM wanted CROSS JOIN runs CROSS JOIN events"
                f" WHERE runs.id = wanted.id AND {_UNEXPIRED} AND run = wanted.id"
                f" AND events.n > wanted.n AND events.n <= wanted.n + {PAGE_ENTRIES} ORDER BY events.n",
                *(value for run in some for value in (run, offsets[run] or 0)),
            ):
                entries.setdefault(run_id, []).append(Entry(n, n, event.encode(), bool(last)))
        self._read_to_the_end -= {run_id for run_id, page in entries.items() if len(page) == PAGE_ENTRIES}
        return entries

    def _subscribe(self) -> None:
        def written(run_id: str | None) -> None:
            if run_id is None:
                self._read_to_the_end.clear()
            else:
                self._read_to_the_end.discard(run_id)
            self._has_news.set()

        self._subscription = ExitStack()
        run = None if self.address.is_pattern else self.address.run
        self._subscription.enter_context(subscribed(self, type(self)._written, run, written))
        written(None)

    def arrivals(self, after: Offset) -> list[tuple[Offset, str]]:
        sql = f"SELECT place, id FROM runs WHERE place > ? ORDER BY place LIMIT {PAGE_ENTRIES}"
        return [(place, run_id) for place, run_id in self._query(sql, after or 0)]

    def _indexed(self, indexes: list[str], hint: Selection, before: str | None, page: int) -> Iterator[State]:
        names = sorted(set(indexes) - {ALL}, key=self._size if len(indexes) > 1 else None)
        conditions, arguments = [_UNEXPIRED], list[object](names)
        tables, place = "runs", "runs.place"
        if names:  # the smallest index leads
            tables, place = "indexes AS leading_index CROSS JOIN runs", "leading_index.place"
            conditions.append(f"leading_index.name = ? AND runs.place = {place}")
        conditions += ["EXISTS (SELECT 1 FROM indexes WHERE name = ? AND place = runs.place)"] * len(
            names[1:]
        )
        if hint.prefix:
            ids = "id BETWEEN ? AND ?"
            conditions.append(ids if names else f"place IN (SELECT place FROM runs WHERE {ids})")
            arguments += [hint.prefix, hint.prefix + "\U0010ffff" * MAX_NAME]
        if hint.search:
            conditions.append("instr(search, ?) > 0")
            arguments.append(for_search(hint.search))
        sql = f"SELECT {_STATE} FROM {tables} WHERE {' AND '.join(conditions)} AND {place} < ?"
        below = 2**62 if before is None else self._place(before)
        while True:
            rows = self._query(f"{sql} ORDER BY {place} DESC LIMIT {page:d}", *arguments, below)
            yield from (self._state(*row[1:]) for row in rows)
            if len(rows) < page:
                return
            below, page = rows[-1][0], min(2 * page, PAGE_ENTRIES)

    def _size(self, index: str) -> list[Row]:
        return self._query(
            f"SELECT count(*) FROM (SELECT 1 FROM indexes WHERE name = ? LIMIT {_COUNTED}) AS few", index
        )

    def _place(self, run_id: str) -> Any:
        for (place,) in self._query("SELECT place FROM runs WHERE id = ?", run_id):
            return place
        raise KeyError(run_id)

    def _private(self, run_id: str) -> str | None:
        return next((row[0] for row in self._query("SELECT private FROM pauses WHERE run = ?", run_id)), None)

    def _counter(self, number: int) -> int:
        return sum(row[0] for row in self._query("SELECT total FROM counters WHERE number = ?", number))

    def _requests(self, after: Offset) -> tuple[Offset, list[str]]:
        if after is not None:
            self._await_request()
        return self._runs_in("requests", after)

    def _runs_in(self, log: str, after: Offset) -> tuple[Offset, list[str]]:
        if after is None:
            newest = self._query(f"SELECT place FROM {log} ORDER BY place DESC LIMIT 1")
            return newest[0][0] if newest else 0, []
        rows = self._query(f"SELECT place, run FROM {log} WHERE place > ? ORDER BY place", after)
        return rows[-1][0] if rows else after, [run_id for _, run_id in rows]

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()
        self._subscription = None


def create_tables(db: Transaction, *, serial: str, name: str) -> None:
    schema = files(__package__).joinpath("schema.sql").read_text("utf-8")
    for statement in schema.format(serial=serial, name=name).split(";")[:-1]:
        db.execute(statement)


def save(db: Transaction, place: int | None, before: State | None, change: rules.Change, now: float) -> None:
    # A place is drawn before its transaction commits, so a reader could pass it. But a new run or request
    # moves counter 0 first, whose row stays locked until the commit: their places are in commit order.
    counters = [(number,) for number in counters_moved(before, change.after)]
    if counters:
        db.executemany(
            "INSERT INTO counters VALUES (?, 1)"
            " ON CONFLICT (number) DO UPDATE SET total = counters.total + 1",
            counters,
        )
    if (after := change.after) is None:
        return
    run_id, stored = after.summary.run_id, change.stored(now)
    columns = {"count": stored.count, "sent": json.dumps(stored.sent), "heard_at": stored.heard_at}
    if after is not before:
        as_if_dead = replace(after, now=float("inf")).listed
        columns |= {
            "record": after.as_json(),
            "search": searched_text(as_if_dead),
            "lifetime": after.lifetime,
        }
    if place is None:
        sql = f"INSERT INTO runs (id, {', '.join(columns)}) VALUES (?, {_each('?', columns)})"
        db.execute(sql, (run_id, *columns.values()))
        [place] = db.execute("SELECT place FROM runs WHERE id = ?", (run_id,)).fetchone()
    else:
        db.execute(
            f"UPDATE runs SET {' = ?, '.join(columns)} = ? WHERE place = ?", (*columns.values(), place)
        )

    if change.events:
        numbered = enumerate(change.events, after.count + 1)
        rows = [
            (run_id, n, int(after.is_closed and n == stored.count), event.decode()) for n, event in numbered
        ]
        db.executemany("INSERT INTO events (run, n, last, event) VALUES (?, ?, ?, ?)", rows)
    if after is not before:
        old, new = indexes_of(before) | {ALL}, indexes_of(after) | {ALL}
        db.executemany(
            "DELETE FROM indexes WHERE name = ? AND place = ?", [(name, place) for name in old - new]
        )
        db.executemany("INSERT INTO indexes VALUES (?, ?)", [(name, place) for name in new - old])
    if change.private is not None:
        db.execute("DELETE FROM pauses WHERE run = ?", (run_id,))
    if change.private:
        db.execute("INSERT INTO pauses VALUES (?, ?)", (run_id, change.private))
    if change.is_request and counters:
        db.execute("INSERT INTO requests (run) VALUES (?)", (run_id,))
        db.execute(
            f"DELETE FROM requests WHERE place <= (SELECT max(place) FROM requests) - {_KEPT_REQUESTS}"
        )


def _each(placeholder: str, values: Collection[object]) -> str:
    return ", ".join([placeholder] * len(values))


def _pages(run_ids: Collection[str]) -> Iterator[list[str]]:
    """A statement takes only so many arguments, and PostgreSQL none with a NUL."""
    listed = [run_id for run_id in run_ids if "\0" not in run_id]
    return (listed[start : start + 400] for start in range(0, len(listed), 400))
