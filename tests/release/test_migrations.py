"""Stores as the releases left them. Commit 83ac00b wrote stored/83ac00b: never rewrite it."""

import json
import multiprocessing
import os
import shutil
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from progress_adapters.stores.errors import StoreError, with_retries
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.redis_streams.client import Client
from progress_adapters.stores.sql import sqlite_migration
from progress_adapters.stores.summary import summary_of
from progress_core import RunView
from tests.redis_streams.conftest import server  # noqa: F401
from tests.stores.conftest import serving
from tests.stores.runs import claim, end, final, ids, present_view

STORED = Path(__file__).with_name("stored")
FORKING = multiprocessing.get_context("fork")


def stored(name):
    return json.loads((STORED / name).read_bytes())


def put(client, key, content):
    if isinstance(content, dict):
        client.hset(key, mapping=content)
    else:
        for entry_id, fields in content:
            client.xadd(key, fields, entry_id)


class OldStore:
    def __init__(self, kind, url):
        self.url, self.is_sqlite = url, kind == "sqlite"
        self.views = stored(f"83ac00b/{'sqlite' if self.is_sqlite else 'redis'}-views.json")
        if self.is_sqlite:
            shutil.copyfile(STORED / "83ac00b/runs.sqlite", url.removeprefix("sqlite:///"))
            return
        self.store = open_store(url)
        with self.store._client.connected() as client:
            for key, saved in stored("83ac00b/redis.json").items():
                if key.count(":") > 2:
                    run_id = key.split(":")[3]
                    key = self.store._key(key.removesuffix(run_id), run_id)
                put(client, key, saved["content"])
                if key.count(":") > 2:  # as if no time had passed since
                    heard_at = int(
                        stored("83ac00b/redis.json")[f"agent-progress:v1:state:{run_id}"]["content"][
                            "heard_at"
                        ]
                    )
                    client.pexpire(key, saved["expires_at"] - heard_at)
                    if "state:" in key:
                        client.hset(key, "heard_at", int(time.time() * 1000) - 1000)

    def assert_whole(self):
        with open_store(self.url) as store:
            listed = store.summaries()
            assert [run.run_id for run in listed] == list(self.views)
            for run in listed:
                view, before = present_view(store, run.run_id), RunView(**self.views[run.run_id])
                if run.run_id == "dead" and not self.is_sqlite:  # its last sign of life was moved
                    before = before.model_copy(update={"ended_at": view.ended_at, "stages": view.stages})
                assert view == before
                assert run == summary_of(run.run_id, view)
            assert (ids(store, search="shop is closed"), ids(store, status="incomplete")) == (
                ["failed"],
                ["dead", "cut"],
            )
            states = store.states(self.views)
            assert states.pop("kept 茶").lifetime == pytest.approx(4e9)
            assert {state.lifetime for state in states.values()} == {None}


@pytest.fixture(scope="module", params=["sqlite", "redis", pytest.param("cluster", marks=pytest.mark.slow)])
def make_old(request, tmp_path_factory):
    with serving(request.param, tmp_path_factory.mktemp("servers")) as empty_store:
        yield lambda: OldStore(request.param, empty_store(tmp_path_factory.mktemp("store")))


def list_runs(url):
    with open_store(url) as store:
        with_retries(store.summaries, 30)


def test_an_old_store_opens_whole_and_takes_new_runs(make_old):
    old = make_old()
    assert final(old.url + "?run=lamps").result == {"count": 2}
    old.assert_whole()
    with open_store(old.url) as store:
        assert (end(store, "new"), claim(store, "lamps"), store.delete("failed")) == ("ok", "ended", "ok")
        assert ids(store, 2) == ["new", "dead"]
        assert store.read({"failed": None}, 0) == {}


def test_a_writer_may_be_the_first_to_meet_an_old_store(make_old):
    with open_store((old := make_old()).url) as store:
        assert (end(store, "new"), store.delete("new")) == ("ok", "ok")
    old.assert_whole()


def test_several_processes_may_migrate_at_once(make_old):
    old = make_old()
    processes = [FORKING.Process(target=list_runs, args=[old.url]) for _ in range(4)]
    for process in processes:
        process.start()
    assert [process.join() or process.exitcode for process in processes] == [0] * 4
    old.assert_whole()


def migrate_and_die(old, steps):
    owner, name = (sqlite_migration, "save") if old.is_sqlite else (Client, "script")
    real, calls = getattr(owner, name), count()
    setattr(owner, name, lambda *arguments: os._exit(9) if next(calls) == steps else real(*arguments))
    list_runs(old.url)


@pytest.mark.parametrize("steps", [0, 4, 5, 6])
def test_a_migration_outlasts_a_kill_in_its_middle(make_old, steps):
    process = FORKING.Process(target=migrate_and_die, args=(old := make_old(), steps))
    process.start()
    process.join()
    assert process.exitcode == 9
    old.assert_whole()


def test_an_old_file_that_cannot_be_written_is_read_as_it_is(tmp_path, monkeypatch):
    old = OldStore("sqlite", f"sqlite:///{tmp_path}/runs.db")
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode stops root
    old.assert_whole()
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [
        (STORED / "83ac00b/runs.sqlite").read_bytes()
    ]


def test_a_migrated_file_is_sound(tmp_path):
    OldStore("sqlite", f"sqlite:///{tmp_path}/runs.db").assert_whole()
    with closing(sqlite3.connect(tmp_path / "runs.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_old_runs_in_redis_stop_expiring_unless_they_were_told_to(server):  # noqa: F811
    OldStore("redis", server.url).assert_whole()
    expiring = {key.decode() for key in server.client.scan_iter() if server.client.ttl(key) > 0}
    assert expiring == {f"agent-progress:v1:{kind}:kept 茶" for kind in ("events", "state")}


def test_a_run_of_the_first_release_lists_as_it_reads(server):  # noqa: F811
    for key, content in stored("redis.json").items():
        put(server.client, key, content)
    view = final(server.url + "?run=lamps")
    with open_store(server.url) as store:
        assert store.summaries() == [summary_of("lamps", view)]
    assert final(server.url + "?run=lamps") == view


def test_redis_of_a_newer_format_is_refused(server):  # noqa: F811
    server.client.hset("agent-progress:{index}:format", "version", 3)
    with open_store(server.url) as store:
        for call in store.summaries, store.check, lambda: end(store, "a"):
            with pytest.raises(StoreError, match="format 3, from a newer agent-progress"):
                call()
