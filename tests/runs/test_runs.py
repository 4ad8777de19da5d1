"""`Runs`, without a server."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from contextvars import ContextVar

import pytest

from progress_adapters import PublicError, Runs, watch
from tests.redis_streams.processes import RedisServer
from tests.runs.works import asks, asks_async, ended, endless, endless_async, question, running
from tests.support import ROOT, wait_until


@pytest.mark.parametrize("work", [asks, asks_async])
def test_another_process_would_see_and_answer_the_run(any_url, work):
    run_id, other = Runs(any_url).start(work, "desk"), Runs(any_url)
    assert [(run.run_id, run.status) for run in other.list()] == [(run_id, "running")]
    stage = question(other, run_id)
    assert (other.view(run_id).status, other.view(run_id).text) == ("running", "Found one.")
    with pytest.raises(ValueError, match="does not fit"):
        other.answer(run_id, stage, "perhaps")
    other.answer(run_id, stage, True)
    with pytest.raises(ValueError, match="question"):
        other.answer(run_id, stage, False)

    view = ended(other, run_id)
    assert (view.run_id, view.status, view.result) == (run_id, "succeeded", {"desk": True})
    assert view == list(watch(f"{any_url}?run={run_id}"))[-1]
    [listed] = other.list("succeeded")
    assert (listed.started_at, listed.ended_at) == (view.started_at, view.ended_at) != (None, None)
    assert other.stop(run_id) is False


@pytest.mark.parametrize("work", [endless, endless_async, asks, asks_async])
def test_a_stop_cancels_the_work(runs, url, work, caplog):
    run_id = runs.start(work)
    running(runs, run_id)
    assert Runs(url).stop(run_id) is True
    view = ended(runs, run_id)
    assert (view.status, [stage.status for stage in view.stages]) == ("cancelled", ["unfinished"])
    runs.shutdown(grace=None)
    assert not caplog.records


async def test_async_code_has_a_twin_of_each_method(runs):
    asking, stopped = await runs.start_async(asks_async), await runs.start_async(endless)
    await runs.answer_async(asking, await asyncio.to_thread(question, runs, asking), False)
    assert await runs.stop_async(stopped)
    await runs.shutdown_async(grace=None)
    assert (await runs.view_async(asking)).result == {"lamp": False}
    assert [run.status for run in await runs.list_async()] == ["cancelled", "succeeded"]
    assert [run.run_id for run in await runs.list_async(limit=1)] == [stopped]


async def test_async_work_runs_on_the_callers_loop_and_in_its_context(runs):
    user, loop = ContextVar("user"), asyncio.get_running_loop()
    user.set("ada")

    async def on_the_loop(emit):
        return [user.get(), asyncio.get_running_loop() is loop]

    def in_a_thread(emit):
        return [user.get(), threading.current_thread() is not threading.main_thread()]

    for work in on_the_loop, in_a_thread:
        for run_id in runs.start(work), await runs.start_async(work):
            assert (await asyncio.to_thread(ended, runs, run_id)).result == ["ada", True]


async def test_a_locked_store_holds_up_no_other_task_and_a_cancelled_start_leaves_no_orphan(runs, tmp_path):
    await runs.start_async(lambda emit: "makes the file")
    await runs.shutdown_async(grace=None)
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        starting = asyncio.create_task(runs.start_async(lambda emit: "done", run_id="late"))
        await asyncio.sleep(0.1)
        assert starting.cancel()
    await asyncio.to_thread(wait_until, lambda: len(runs.list("succeeded")) == 2)


@pytest.mark.slow
def test_a_run_stays_live_while_another_program_holds_the_lock(url, tmp_path):
    runs = Runs(f"{url}?silence=2")
    stage = question(runs, run_id := runs.start(asks))
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        time.sleep(3)
        assert runs.list()[0].status == runs.view(run_id).status == "running"
    runs.answer(run_id, stage, True)
    assert ended(runs, run_id).status == "succeeded"


def test_a_run_id_does_its_work_once_and_keeps_its_verdict(runs):
    calls = []
    for answer in 1, 2:
        assert runs.start(lambda emit, n: calls.append(n) or n, answer, run_id="a/b ?&") == "a/b ?&"
        assert ended(runs, "a/b ?&").result == 1
    assert calls == [1]


@pytest.mark.slow
def test_of_processes_that_race_to_start_a_run_one_does_the_work(any_url):
    script = (
        "import os, sys; from progress_adapters import Runs\n"
        "runs = Runs(sys.argv[1]); print(flush=True); input()\n"
        "for n in range(20): runs.start(lambda emit, n: os.write(1, b'%d ' % n), n, run_id=str(n))\n"
        "runs.shutdown(grace=None)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    racers = [subprocess.Popen([sys.executable, "-c", script, any_url], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    done = [int(n) for racer in racers for n in racer.communicate()[0].split()]
    assert sorted(done) == list(range(20))
    assert len(Runs(any_url).list("succeeded")) == 20


def test_a_failure_is_kept_and_its_cause_is_only_logged(runs, caplog):
    def raises(emit, error):
        raise error

    runs.start(raises, KeyError("sk-secret"), run_id="private")
    runs.start(raises, PublicError("No such shop."), run_id="public")
    runs.start(lambda emit: "text", result_type=int, run_id="invalid")
    runs.shutdown(grace=None)
    assert {run.status for run in runs.list()} == {"failed"}
    assert "sk-secret" not in runs.view("private").model_dump_json()
    assert "The work of the run 'private' raised" in caplog.text
    assert "sk-secret" in caplog.text
    assert runs.view("public").error.message == "No such shop."
    assert runs.view("invalid").error.remote_code == "invalid_result"  # though this reader has no type


def test_an_unknown_run_is_a_key_error_and_reading_makes_no_file(runs, tmp_path):
    for call in runs.view, runs.stop, lambda run_id: runs.answer(run_id, "question-1", True):
        with pytest.raises(KeyError):
            call("absent")
    assert runs.list() == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda runs: Runs("runs.db"), ValueError, "sqlite:///"),
        (lambda runs: Runs("sqlite:///runs.db?run=a"), ValueError, "whole store"),
        (lambda runs: runs.start("work"), TypeError, "function itself"),
        *(
            (lambda runs, bad=bad: runs.start(asks, run_id=bad), ValueError, "run_id")
            for bad in ("", "a*", 7)
        ),
        (lambda runs: runs.list("done"), ValueError, "succeeded"),
        (lambda runs: runs.list(limit=-1), ValueError, "limit"),
    ],
)
def test_a_wrong_call_says_why_and_stores_nothing(runs, call, error, words):
    with pytest.raises(error, match=words):
        call(runs)
    assert runs.list() == []


def test_work_is_not_started_without_its_store(tmp_path):
    calls = []
    with pytest.raises(ConnectionError, match="folder does not exist"):
        Runs(f"sqlite:///{tmp_path}/absent/runs.db").start(calls.append)
    assert calls == []


def test_a_relative_path_is_fixed_when_runs_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = Runs("sqlite:///my%3Fruns.db?keep=60")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert ended(runs, runs.start(lambda emit: "here")).result == "here"


def test_a_plain_install_lacks_only_response_and_app(url):
    script = f"""
import sys, pytest
sys.modules.update(dict.fromkeys(["starlette", "sse_starlette", "uvicorn", "redis"]))
from progress_adapters import Runs
from tests.runs.works import asks, ended, question

runs = Runs({url!r})
run_id = runs.start(asks)
runs.answer(run_id, question(runs, run_id), True)
assert ended(runs, run_id).status == runs.list()[0].status == "succeeded" and not runs.stop(run_id)
for call in lambda: runs.response(run_id), lambda: runs.app(authorize=print):
    with pytest.raises(ModuleNotFoundError, match="needs the .serve. extra"):
        call()
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, timeout=60)


@pytest.mark.parametrize("work", [asks, asks_async])
def test_a_question_stops_waiting_when_its_store_is_gone_for_good(work, tmp_path, caplog):
    with RedisServer(tmp_path) as server:
        runs = Runs(f"{server.url}?wait=0.5&silence=2")
        question(runs, runs.start(work))
    wait_until(lambda: "DeliveryError" in caplog.text)
