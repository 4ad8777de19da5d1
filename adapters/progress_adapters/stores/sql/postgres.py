"""PostgreSQL as the store. No statement depends on its session, so a pooler may stand in between."""

import os
import re
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any
from zlib import crc32

from progress_adapters.credentials import secrets_in
from progress_adapters.extras import needing
from progress_adapters.stores import rules
from progress_adapters.stores.address import POSTGRES_FORM, Address
from progress_adapters.stores.base import Offset
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.sql.store import FORMAT, Row, SqlStore, Transaction, create_tables

with needing("postgres", "A postgresql:// URL"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

TIMEOUT_SECONDS = 5  # for a connection, for a lock, and for a client that freezes while it holds one
_CONNECTIONS = 4  # of a process, besides those that listen
_POLL_SECONDS = 0.03  # where there is no LISTEN
_REQUEST_POLL_SECONDS = 0.2
_LOCK_SPACE = int.from_bytes(b"AgPr")
_EVENTS, _REQUESTS = "agent_progress_events", "agent_progress_requests"  # channels
_REFUSED = re.compile(
    "authentication failed|no password|does not exist|pg_hba|certificate|no such (user|database)"
    "|SSL was required|invalid "
)

_pools: "weakref.WeakValueDictionary[tuple[int, str], _Pool]" = weakref.WeakValueDictionary()


@lru_cache(256)
def _translated(sql: str) -> str:
    """The tables get a prefix, since the database is usually an app's own."""
    sql = re.sub(r"\b(runs|events|pauses|indexes|counters|requests)(?=\b|_by_)", r"agent_progress_\1", sql)
    sql = sql.replace("seconds()", "date_part('epoch', statement_timestamp())")
    return sql.replace("instr(", "strpos(").replace("?", "%s")


class _Connection(psycopg.Connection[Row]):
    patience = patience_for_events = 2.0 * TIMEOUT_SECONDS

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """libpq would wait for ever on a server that has frozen."""
        return super().wait(gen, *arguments, **{"timeout": self.patience} | options)


class _Cursor:
    def __init__(self, connection: _Connection) -> None:
        self._connection = connection
        self._cursor = connection.cursor()

    def _prepared(self, sql: str) -> str:
        connection = self._connection  # events may be of any size
        connection.patience = connection.patience_for_events if " events" in sql else 2.0 * TIMEOUT_SECONDS
        return _translated(sql)

    def execute(self, sql: str, arguments: Row = (), /) -> Any:
        return self._cursor.execute(self._prepared(sql), arguments)

    def executemany(self, sql: str, arguments: Sequence[Row], /) -> None:
        if len(arguments) == 1:
            self.execute(sql, *arguments)
        elif arguments:
            self._cursor.executemany(self._prepared(sql), arguments)


class _Pool:
    """Its connections close when its last user lets go of it."""

    def __init__(self) -> None:
        self.idle: list[_Connection] = []
        self.free = threading.Semaphore(_CONNECTIONS)
        self.has_tables = False
        self.empty = partial(_close_all, self.idle, os.getpid())
        weakref.finalize(self, self.empty)


def _close_all(connections: list[_Connection], pid: int) -> None:
    with suppress(IndexError):
        while pid == os.getpid():  # a forked child must not hang up on its parent's behalf
            connections.pop().close()


class PostgresStore(SqlStore):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        try:
            self._options = {"connect_timeout": TIMEOUT_SECONDS} | conninfo_to_dict(address.location)
        except psycopg.Error:
            raise ValueError(POSTGRES_FORM) from None  # its own text may hold a password
        self._pool: _Pool | None = None
        self._listener: _Connection | None = None
        self._is_behind_a_pooler = False

    def _query(self, sql: str, *arguments: object) -> list[Row]:
        with self._connection() as (pool, connection):
            pool.has_tables = pool.has_tables or self._has_tables(_Cursor(connection))
            return _Cursor(connection).execute(sql, arguments).fetchall() if pool.has_tables else []

    @contextmanager
    def _transaction(self, run_id: str | None = None) -> Iterator[Transaction]:
        with self._connection() as (pool, connection):
            db = _Cursor(connection)
            if not pool.has_tables:
                with _locked(db, 0):
                    if not self._has_tables(db):
                        create_tables(
                            db,
                            serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                            name='TEXT COLLATE "C"',
                        )
                        db.execute(f"COMMENT ON TABLE runs IS 'format {FORMAT}'")
                pool.has_tables = True
            with _locked(db, None if run_id is None else crc32(run_id.encode()) >> 1):
                yield db

    def _has_tables(self, db: _Cursor) -> bool:
        found = db.execute(
            "SELECT obj_description(oid, 'pg_class') FROM pg_class"
            " WHERE relname = 'runs' AND relnamespace::regnamespace::text = ANY "
            "(SELECT quote_ident(unnest(current_schemas(false))))"
        ).fetchone()
        if found and found[0] != f"format {FORMAT}":
            raise StoreError(
                f"{self.address.name} has tables of a newer agent-progress. Upgrade to use them."
            )
        return bool(found)

    def _before_commit(self, db: Transaction, run_id: str, change: rules.Change) -> None:
        for channel, is_due in (_EVENTS, change.events or change.erases), (_REQUESTS, change.is_request):
            if is_due:
                db.execute("SELECT pg_notify(?, ?)", (channel, run_id))

    def _written(self, after: Offset) -> tuple[Offset, list[str]]:
        runs = self._notified(_EVENTS, _POLL_SECONDS)
        return (None, []) if runs is None else (True, runs)

    def _await_request(self) -> None:
        self._notified(_REQUESTS, _REQUEST_POLL_SECONDS)

    def _notified(self, channel: str, pause: float) -> list[str] | None:
        """What the channel says within a second. None, after a pause, if anything may have been missed."""
        with self._reporting():
            if self._listener and not self._listener.closed:
                return [notice.payload for notice in self._listener.notifies(timeout=1, stop_after=1)]
            if self._is_behind_a_pooler:
                time.sleep(pause)
                return None
            self._listener = self._connect()
            # A pooler makes up the process id that it tells a client. LISTEN would stay on a shared session.
            [(pid,)] = self._listener.execute("SELECT pg_backend_pid()")
            if pid == self._listener.info.backend_pid:
                self._listener.execute(f"LISTEN {channel}")
                return []
            self._is_behind_a_pooler = True
            self._listener.close()
            return None

    @contextmanager
    def _connection(self) -> Iterator[tuple[_Pool, _Connection]]:
        key = os.getpid(), self.address.location
        pool = self._pool = _pools.get(key) or _pools.setdefault(key, _Pool())
        if not pool.free.acquire(timeout=TIMEOUT_SECONDS):
            raise StoreError(f"{self.address.name} is slow to reply.", may_pass=True)
        try:
            with self._reporting():
                try:
                    connection = pool.idle.pop()
                except IndexError:
                    connection = self._connect()
                try:
                    yield pool, connection
                except BaseException:  # closing rolls back, and the others may be as dead as this one
                    connection.close()
                    pool.has_tables = False
                    pool.empty()
                    raise
                pool.idle.append(connection)
        finally:
            pool.free.release()

    def _connect(self) -> _Connection:
        options: dict[str, Any] = self._options | {"client_encoding": "UTF8"}
        connection = _Connection.connect(autocommit=True, prepare_threshold=None, **options)
        connection.patience_for_events = max(connection.patience, self.address.wait / 2)
        return connection

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        name = self.address.name
        try:
            yield
        except psycopg.errors._WaitTimeout:
            raise StoreError(f"{name} does not reply.", may_pass=True) from None
        except psycopg.Error as error:
            said = secrets_in(self.address.location).masked(str(error).partition("\n")[0].rstrip("."))
            if error.sqlstate in ("25006", "25P03") or (error.sqlstate or "")[:2] in ("40", "55", "57"):
                raise StoreError(f"{name} is not ready: {said}.", may_pass=True, was_reached=True) from None
            if (
                isinstance(error, psycopg.OperationalError)
                and (error.sqlstate or "08")[:2] == "08"
                and not _REFUSED.search(said)
            ):
                raise StoreError(f"{name} cannot be reached: {said}.", may_pass=True) from None
            raise StoreError(f"{name} refused: {said}.") from None

    def close(self) -> None:
        super().close()
        if self._listener:
            self._listener.close()
        self._pool = self._listener = None


@contextmanager
def _locked(db: _Cursor, number: int | None) -> Iterator[None]:
    """A transaction that holds a lock of that number. An advisory lock covers a row yet to be made."""
    lock = "" if number is None else f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, {number})"
    db.execute(
        f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{TIMEOUT_SECONDS}s';"
        f" SET LOCAL idle_in_transaction_session_timeout = '{TIMEOUT_SECONDS}s'; {lock}"
    )
    yield
    db.execute("COMMIT")
