"""Labels, queues and deleting, on every store."""

import asyncio
import json
import threading
from functools import partial

import pytest

from progress_adapters import DeliveryError, Emitter, PublicError, Runs, StoppedError
from tests.runs.works import asks, asks_async, ended, question
from tests.support import command, wait_until


def ids(summaries):
    return [run.run_id for run in summaries]


def sold_out(emit):
    raise PublicError("Sold out", code="no_stock")


@pytest.fixture
def shop(any_runs):
    any_runs.start(lambda emit: 1, run_id="a", title="Find a Lamp", labels={"user": "ann", "thread": "1"})
    any_runs.start(sold_out, run_id="b", labels={"user": "ann"})
    any_runs.start(asks, run_id="c", title="Buy a lamp", labels={"user": "bob"})
    ended(any_runs, "a"), ended(any_runs, "b"), question(any_runs, "c")
    return any_runs


def test_a_list_has_the_runs_that_meet_every_condition(shop):
    assert ids(shop.list(labels={"user": "ann"})) == ["b", "a"]
    assert ids(shop.list(labels={"user": "ann", "thread": "1"})) == ["a"]
    assert ids(shop.list(waiting=True)) == ["c"]
    assert ids(shop.list(search="LAMP")) == ["c", "a"]
    assert ids(shop.list(search="no_stock")) == ids(shop.list(status="failed")) == ["b"]
    assert ids(shop.list(before="c", limit=1)) == ["b"]
    assert (shop.summary("a").title, shop.summary("b").error.message) == ("Find a Lamp", "Sold out")


@pytest.mark.parametrize("run_id", ["c", "unknown", "a\0", "\udc00"])
def test_a_users_list_cannot_tell_anothers_run_from_none(shop, run_id):
    with pytest.raises(KeyError):
        shop.list(labels={"user": "ann"}, before=run_id)


@pytest.mark.parametrize("run_id", ["a\0", "\udc00", 5])
def test_an_id_that_some_store_cannot_hold_is_refused_by_all(any_runs, any_url, run_id):
    for call in any_runs.queue, partial(any_runs.start, pytest.fail), partial(Emitter, any_url):
        with pytest.raises(ValueError, match="run_id must be"):
            call(run_id=run_id)
    with pytest.raises(KeyError):
        any_runs.view(run_id)


def test_a_queued_run_never_changes_hands(any_runs, any_url):
    any_runs.queue("a", labels={"user": "ann"})
    any_runs.start(pytest.fail, run_id="a", labels={"user": "bob"})
    with pytest.raises(DeliveryError, match="labels"), Emitter(any_url, run_id="a", labels={"user": "bob"}):
        pytest.fail("one user's work went into another's run")
    with Emitter(any_url, run_id="a", labels={"user": "ann", "worker": "7"}) as emit:
        emit.result(1)
    assert any_runs.summary("a").labels == {"user": "ann", "worker": "7"}


def test_only_a_run_that_has_ended_can_be_deleted(shop):
    with pytest.raises(ValueError, match="Stop it first"):
        shop.delete("c")
    shop.delete("a")
    assert ids(shop.list()) == ["c", "b"]
    for call in shop.delete, shop.view:
        with pytest.raises(KeyError):
            call("a")


@pytest.mark.slow
def test_the_command_filters_deletes_and_keeps_with_labels(runs, url):
    kept = (
        "watch",
        "fixtures/minagent.sse",
        "--keep",
        f"{url}?run=a",
        "--title",
        "Sums",
        "--label",
        "user=a=b",
    )
    assert command(*kept).returncode == 0
    runs.queue("b")
    [run] = json.loads(command("runs", url, "--label", "user=a=b", "--search", "sum", "-f", "json").stdout)
    assert (run["run_id"], run["title"], run["labels"]) == ("a", "Sums", {"user": "a=b"})
    assert command("runs", url, "--label", "user").returncode == 2
    assert [command("delete", f"{url}?run={run_id}").returncode for run_id in "aba"] == [0, 1, 1]


def test_queued_work_is_a_run_that_one_worker_gets(any_runs, any_url):
    run_id = any_runs.queue(title="Report", labels={"user": "ann"})
    assert (any_runs.view(run_id).status, ids(any_runs.list("idle"))) == ("idle", [run_id])
    with Emitter(any_url, run_id=run_id) as emit:
        with pytest.raises(DeliveryError, match="another owner"), Emitter(any_url, run_id=run_id):
            pytest.fail("the work was done twice")
        emit.result(1)
    for options in {}, {"part": "late"}:
        with pytest.raises(DeliveryError, match="has ended"), Emitter(any_url, run_id=run_id, **options):
            pytest.fail("the work was done again")
    run = any_runs.summary(run_id)
    assert (run.status, run.title, run.labels) == ("succeeded", "Report", {"user": "ann"})


async def test_a_queued_run_that_was_stopped_never_begins(any_runs, any_url):
    run_id = await any_runs.queue_async()
    assert await any_runs.stop_async(run_id)
    with pytest.raises(StoppedError):
        async with Emitter(any_url, run_id=run_id):
            pytest.fail("the work was done")
    assert any_runs.view(run_id).status == "cancelled"
    await any_runs.delete_async(run_id)


def test_work_past_max_running_waits_its_turn(any_url):
    runs, begun, go_on = Runs(any_url, max_running=1), [], threading.Event()
    for name in "abcd":
        runs.start(lambda emit, name: begun.append(name) or go_on.wait(30), name, run_id=name)
    assert [run.status for run in runs.list()] == ["idle", "idle", "idle", "running"]
    assert runs.stop("c")
    assert ended(runs, "c").status == "cancelled"
    go_on.set()
    runs.shutdown(grace=None)
    assert (begun, ids(runs.list("succeeded"))) == (["a", "b", "d"], ["d", "b", "a"])


def test_a_shutdown_cancels_the_work_that_waits(url):
    runs = Runs(url, max_running=1)
    question(runs, runs.start(asks))
    waiting = runs.start(pytest.fail)
    runs.shutdown()
    assert "shut down" in runs.view(waiting).error.message


async def test_waiting_questions_share_their_threads(any_runs):
    before = threading.active_count()
    for _ in range(40):
        await any_runs.start_async(asks_async)
    await asyncio.to_thread(wait_until, lambda: len(any_runs.list(waiting=True)) == 40)
    assert threading.active_count() - before < 20
    await any_runs.shutdown_async()
