"""The store's interface, in SQL."""

import json
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from sqlite3 import Connection, Row
from typing import Any

from progress_adapters.stores.address import Address
from progress_adapters.stores.base import (
    PAGE_ENTRIES,
    Answer,
    Asked,
    Batch,
    Entry,
    News,
    Place,
    Receipt,
    State,
    Store,
)
from progress_adapters.stores.bell import subscribed
from progress_adapters.stores.sqlite.appending import append
from progress_adapters.stores.sqlite.database import database_at
from progress_adapters.stores.summary import RunSummary
from progress_core import RunStatus
from progress_core.view import Usage

_EVENT_POLL_SECONDS = 0.02  # SQLite cannot tell one process of another's writes
_REQUEST_POLL_SECONDS = 0.05
_KEPT_REQUESTS = 1000
_REMOVED_AT_ONCE = 100  # workers wait for the transaction

# In these, ?1 is the time.
_UNEXPIRED = "coalesce(expires_at > ?1, 1)"
_LIVE = "(status = 'running' AND ended IS NULL AND ?1 - heard_at < silence)"


class SqliteStore(Store):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._database = database_at(address.location)
        self._subscription: ExitStack | None = None
        self._rung = threading.Event()
        self._read_to_the_end: set[str] = set()  # and not rung for since

    def check(self) -> None:
        self._database.query("SELECT 1 FROM runs LIMIT 1")

    def prepare(self) -> None:
        with self._database.transaction():  # makes the file
            pass

    def append(self, batch: Batch) -> Receipt:
        with self._database.transaction() as db:
            return append(db, batch, self.address)

    def states(self, run_ids: Collection[str]) -> dict[str, State]:
        now = time.time()
        sql = (
            "SELECT runs.*, stage, questions.id AS question_id, schema, answer_id, answer"
            f" FROM runs LEFT JOIN questions ON run = runs.id WHERE runs.id = ?2 AND {_UNEXPIRED}"
        )
        found = self._database.query_each(sql, [(now, run_id) for run_id in run_ids])
        return {rows[0]["id"]: _state(rows[0], now, rows) for rows in found if rows}

    def read(self, places: Mapping[str, Place], index: Place, wait: float) -> News:
        self._read_to_the_end.intersection_update(places if wait else ())
        if wait and self._subscription is None:
            self._subscribe()
        elif wait and self._read_to_the_end.issuperset(places):
            self._rung.wait(wait)
        self._rung.clear()
        unread = [run_id for run_id in places if run_id not in self._read_to_the_end]
        self._read_to_the_end.update(unread)
        entries = self._entries({run_id: places[run_id] for run_id in unread})
        self._read_to_the_end -= {run_id for run_id in unread if len(entries[run_id]) == PAGE_ENTRIES}
        sql = "SELECT place, id FROM runs WHERE place > ? ORDER BY place LIMIT ?"
        arrivals = self._database.query(sql, index or 0, PAGE_ENTRIES) if self._wants_arrivals(index) else []
        return News(entries, [(place, run_id) for place, run_id in arrivals])

    def _subscribe(self) -> None:
        def ring(run_id: str | None) -> None:
            if run_id is None:
                self._read_to_the_end.clear()
            else:
                self._read_to_the_end.discard(run_id)
            self._rung.set()

        self._subscription = ExitStack()
        run = None if self.address.is_pattern else self.address.run
        self._subscription.enter_context(subscribed(self, SqliteStore._written, run, ring))
        ring(None)

    def _entries(self, places: Mapping[str, Place]) -> dict[str, list[Entry]]:
        now = time.time()
        pages = self._database.query_each(
            "SELECT n, CAST(event AS BLOB), last FROM runs JOIN events ON run = id"
            f" WHERE id = ?2 AND {_UNEXPIRED} AND n > ?3 ORDER BY n LIMIT ?4",
            [(now, run_id, after or 0, PAGE_ENTRIES) for run_id, after in places.items()],
        )
        return {
            run_id: [Entry(n, n, event, bool(last)) for n, event, last in rows]
            for run_id, rows in zip(places, pages, strict=True)
        }

    def summaries(
        self, status: RunStatus | None = None, limit: int = 50, *, among: int | None = None
    ) -> list[RunSummary]:
        now = time.time()
        condition, arguments = self._selection(status)
        if among is not None:
            condition += f" AND place > (SELECT max(place) FROM runs) - {among:d}"
        sql = f"SELECT * FROM runs WHERE {condition} ORDER BY place DESC LIMIT ?4"
        rows = self._database.query(sql, now, *arguments, min(limit, 2**62))
        return [_state(row, now, []).listed for row in rows]

    def remove(self, older_than: float, status: RunStatus | None = None) -> int:
        now, removed = time.time(), 0
        condition, arguments = self._selection(status)
        old = f"SELECT place FROM runs WHERE {condition} AND NOT {_LIVE} AND ?1 - heard_at >= ?4"
        places = [place for (place,) in self._database.query(old, now, *arguments, older_than)]
        for start in range(0, len(places), _REMOVED_AT_ONCE):
            some = json.dumps(places[start : start + _REMOVED_AT_ONCE])
            with self._database.transaction() as db:
                sql = f"DELETE FROM runs WHERE place IN (SELECT value FROM json_each(?2)) AND NOT {_LIVE}"
                removed += db.execute(sql, (now, some)).rowcount
            time.sleep(0.005)  # SQLite's lock has no queue, so leave a gap for the workers
        return removed

    def _selection(self, status: RunStatus | None) -> tuple[str, tuple[Any, ...]]:
        """A condition for the covered runs with that status, and its arguments ?2 and ?3."""
        covered = "substr(id, 1, length(?2)) = ?2" if self.address.is_pattern else "id = ?2"
        with_status = {
            None: "1",
            "running": _LIVE,
            "incomplete": f"status IN (?3, 'running') AND NOT {_LIVE}",
        }.get(status, "status = ?3")
        return f"{_UNEXPIRED} AND {covered} AND {with_status}", (self.address.prefix, status)

    def put_stop(self, run_id: str) -> None:
        with self._database.transaction() as db:
            db.execute("UPDATE runs SET stop = 1 WHERE id = ?", (run_id,))
            _log_request(db, run_id)

    def put_answer(self, run_id: str, stage: str, answer: Answer) -> bool:
        with self._database.transaction() as db:
            if is_stored := db.execute(
                "UPDATE questions SET answer_id = ?4, answer = ?5"
                " WHERE run = ?1 AND stage = ?2 AND id = ?3 AND coalesce(answer_id, ?4) = ?4",
                (run_id, stage, *answer),
            ).rowcount:
                _log_request(db, run_id)
            return bool(is_stored)

    def requests(self, after: Place) -> tuple[Place, list[str]]:
        return self._runs_in("requests", after, _REQUEST_POLL_SECONDS)

    def _written(self, after: Place) -> tuple[Place, list[str]]:
        return self._runs_in("events", after, _EVENT_POLL_SECONDS)

    def _runs_in(self, log: str, after: Place, pause: float) -> tuple[Place, list[str]]:
        if after is None:
            newest = self._database.query(f"SELECT place FROM {log} ORDER BY place DESC LIMIT 1")
            return newest[0][0] if newest else 0, []
        time.sleep(pause)
        rows = self._database.query(f"SELECT place, run FROM {log} WHERE place > ? ORDER BY place", after)
        return rows[-1][0] if rows else after, [run_id for _, run_id in rows]

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()
        self._subscription = None


def _log_request(db: Connection, run_id: str) -> None:
    db.execute("INSERT INTO requests (run) VALUES (?)", (run_id,))
    db.execute("DELETE FROM requests WHERE place <= last_insert_rowid() - ?", (_KEPT_REQUESTS,))


def _state(run: Row, now: float, questions: list[Row]) -> State:
    usage = Usage.model_validate_json(run["usage"]) if run["usage"] else None
    return State(
        RunSummary(run["id"], run["status"], run["started_at"], run["ended_at"], usage),
        count=run["count"],
        is_closed=run["ended"] is not None,
        heard_at=run["heard_at"],
        silence=run["silence"],
        now=now,
        stop_requested=bool(run["stop"]),
        questions={
            row["stage"]: Asked(row["question_id"], row["schema"]) for row in questions if row["stage"]
        },
        answers={
            row["stage"]: Answer(row["question_id"], row["answer_id"], row["answer"])
            for row in questions
            if row["answer_id"]
        },
    )
