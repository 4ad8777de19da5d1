"""What is particular to PostgreSQL."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from progress_adapters import Emitter, watch
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.sql import postgres as postgres_store
from tests.stores.postgres import PASSWORD, Pooler, PostgresServer
from tests.stores.runs import TEXT, claim, end, final, ids
from tests.support import free_port, wait_until

pytestmark = pytest.mark.slow

LISTENERS = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND datname = current_database()"


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as running:
        yield running


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def url(postgres, database):
    return postgres.url(database)


def test_a_reader_makes_no_table_and_a_writer_only_its_own(postgres, database, store):
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE '{}%'"
    postgres.execute("CREATE TABLE runs AS SELECT 'ours' AS id", database)
    assert (ids(store), postgres.execute(tables.format("-"), database)) == ([], [("runs",)])
    end(store, "a")
    assert postgres.execute(tables.format("agent_progress_"), database) == [("runs",)]
    assert postgres.execute("SELECT id FROM runs", database) == [("ours",)]


def test_several_processes_may_be_the_first(url, store):
    with ThreadPoolExecutor() as pool:  # each URL has connections of its own
        list(pool.map(lambda name: end(open_store(f"{url}?application_name={name}"), name), "abcde"))
    assert sorted(ids(store)) == list("abcde")


def test_a_schema_of_its_own_is_a_store_of_its_own(postgres, database, url, store):
    postgres.execute('CREATE SCHEMA "Other"', database)
    end(store, "a")
    with open_store(url + '?options=-c search_path="Other"') as other:
        end(other, "b")
        assert (ids(store), ids(other)) == (["a"], ["b"])


def test_tables_of_a_newer_format_are_refused(postgres, database, url, store):
    end(store, "a")
    postgres.execute("COMMENT ON TABLE agent_progress_runs IS 'format 3'", database)
    with (
        open_store(url + "?application_name=new") as later,
        pytest.raises(StoreError, match="newer agent-progress"),
    ):
        end(later, "b")


def test_a_run_that_commits_late_is_not_passed_over(url, store):
    end(store, "first")
    [(offset, _)] = store.arrivals(None)
    with ThreadPoolExecutor() as pool, open_store(url) as slow, open_store(url) as quick:

        def before_the_commit(*_):
            overtaking = pool.submit(quick.queue, "quick")
            wait_until(lambda: overtaking.done() or store._query("SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert store.arrivals(offset) == []

        slow._before_commit = before_the_commit
        slow.queue("slow")
        wait_until(lambda: [run_id for _, run_id in store.arrivals(offset)] == ["slow", "quick"])


def test_a_reader_is_notified_and_leaves_no_listener_behind_a_pooler(postgres, database, url, store):
    def reads_as_it_comes(reader, run_id):
        def is_at_rest():
            return not reader.read({run_id: None}, 0.2) and reader._subscription

        wait_until(is_at_rest)
        claim(store, run_id, events=[TEXT])
        return wait_until(lambda: reader.read({run_id: None}, 1))

    with Pooler(postgres) as pooler, open_store(pooler.url(database)) as pooled:
        assert reads_as_it_comes(pooled, "a")
        assert not any(pooled._query("SELECT pg_listening_channels()") for _ in range(10))
    with open_store(url) as direct:
        assert reads_as_it_comes(direct, "b")
        assert len(wait_until(lambda: postgres.execute(LISTENERS, database))) == 1


def test_a_worker_and_a_viewer_ride_out_a_crash(postgres, url, store):
    with Emitter(url, run_id="a") as emit, ThreadPoolExecutor() as pool:
        emit.text("before ")
        views = watch(url + "?run=a")
        next(views)
        rest = pool.submit(list, views)
        postgres.kill()
        emit.text("during")
        postgres.start()
        emit.result("ok")
    view = rest.result()[-1]
    assert (view.status, view.text, view.counts.duplicate) == ("succeeded", "before during", 0)


def test_a_frozen_server_is_an_outage_and_no_hang(postgres, url, monkeypatch):
    monkeypatch.setattr(postgres_store, "TIMEOUT_SECONDS", 1)
    with open_store(url + "?wait=1") as store:
        end(store, "a")
        backend = psutil.Process(store._query("SELECT pg_backend_pid()")[0][0])
        backend.suspend()
        try:
            with pytest.raises(StoreError, match="does not reply") as raised:
                claim(store, "b")
        finally:
            backend.resume()
        assert raised.value.may_pass
        assert claim(store, "b", "another") == "ok"


def test_a_bad_url_names_its_cause_but_no_password(postgres):
    here = f"127.0.0.1:{postgres.port}"
    for url, words in [
        (f"app:wrong-hunter@{here}/postgres?", "refused: .*password authentication failed"),
        (f"{here}/postgres?user=app&password=wrong-hunter&", "refused: .*password authentication failed"),
        (f"app:{PASSWORD}@{here}/missing?", 'refused: .*"missing" does not exist'),
        (f"app:{PASSWORD}@127.0.0.1:{free_port()}/postgres?", "cannot be reached"),
    ]:
        error = final(f"postgresql://{url}run=a").error
        assert (error.code, bool(re.search(words, error.message)), "hunter" in error.message) == (
            "connection",
            True,
            False,
        )
    for wrong in (
        "app:hunter/x@{}/db?",
        "app:x@hunter@{}/db?",
        "app:hunter?x@{}/db?",
        "app:x#hunter@{}?",
        "{}/db?hunter=1&",
    ):
        with pytest.raises(ValueError, match="looks like") as raised:
            open_store(f"postgres://{wrong.format(here)}run=a")
        assert "hunter" not in str(raised.value)


def test_it_names_its_extra():
    code = (
        "import sys; sys.modules['psycopg'] = None; import progress_adapters as p; p.Runs('postgresql:///db')"
    )
    assert (
        "[postgres] extra"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
