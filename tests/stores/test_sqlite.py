import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from progress_adapters import DeliveryError, Emitter
from progress_adapters.stores.address import address_of
from progress_adapters.stores.opening import open_store
from tests.redis_streams.processes import Worker
from tests.stores.runs import final, present_view, state_when, statuses, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def execute(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def test_the_file_is_private_versioned_and_in_wal_mode(url, path, store):
    write(url, "a")
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    assert execute(path, "SELECT * FROM pragma_user_version, pragma_journal_mode") == [(2, "wal")]
    assert execute(path, "SELECT id, lifetime FROM runs") == [("a", None)]


def test_a_reader_creates_no_file(url, path, store):
    assert "did not appear" in final(url + "?run=a&wait=0.1").error.message
    assert (store.summaries(), store.states(["a"]), store.remove(0)) == ([], {}, 0)
    assert list(path.parent.iterdir()) == []


def from_a_newer_release(path):
    subprocess.run([sys.executable, "-c", WRITE, f"sqlite:///{path}", "a", "1"], check=True)
    execute(path, "PRAGMA user_version = 3")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.write_text("Dear diary, " * 100), "is not a database"),
        (lambda path: execute(path, "CREATE TABLE orders (id)"), "another program's database"),
        (from_a_newer_release, "format 3, from a newer agent-progress"),
    ],
)
def test_a_file_that_is_not_ours_is_named_and_left_alone(url, path, make, words):
    make(path)
    before = path.read_bytes()
    with pytest.raises(DeliveryError, match=words):
        write(url, "b")
    error = final(url + "?run=a").error
    assert (error.code, words in error.message) == ("connection", True)
    assert path.read_bytes() == before


def test_a_path_that_cannot_be_a_file_is_named(tmp_path):
    for path, words in (tmp_path / "no/runs.db", "folder does not exist"), (tmp_path, "cannot be opened"):
        with pytest.raises(DeliveryError, match=words):
            write(f"sqlite:///{path}", "a")
        assert words in final(f"sqlite:///{path}?run=a").error.message


@pytest.mark.slow
def test_a_lock_is_waited_out_for_as_long_as_wait(url, path, store):
    write(url, "before")
    with (
        closing(sqlite3.connect(path, isolation_level=None)) as other,
        Emitter(url, run_id="patient") as emit,
    ):
        other.execute("BEGIN IMMEDIATE")
        emit.result("ok")
        with pytest.raises(DeliveryError, match="is locked by another program"):
            write(url + "?wait=0.1", "hasty")
        assert final(url + "?run=before").status == "succeeded"
        other.execute("ROLLBACK")
    assert statuses(store) == [("patient", "succeeded"), ("before", "succeeded")]


WRITE = """
import resource, sys
from progress_adapters import Emitter

resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
with Emitter(sys.argv[1], run_id=sys.argv[2]) as emit:
    emit.result("x" * int(sys.argv[3]))
"""


def test_a_file_that_cannot_grow_says_so_and_keeps_what_it_had(url, path, store):
    write(url, "before")
    done = subprocess.run([sys.executable, "-c", WRITE, url, "big", "900000"], capture_output=True, text=True)
    assert "DeliveryError" in done.stderr
    assert "the disk may be full" in done.stderr
    assert present_view(store, "before").status == "succeeded"
    assert present_view(store, "big").result is None
    assert execute(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_worker_learns_that_its_file_was_removed(url, path, store):
    def work():
        with Emitter(url, run_id="a") as emit:
            emit.text("hi")
            state_when(store, "a", lambda state: state.count)
            for file in path.parent.iterdir():
                file.unlink()
            emit.result("ok")

    with pytest.raises(DeliveryError, match="has lost events"):
        work()


@pytest.mark.slow
def test_several_processes_make_and_share_one_file(url, store):
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(f"{url}?run={name}")) for name in "abcd"}
        for name, worker in workers.items():
            worker.say(f"{name}\n" * 300)
        assert [worker.finish() for worker in workers.values()] == [0] * 4
    assert {name: present_view(store, name).text for name in workers} == {n: f"{n}\n" * 300 for n in workers}


def test_expired_and_removed_runs_leave_no_rows(url, path):
    write(url + "?keep=0.001", "expired")
    with open_store(url) as store:
        while store.states(["expired"]):
            pass
        write(url, "removed")
        store.remove(0)
    assert [execute(path, f"SELECT * FROM {table}") for table in ("runs", "events", "indexes")] == [[]] * 3


def test_three_slashes_are_relative_and_four_absolute():
    assert address_of("sqlite:///a%20b.db?run=x").location == os.path.abspath("a b.db")
    assert address_of("SQLite:////var/runs.db").location == "/var/runs.db"


@pytest.mark.parametrize("rest", ["", "/", "runs.db", "host/runs.db", "/:memory:", "/a#b", "/a?password=x"])
def test_a_wrong_url_shows_the_right_form(rest):
    with pytest.raises(ValueError, match=r"sqlite:///runs\.db|takes only: run, wait"):
        address_of(f"sqlite://{rest}")


def test_it_needs_no_extra(url):
    without = "import sys; sys.modules.update(redis=None, starlette=None)"
    check = (
        "\nfrom progress_adapters import watch\nassert list(watch(sys.argv[1] + '?run=a'))[-1].result == 'x'"
    )
    subprocess.run([sys.executable, "-c", without + WRITE + check, url, "a", "1"], check=True)
