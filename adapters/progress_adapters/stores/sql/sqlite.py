"""A SQLite file as the store, for the processes of one machine."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from progress_adapters.stores import rules
from progress_adapters.stores.address import Address
from progress_adapters.stores.base import Offset
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.sql.sqlite_file import file_at
from progress_adapters.stores.sql.store import Row, SqlStore, Transaction
from progress_adapters.stores.state import State

_POLL_SECONDS = 0.01  # SQLite cannot tell one process of another's writes
_QUIET_POLL_SECONDS = 0.1
_QUIET_AFTER_SECONDS = 2
_REQUEST_POLL_SECONDS = 0.05
_MERGE_SECONDS = 0.02  # how long a worker waits for readers to get out of the way
_SCRUB_SECONDS = 1
_UNSCRUBBED = -1  # this counter exists from a deletion until the file has been rewritten


class SqliteStore(SqlStore):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._file = file_at(address.location)
        self._locked_out: set[str] = set()
        self._news_at = time.monotonic()

    def copy_to(self, path: str) -> None:
        """Make the store at `path` a copy of this one. Both may be in use. A new file is private."""
        if (target := file_at(os.path.abspath(path))).path == self._file.path:
            raise self._file.error("cannot be copied onto itself")
        self._file.copy_to(target)

    def _query(self, sql: str, *arguments: object) -> list[Row]:
        return self._file.query(sql, *arguments)

    @contextmanager
    def _transaction(self, run_id: str | None = None) -> Iterator[Transaction]:
        with self._file.writing() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _apply(self, run_id: str, rule: rules.Rule, writer: str = "") -> tuple[State | None, rules.Change]:
        with self._showing_life([run_id] if writer else []):
            before, change = super()._apply(run_id, rule, writer)
        if (after := change.after) and (not before or after.is_closed or change.is_request):
            self._merge_log()
        if change.erases:
            self._sign_of_life(run_id).unlink(missing_ok=True)
        return before, change

    def beat(self, run_ids: Collection[str]) -> None:
        with self._showing_life(run_ids):
            super().beat(run_ids)
        self._merge_log()

    def _merge_log(self) -> None:
        """A process that is killed leaves the log behind, and a copy of the file would lack what is in it."""
        with suppress(StoreError):
            self._file.merge_log(_MERGE_SECONDS)

    def _before_commit(self, db: Transaction, run_id: str, change: rules.Change) -> None:
        if change.erases:
            db.execute("REPLACE INTO counters VALUES (?, 1)", (_UNSCRUBBED,))

    def _scrub(self) -> None:
        """`secure_delete` misses the copies that a row leaves when it moves between pages."""
        with self._file.writing() as db:
            if db.execute("SELECT 1 FROM counters WHERE number = ?", (_UNSCRUBBED,)).fetchall():
                db.execute("VACUUM")
                db.execute("DELETE FROM counters WHERE number = ?", (_UNSCRUBBED,))
        if not self._file.merge_log(_SCRUB_SECONDS):
            raise self._file.error(
                "is being read by another program, so its log cannot be wiped", may_pass=True
            )

    @contextmanager
    def _showing_life(self, run_ids: Iterable[str]) -> Iterator[None]:
        """A worker that is locked out of the database touches a file beside it, where readers look."""
        try:
            yield
        except StoreError as error:
            for run_id in run_ids if error.may_pass else ():
                self._locked_out.add(run_id)
                with suppress(OSError):
                    self._sign_of_life(run_id).touch(0o600)
            raise
        for run_id in self._locked_out.intersection(run_ids):
            self._locked_out.discard(run_id)
            self._sign_of_life(run_id).unlink(missing_ok=True)

    def _sign_of_life(self, run_id: str) -> Path:
        return Path(f"{self._file.path}-alive-{sha256(run_id.encode()).hexdigest()[:16]}")

    def _state(self, record: str, now: float, count: int, sent: str, heard_at: float) -> State:
        state = super()._state(record, now, count, sent, heard_at)
        if state.is_silent and not state.is_closed:
            with suppress(OSError):
                touched_at = self._sign_of_life(state.summary.run_id).stat().st_mtime
                return replace(state, heard_at=max(heard_at, touched_at))
        return state

    def _written(self, after: Offset) -> tuple[Offset, list[str]]:
        is_quiet = time.monotonic() - self._news_at > _QUIET_AFTER_SECONDS
        time.sleep(0 if after is None else _QUIET_POLL_SECONDS if is_quiet else _POLL_SECONDS)
        offset, runs = self._runs_in("events", after)
        if runs:
            self._news_at = time.monotonic()
        return offset, runs

    def _await_request(self) -> None:
        time.sleep(_REQUEST_POLL_SECONDS)
