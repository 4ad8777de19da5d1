"""A process's two connections to a SQLite file: one that writes, and one that reads meanwhile."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from progress_adapters.stores.errors import StoreError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"AgPr")
_BUSY_SECONDS = 1  # after which the caller decides whether to try again
_SCHEMA = files(__package__).joinpath("schema.sql").read_text("utf-8")
_PROBLEMS = {
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_NOTADB: "is not a database",
    sqlite3.SQLITE_CORRUPT: "is damaged",
    sqlite3.SQLITE_READONLY: "cannot be written: it or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check that it is a file, and who may use it and its folder",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk may be full or failing",
}

_lock = threading.Lock()
_databases: "weakref.WeakValueDictionary[str, Database]" = weakref.WeakValueDictionary()
_held_for_fork: list["_Line"] = []


def database_at(path: str) -> "Database":
    with _lock:
        return _databases.get(path) or _databases.setdefault(path, Database(path))


class _Line:
    """A connection that threads take turns at, opened on first use."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.connection: sqlite3.Connection | None = None
        self.inode: int | None = None

    def hang_up(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def hang_up_if_idle(self) -> None:
        if self.lock.acquire(blocking=False):
            self.hang_up()
            self.lock.release()


class Database:
    """Its connections close when its last user lets go of it. Whatever fails is raised as a `StoreError`."""

    def __init__(self, path: str) -> None:
        self.lines = self._writer, self._reader = _Line(), _Line()
        self._path = path
        for line in self.lines:
            weakref.finalize(self, line.hang_up_if_idle)

    def query(self, sql: str, *arguments: object) -> list[sqlite3.Row]:
        """A file that no writer has made yet has no rows."""
        with self._using(self._reader) as connection:
            return connection.execute(sql, arguments).fetchall() if connection else []

    def query_each(self, sql: str, arguments: Iterable[Sequence[object]]) -> list[list[sqlite3.Row]]:
        """`query` for each set of arguments, with the file locked once for them all."""
        with self._using(self._reader) as connection:
            if not connection:
                return [[] for _ in arguments]
            with connection:
                connection.execute("BEGIN")
                return [connection.execute(sql, each).fetchall() for each in arguments]

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Makes the file, if need be."""
        with self._using(self._writer) as connection:
            assert connection
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    @contextmanager
    def _using(self, line: _Line) -> Iterator[sqlite3.Connection | None]:
        if not line.lock.acquire(timeout=2 * _BUSY_SECONDS):
            raise self._locked()
        try:
            if line.connection is None or line.inode != self._inode():  # the file was removed or replaced
                line.hang_up()
                line.connection = self._connect(writing=line is self._writer)
                line.inode = self._inode()
            yield line.connection
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
                raise self._locked() from error
            raise self._error(_PROBLEMS.get(code, f"cannot be used: {error}")) from error
        except OSError as error:
            if isinstance(error, StoreError):
                raise
            raise self._error(f"cannot be opened: {error.strerror}") from error
        finally:
            line.lock.release()

    def _inode(self) -> int | None:
        try:
            return os.stat(self._path).st_ino
        except FileNotFoundError:
            return None

    def _connect(self, *, writing: bool) -> sqlite3.Connection | None:
        if self._inode() is None:
            if not os.path.isdir(os.path.dirname(self._path)):
                raise self._error("cannot be opened: its folder does not exist")
            if not writing:
                return None
            with suppress(FileExistsError):  # SQLite gives its other files the same permissions
                os.close(os.open(os.path.realpath(self._path), os.O_CREAT | os.O_EXCL, 0o600))
        # Not mode=ro, which would leave the files of the write-ahead log behind.
        uri = f"{Path(self._path).as_uri()}?mode=rw"
        connection = sqlite3.connect(
            uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            connection.row_factory = sqlite3.Row
            has_tables = self._has_tables(connection)
            if writing:
                self._prepare(connection, has_tables)
        except BaseException:
            connection.close()
            raise
        if writing or has_tables:
            return connection
        connection.close()
        return None

    def _has_tables(self, connection: sqlite3.Connection) -> bool:
        """Raises if they are not ours, before anything has been changed."""
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != _APPLICATION_ID and (application or version or tables):
            raise self._error("is another program's database. Give agent-progress a file of its own")
        if version > FORMAT:
            raise self._error(f"has format {version}, from a newer agent-progress. Upgrade to use it")
        return bool(tables)

    def _prepare(self, connection: sqlite3.Connection, has_tables: bool) -> None:
        if not has_tables:
            with suppress(PermissionError):  # an empty file may have been made for us
                os.chmod(self._path, 0o600)
        for setting in "journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON":
            connection.execute(f"PRAGMA {setting}")
        if has_tables:
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if not self._has_tables(connection):  # another process may have been quicker
                for statement in _SCHEMA.split(";"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FORMAT}")

    def _locked(self) -> StoreError:
        return self._error("is locked by another program", may_pass=True)

    def _error(self, problem: str, *, may_pass: bool = False) -> StoreError:
        return StoreError(f"The SQLite file {self._path} {problem}.", may_pass=may_pass, was_reached=may_pass)


def _before_fork() -> None:
    """A child would inherit SQLite's record of its locks without the locks, and could damage the file."""
    _lock.acquire()
    for database in list(_databases.values()):
        for line in database.lines:
            line.lock.acquire()
            _held_for_fork.append(line)
            line.hang_up()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().lock.release()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
