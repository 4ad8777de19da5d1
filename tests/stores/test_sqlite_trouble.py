"""A SQLite file among other programs, kills, permissions and full disks."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from progress_adapters import Emitter, watch
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.sql.sqlite_file import file_at
from tests.stores.runs import RESULT, claim, end, ids, pause, present_view, state_when, statuses


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # which another user can enter, unlike pytest's
        yield Path(folder, "runs.db")


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def in_a_child(work):
    """Gives its exit code."""
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    return process.exitcode


def text(words):
    return b'{"event":"text","data":{"delta":"%b"}}' % words.encode()


def test_a_deleted_run_leaves_no_text_in_any_file(path, store):
    """Runs share pages, and SQLite moves rows from page to page as their neighbours go."""
    chance, names = random.Random(1), [f"word{number:03}" for number in range(60)]
    for sent in range(12):
        for name in chance.sample(names, len(names)):
            events = [text(f"{name} " * chance.choice([1, 1, 5, 40, 700]))]
            claim(store, name, sent=sent, events=events, title=name, labels={"thread": name})
    for name in names:
        pause(store, name, f'"{name}"', sent=12)
    for name in chance.sample(names, len(names)):
        assert store.delete(name) == "ok"
        found = subprocess.run(["grep", "-rl", name, path.parent], capture_output=True, text=True)
        assert (found.returncode, found.stdout) == (1, "")


def test_a_delete_says_so_if_a_reader_keeps_the_log_from_being_wiped(path, store):
    end(store, "a", text("secret"), RESULT)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN").execute("SELECT * FROM events").fetchall()
        with pytest.raises(StoreError, match="cannot be wiped"):
            store.delete("a")
    assert store.delete("a") == "missing"
    assert subprocess.run(["grep", "-r", "secret", path.parent]).returncode == 1


@pytest.mark.slow
def test_a_worker_that_is_locked_out_is_not_taken_for_dead_but_a_dead_one_is(url, path):
    with (
        open_store(url + "?silence=3") as store,
        closing(sqlite3.connect(path, isolation_level=None)) as other,
    ):
        claim(store, "dead")
        with Emitter(url + "?silence=3", run_id="a") as emit:
            emit.text("hi")
            state_when(store, "a", lambda state: state.count)
            other.execute("BEGIN IMMEDIATE")
            *_, view = watch(url + "?run=a", timeout=7)
            assert "silent" not in view.error.message
            assert statuses(store) == [("a", "running"), ("dead", "incomplete")]
            other.execute("ROLLBACK")
            emit.result("ok")
        assert present_view(store, "a").status == "succeeded"
    assert not list(path.parent.glob("*alive*"))


def test_a_file_that_was_read_only_for_a_while_works_again(url, path, store):
    end(store, "before")

    def work():
        if os.getuid() == 0:  # whom no mode stops
            for file in path.parent, *path.parent.iterdir():
                os.chown(file, 65534, 65534)
            os.setuid(65534)
        path.chmod(0o400)
        assert ids(store) == ["before"]
        with pytest.raises(StoreError, match="read-only"):
            end(store, "refused")
        assert not list(path.parent.glob("*-[ws]*"))
        for suffix in "-wal", "-shm":  # as another program leaves them
            Path(f"{path}{suffix}").touch(0o400)
        path.chmod(0o600)
        assert end(store, "after") == "ok"
        assert ids(store) == ["after", "before"]

    assert in_a_child(work) == 0


def test_a_full_disk_leaves_an_idle_store_readable(store):
    end(store, "before")

    def work():
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, most))
        assert present_view(store, "before").status == "succeeded"
        with pytest.raises(StoreError, match="full"):
            end(store, "refused")
        assert ids(store) == ["before"]
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        end(store, "after")
        assert ids(store) == ["after", "before"]

    assert in_a_child(work) == 0


def killed_after(work):
    def work_and_die():
        work()
        os.kill(os.getpid(), signal.SIGTERM)

    assert in_a_child(work_and_die) == -signal.SIGTERM


def test_after_a_kill_the_file_alone_has_every_run(path, store, tmp_path):
    killed_after(lambda: [end(store, "ended"), store.queue("queued"), claim(store, "live")])
    with open_store(f"sqlite:///{shutil.copy(path, tmp_path)}") as copy:
        assert ids(copy) == ["live", "queued", "ended"]


def test_a_backup_is_private_and_is_restored_whole_beside_an_old_log(path, store, tmp_path):
    end(store, "kept")
    store.copy_to(str(backup := tmp_path / "backup.db"))
    killed_after(lambda: [claim(store, "later", sent=n, events=[text("x" * 5000)]) for n in range(9)])
    assert Path(f"{path}-wal").stat().st_size
    assert backup.stat().st_mode & 0o777 == 0o600
    with open_store(f"sqlite:///{backup}") as saved:
        saved.copy_to(str(path))
    assert (ids(store), end(store, "new")) == (["kept"], "ok")
    assert store._query("PRAGMA integrity_check") == [("ok",)]


def test_no_process_writes_while_another_is_at_the_log(path, store):
    """A checkpoint takes no write lock of SQLite's own."""
    end(store, "a")
    code = (
        "import sys; from progress_adapters.stores.opening import open_store as o; o(sys.argv[1]).queue('b')"
    )
    with file_at(str(path)).writing():
        done = subprocess.run(
            [sys.executable, "-c", code, f"sqlite:///{path}"], capture_output=True, text=True
        )
    assert "is locked" in done.stderr
