"""A process's connections to a SQLite file: one that writes, and one that reads meanwhile."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.sql.sqlite_migration import bring_up_to_date
from progress_adapters.stores.sql.store import FORMAT, Row

_APPLICATION_ID = int.from_bytes(b"AgPr")
_BUSY_SECONDS = 1  # after which the caller decides whether to try again
_BESIDE = ("-wal", "-shm", "-lock")
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_PROBLEMS = {
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_NOTADB: "is not a database",
    sqlite3.SQLITE_CORRUPT: "is damaged",
    sqlite3.SQLITE_READONLY: "cannot be written: it or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check that it is a file, and who may use it and its folder",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk may be full or failing",
}

_lock = threading.Lock()
_files: "weakref.WeakValueDictionary[str, SqliteFile]" = weakref.WeakValueDictionary()
_connections: list["_Connection"] = []  # until they are closed, which may be after their file has gone
_held_for_fork: list["_Connection"] = []


def file_at(path: str) -> "SqliteFile":
    with _lock:
        return _files.get(path) or _files.setdefault(path, SqliteFile(path))


class _Connection:
    """One that threads take turns at, opened on first use."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.db: sqlite3.Connection | None = None
        self.turnstile: sqlite3.Connection | None = None
        self.is_snapshot = False
        self.stamp: object = None  # of the file that it was opened on

    def close(self) -> None:
        for connection in filter(None, (self.db, self.turnstile)):
            connection.close()
        self.db = self.turnstile = None

    def close_if_idle(self) -> None:
        if self.lock.acquire(blocking=False):
            self.close()
            _connections.remove(self)
            self.lock.release()


class SqliteFile:
    """Its connections close when its last user lets go of it. Whatever fails is raised as a `StoreError`."""

    def __init__(self, path: str) -> None:
        self._writer, self._reader = _Connection(), _Connection()
        self.path = os.path.realpath(path)  # SQLite puts its other files beside the real one
        self._name = path
        for connection in self._reader, self._writer:  # in the order in which a migration locks them
            _connections.append(connection)
            weakref.finalize(self, connection.close_if_idle)

    def query(self, sql: str, *arguments: object) -> list[Row]:
        with self._using(self._reader) as reader:
            if reader.db is None:
                self._open_to_read(reader)
            return reader.db.execute(sql, arguments).fetchall() if reader.db else []

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """The only connection that writes or checkpoints meanwhile. Makes the file, if need be.

        Before 3.51.3, SQLite can lose commits if one connection starts its log afresh while another
        checkpoints. So all of ours first pass a turnstile: an empty database, used only for its lock.
        """
        with self._using(self._writer) as writer:
            if is_new := writer.db is None:
                self._open_to_write(writer)
            assert writer.db
            assert writer.turnstile
            try:
                writer.turnstile.execute("BEGIN IMMEDIATE")
                if is_new:
                    self._prepare(writer.db)
                is_new = False
                yield writer.db
            finally:
                writer.turnstile.rollback()
                if is_new:
                    writer.close()

    def merge_log(self, seconds: float) -> bool:
        """Move the write-ahead log into the file and empty it, unless a reader is in the way for so long."""
        with self.writing() as db:
            db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
            try:
                return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                db.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def copy_to(self, target: "SqliteFile") -> None:
        """Replace all that the target holds, as one transaction."""
        self.query("SELECT 1")
        with self._using(self._reader) as reader, target.writing() as db:
            if reader.db is None:
                raise self.error("does not exist")
            reader.db.backup(db)
        target.merge_log(_BUSY_SECONDS)

    @contextmanager
    def _using(self, connection: _Connection) -> Iterator[_Connection]:
        if not connection.lock.acquire(timeout=2 * _BUSY_SECONDS):
            raise self.error("is locked by another program", may_pass=True)
        try:
            if connection.stamp != self._stamp(connection):  # the file was removed or replaced
                connection.close()
            yield connection
        except sqlite3.Error as error:
            if _code(error) in _LOCKED:
                raise self.error("is locked by another program", may_pass=True) from error
            connection.close()  # a new one may fare better, once the cause is gone
            raise self.error(_PROBLEMS.get(_code(error), f"cannot be used: {error}")) from error
        except StoreError:
            raise
        except OSError as error:
            raise self.error(f"cannot be opened: {error.strerror}") from error
        finally:
            connection.lock.release()

    def _stamp(self, connection: _Connection) -> object:
        with suppress(FileNotFoundError):
            found = os.stat(self.path)
            return (
                (found.st_ino, found.st_ctime_ns, self._has_log()) if connection.is_snapshot else found.st_ino
            )
        return None

    def _has_log(self) -> bool:
        with suppress(FileNotFoundError):
            return os.path.getsize(self.path + "-wal") > 0
        return False

    def _exists(self) -> bool:
        if not os.path.isdir(os.path.dirname(self.path)):
            raise self.error("cannot be opened: its folder does not exist")
        return os.path.exists(self.path)

    def _open_to_read(self, reader: _Connection) -> None:
        """Reading makes files beside the database. Where it cannot or should not, a snapshot is read."""
        if not self._exists():
            return
        if os.access(self.path, os.W_OK) or self._has_log():
            try:
                self._restore_permissions()
                self._open(reader, is_snapshot=False)
                return
            except sqlite3.Error as error:
                if _code(error) not in _UNWRITABLE or self._has_log():
                    raise
        self._open(reader, is_snapshot=True)

    def _open(self, reader: _Connection, *, is_snapshot: bool) -> None:
        reader.is_snapshot = is_snapshot
        reader.stamp = self._stamp(reader)
        # Not mode=ro, which would leave the files of the write-ahead log behind.
        reader.db = _connect(self.path, "immutable=1" if is_snapshot else "mode=rw")
        try:
            version = self._format(reader.db)
            if version == 0:
                reader.close()
            elif version < FORMAT and (is_snapshot or not os.access(self.path, os.W_OK)):
                with closing(reader.db) as old:
                    reader.db = _connect(None)
                    old.backup(reader.db)
                self._prepare(reader.db)
            elif version < FORMAT:
                with self.writing():
                    pass
        except BaseException:
            reader.close()
            raise

    def _open_to_write(self, writer: _Connection) -> None:
        if not self._exists():
            _create(self.path)
        if not os.access(self.path, os.W_OK):  # SQLite would go on to make its other files read-only too
            raise self.error(_PROBLEMS[sqlite3.SQLITE_READONLY])
        self._restore_permissions()
        writer.stamp, writer.db = self._stamp(writer), _connect(self.path)
        try:
            if self._format(writer.db) == 0:
                with suppress(PermissionError):  # an empty file may have been made for us
                    os.chmod(self.path, 0o600)
            _create(self.path + "-lock", like=os.stat(self.path))
            writer.turnstile = _connect(self.path + "-lock")
            writer.turnstile.execute("PRAGMA journal_mode = MEMORY")
        except BaseException:
            writer.close()
            raise

    def _restore_permissions(self) -> None:
        """The files beside it keep the mode that it had when they were made, which may be read-only."""
        for other in (self.path + suffix for suffix in _BESIDE):
            with suppress(OSError):
                if (mode := os.stat(self.path).st_mode) != os.stat(other).st_mode:
                    os.chmod(other, mode)

    def _format(self, db: sqlite3.Connection) -> int:
        """0 for an empty file. Raises if its tables are not ours, before anything has been changed."""
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != _APPLICATION_ID and (application or version or tables):
            raise self.error("is another program's database. Give agent-progress a file of its own")
        if version > FORMAT:
            raise self.error(f"has format {version}, from a newer agent-progress. Upgrade to use it")
        return int(version)

    def _prepare(self, db: sqlite3.Connection) -> None:
        for setting in "journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON":
            db.execute(f"PRAGMA {setting}")
        if (version := self._format(db)) < FORMAT:
            with db:
                db.execute("BEGIN IMMEDIATE")
                bring_up_to_date(db, version)
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT}")
        db.execute("PRAGMA foreign_keys = ON")

    def error(self, problem: str, *, may_pass: bool = False) -> StoreError:
        return StoreError(f"The SQLite file {self._name} {problem}.", may_pass=may_pass, was_reached=may_pass)


def _connect(path: str | None, options: str = "mode=rw") -> sqlite3.Connection:
    """None is a temporary database."""
    uri = f"{Path(path).as_uri()}?{options}" if path else ""
    db = sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    db.create_function("seconds", 0, time.time)
    return db


def _create(path: str, like: os.stat_result | None = None) -> None:
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        if like:
            os.chmod(path, like.st_mode)
            with suppress(AttributeError, PermissionError):  # so that root leaves a file that others can use
                os.chown(path, like.st_uid, like.st_gid)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _before_fork() -> None:
    """A child would inherit SQLite's record of its locks without the locks, and could damage the file."""
    _lock.acquire()
    for connection in _connections.copy():
        connection.lock.acquire()
        _held_for_fork.append(connection)
        connection.close()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().lock.release()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
