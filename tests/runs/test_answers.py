"""An answer that was accepted is used, once: by a worker that waits, or by the run that follows a pause."""

import asyncio
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
from pydantic import BaseModel, field_validator

from progress_adapters import Emitter, Runs
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.sql.sqlite import SqliteStore
from tests.redis_streams.processes import RedisServer
from tests.runs.killing import kill_around_answers
from tests.runs.works import asks, asks_async, ended, question
from tests.support import command, wait_until


class Order(BaseModel):
    count: int = 2

    @field_validator("count")
    @classmethod
    def in_pairs(cls, count):
        if count % 2:
            raise ValueError("they come in pairs")
        return count


def accepts(runs, run_id, value):
    with suppress(ValueError):
        return runs.answer(run_id, None, value) or True
    return False


def pauses(emit, answer_type=bool):
    emit.pause("Buy?", answer_type=answer_type, state={"card": "hunter2"})


def paused(url, *arguments, **options):
    runs = Runs(url)
    run_id = runs.start(pauses, *arguments, **options)
    runs.shutdown(grace=None)
    return run_id


def test_an_answer_near_the_deadline_is_used_or_refused(any_runs):
    def work(emit):
        with suppress(TimeoutError):
            return emit.ask("Buy?", answer_type=bool, timeout=1)
        return False

    def race(early):
        run_id = any_runs.start(work)
        asked = wait_until(lambda: any_runs.questions(run_id) or any_runs.summary(run_id).ended_at)
        if isinstance(asked, dict):
            time.sleep(max(0, asked["question-1"].schema["x-deadline"] - early - time.time()))
        return accepts(any_runs, run_id, True), ended(any_runs, run_id).result

    with ThreadPoolExecutor(8) as pool:
        for was_accepted, result in pool.map(race, [0.5, 0.1, 0.05, 0.03, 0.02, 0.01, 0, -0.02]):
            assert was_accepted == result


@pytest.mark.parametrize("work", [asks, asks_async])
def test_an_answer_after_a_stop_is_refused_and_one_before_it_stands(any_runs, work):
    early, late = any_runs.start(work), any_runs.start(work)
    question(any_runs, early), question(any_runs, late)
    any_runs.answer(early, None, True), any_runs.stop(early)
    any_runs.stop(late)
    assert not accepts(any_runs, late, True)
    assert [ended(any_runs, run_id).stages[0].status for run_id in (early, late)] == ["done", "unfinished"]


def test_whoever_answers_is_told_why_a_model_refuses(any_runs):
    run_id = any_runs.start(lambda emit: emit.ask("How many?", answer_type=Order))
    stage = question(any_runs, run_id)
    with pytest.raises(ValueError, match="'cuont' was unexpected"):
        any_runs.answer(run_id, stage, {"cuont": 4})
    with pytest.raises(ValueError, match="count: they come in pairs"):
        any_runs.answer(run_id, stage, {"count": 3})
    any_runs.answer(run_id, stage, {"count": 4})
    view = ended(any_runs, run_id)
    assert (view.result, "pairs" in view.model_dump_json()) == ({"count": 4}, False)


def test_an_answer_to_a_pause_waits_for_a_process_that_has_on_answer(any_runs, any_url):
    run_id = paused(any_url, title="Lamp", labels={"user": "ann"})
    assert (any_runs.view(run_id).status, any_runs.summary(run_id).waiting) == ("needs_input", True)
    assert "hunter2" not in f"{any_runs.view(run_id)}{any_runs.list()}{any_runs.questions(run_id)}"
    assert not accepts(any_runs, run_id, "perhaps")
    with ThreadPoolExecutor(4) as pool:
        [next_run] = filter(None, pool.map(lambda _: accepts(any_runs, run_id, True), range(4)))
    assert (any_runs.summary(run_id).next_run, any_runs.view(next_run).status) == (next_run, "idle")

    calls = []
    rivals = [Runs(any_url, on_answer=lambda emit, *given: calls.append(given) or 1) for _ in range(3)]
    assert ended(any_runs, next_run).status == "succeeded"
    for rival in rivals:
        rival.shutdown(grace=None)
    assert calls == [(True, {"card": "hunter2"})]
    assert [(run.title, run.labels, run.waiting) for run in any_runs.list()] == [
        ("Lamp", {"user": "ann"}, False)
    ] * 2


async def test_an_async_on_answer_runs_on_the_programs_loop_and_may_pause_again(runs, url):
    async def carry_on(emit, answer, state):
        if answer:
            emit.pause("Sure?", answer_type=bool)
        return asyncio.get_running_loop() is loop

    loop, runs.on_answer = asyncio.get_running_loop(), carry_on
    async with Emitter(url, run_id=(run_id := "first")) as emit:
        pauses(emit)
    for answer in True, False:
        run_id = await runs.answer_async(run_id, "question-1", answer)
        view = await asyncio.to_thread(ended, runs, run_id)
    assert view.result is True


def test_a_stop_drops_a_pauses_question_or_the_run_that_was_to_follow(any_runs, any_url):
    unanswered, answered = paused(any_url), paused(any_url)
    assert any_runs.stop(unanswered)
    assert not accepts(any_runs, unanswered, True)
    next_run = any_runs.answer(answered, None, True)
    assert any_runs.stop(next_run)
    any_runs.delete(next_run)
    any_runs.on_answer = lambda emit, answer, state: "Bought"
    any_runs.shutdown(grace=None)
    assert [(run.status, run.waiting) for run in any_runs.list()] == [("needs_input", False)] * 2


@pytest.mark.slow
def test_on_answer_never_gets_what_the_models_validator_refuses(runs, url):
    run_id = paused(url, Order)
    with pytest.raises(ValueError, match="in pairs"):
        runs.answer(run_id, None, {"count": 3})
    assert b"goes on as" in command("answer", f"{url}?run={run_id}", '{"count": 3}').stdout
    runs.on_answer = lambda emit, answer, state: [answer, state]
    runs.shutdown(grace=None)
    [again] = runs.list(waiting=True)
    assert ended(runs, runs.answer(again.run_id, None, {"count": 4})).result[1] == {"card": "hunter2"}


def test_a_validator_that_crashes_holds_up_no_other_answer(runs, url, monkeypatch):
    crashing, sound = paused(url, Order), paused(url)
    runs.answer(crashing, None, {"count": 4})
    next_run = runs.answer(sound, None, True)
    monkeypatch.setattr("progress_adapters.runs.resuming.as_type", lambda *given: 1 / 0)
    runs.on_answer = lambda emit, answer, state: "Bought"
    runs.shutdown(grace=None)
    assert (runs.view(next_run).result, len(runs.list(waiting=True))) == ("Bought", 1)


def test_a_shutdown_lets_the_work_finish_that_an_answer_has_just_started(runs, url):
    begun = threading.Event()
    runs.on_answer = lambda emit, answer, state: begun.set() or time.sleep(0.2) or "Bought"
    next_run = runs.answer(paused(url), None, True)
    assert begun.wait(30)
    runs.shutdown()
    assert runs.view(next_run).result == "Bought"


def test_an_answer_during_a_shutdown_is_left_for_another_process(runs, url):
    def answers_late(emit, run_id):
        wait_until(lambda: runs._resumer._is_stopped)
        next_run = runs.answer(run_id, None, True)
        time.sleep(0.3)
        return next_run

    runs.on_answer = lambda emit, answer, state: "Bought"
    run_id = runs.start(answers_late, paused(url))
    runs.shutdown(grace=30)
    assert runs.view(runs.view(run_id).result).status == "idle"


@pytest.mark.parametrize("lost_reply", [1, 2])
def test_a_start_whose_reply_was_lost_does_the_work_once_wherever_it_is_repeated(
    url, monkeypatch, lost_reply
):
    apply, writes, calls = SqliteStore._apply, count(1), []

    def losing_a_reply(*arguments):
        outcome = apply(*arguments)
        if next(writes) == lost_reply:
            time.sleep(0.2)
            raise StoreError("No reply.", may_pass=True)
        return outcome

    monkeypatch.setattr(SqliteStore, "_apply", losing_a_reply)
    first, elsewhere = Runs(f"{url}?wait=0.1"), Runs(url.replace("runs.db", "link.db"))
    os.symlink("runs.db", url.removeprefix("sqlite:///").replace("runs.db", "link.db"))
    for runs in first, elsewhere:
        with suppress(ConnectionError):
            runs.start(lambda emit: calls.append(1) or "done", run_id="a")
        runs.shutdown(grace=None)
    assert (calls, elsewhere.view("a").result) == ([1], "done")


@pytest.mark.slow
def test_a_kill_around_an_answer_loses_none_and_repeats_none(any_url, tmp_path):
    outcome = kill_around_answers(any_url, tmp_path, rounds=5)
    assert (outcome.lost, outcome.repeated) == (0, 0)
    assert outcome.started == outcome.accepted > 0


@pytest.mark.slow
def test_a_start_that_raised_while_redis_was_frozen_can_be_repeated(tmp_path):
    with RedisServer(tmp_path) as server:
        runs = Runs(f"{server.url}?wait=0.5")
        question(runs, runs.start(asks))  # so that a connection is open
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(ConnectionError):
            runs.start(pytest.fail, run_id="a")
        server.process.send_signal(signal.SIGCONT)
        assert ended(runs, runs.start(lambda emit: "done", run_id="a")).result == "done"
        runs.shutdown()
