"""What SQLite, PostgreSQL, Redis and a Redis Cluster all do alike: writing, reading and listing."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

import pytest

from progress_adapters import DeliveryError, Emitter, watch
from progress_adapters.emitter.errors import RunRefusedError
from progress_adapters.emitter.store_sink import store_sink
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.state import Batch
from progress_adapters.stores.summary import Selection, summary_of
from progress_core import Event, RunError, RunWarning
from progress_core.events import Error, Note, Result, Text
from tests.redis_streams.processes import Worker
from tests.stores.runs import final, present_view, state_when, statuses, write
from tests.support import wait_until

TEXT = b'{"event":"text","data":{"delta":"x"}}'


def test_an_owner_and_its_parts_are_numbered_without_a_gap(url, store):
    def share(name):
        with Emitter(url, run_id="a", part=name) as emit:
            for _ in range(400):
                emit.text(name)

    with Emitter(url, run_id="a") as emit, ThreadPoolExecutor() as pool:
        list(pool.map(share, "xyz"))
        emit.result("ok")
    view = final(url + "?run=a")
    assert (view.status, view.warnings, view.counts.applied) == ("succeeded", (), 1201)
    assert sorted(view.text) == sorted("xyz" * 400)
    assert present_view(store, "a") == view


def add_a_part(url, name):
    with Emitter(url, run_id="a", part=name) as emit:
        emit.text(name)


def test_forked_children_can_be_parts(url, store):
    with Emitter(url, run_id="a") as emit:
        state_when(store, "a")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.starmap(add_a_part, [(url, name) for name in "wxyz"])
        emit.result("ok")
    assert sorted(final(url + "?run=a").text) == list("wxyz")


def test_a_write_that_is_retried_is_applied_once(store):
    first = Batch("a", "me", is_owner=True, events=[TEXT, TEXT])
    second = replace(first, sent=2, events=[TEXT])
    assert [store.append(batch) for batch in (first, first, second, second, first)] == ["ok"] * 5
    assert present_view(store, "a").text == "xxx"
    assert statuses(store) == [("a", "running")]


def test_a_writer_whose_events_were_forgotten_ends_the_run_as_lost(url, store):
    assert store.append(Batch("a", "me", is_owner=True, sent=3, events=[TEXT])) == "lost"
    assert final(url + "?run=a").error.code == present_view(store, "a").error.code == "lost_data"
    assert statuses(store) == [("a", "incomplete")]


def test_a_run_has_one_owner_and_nothing_after_its_ending(url):
    write(url, "a")
    with pytest.raises(DeliveryError, match="ended"):
        write(url, "a")
    with pytest.raises(DeliveryError, match="ended already"):
        add_a_part(url, "late")
    assert final(url + "?run=a").text == "hi"


def claimed_sink(url, run_id):
    with suppress(RunRefusedError):
        (sink := store_sink(url, run_id)).open()
        return sink
    return None


def test_of_many_claims_one_wins(url, store):
    with ThreadPoolExecutor(8) as pool:
        [sink] = filter(None, pool.map(lambda _: claimed_sink(url, "a"), range(8)))
    assert statuses(store) == [("a", "running")]
    with Emitter(sink, run_id="a") as emit:
        emit.result("ok")
    assert claimed_sink(url, "a") is None
    assert statuses(store) == [("a", "succeeded")]


@pytest.mark.parametrize("run_id", ['a "run"/茶 & more', "}{", "%_'"])
def test_a_viewer_may_come_before_the_worker(url, store, run_id):
    with ThreadPoolExecutor() as pool:
        viewer = pool.submit(final, f"{url}?run={quote(run_id)}")
        write(url, run_id)
    assert (viewer.result().run_id, viewer.result().status) == (run_id, "succeeded")
    assert statuses(store) == [(run_id, "succeeded")]


def test_a_prefix_follows_runs_as_they_appear(url):
    write(url, "job-old")
    write(url, "other")
    views = watch(url + "?run=job-*")
    seen = [next(views)]
    write(url, "job-new")
    while (seen[-1].run_id, seen[-1].status) != ("job-new", "succeeded"):
        seen.append(next(views))
    views.close()
    assert {view.run_id: view.status for view in seen} == {"job-old": "succeeded", "job-new": "succeeded"}


def test_a_large_result_is_stored_whole(url):
    with Emitter(url, run_id="a") as emit:
        emit.result("x" * 1_000_000)
    assert len(final(url + "?run=a").result) == 1_000_000


@pytest.mark.slow
def test_a_dead_workers_run_is_incomplete_for_everyone(url, store):
    with Worker(url + "?run=a&silence=0.5") as worker:
        worker.say("hi\n")
        state_when(store, "a", lambda state: state.count == 2)
    view = final(url + "?run=a")
    assert (view.status, view.error.code, view.text) == ("incomplete", "timeout", "hi\n")
    assert present_view(store, "a") == view
    [listed] = store.summaries(Selection(status="incomplete"))
    assert (listed.started_at, listed.ended_at) == (view.started_at, view.ended_at)
    assert store.summaries(Selection(status="running")) == []


def test_a_run_expires_and_its_id_is_free_again(url, store):
    write(url + "?keep=0.1", "a", "old")
    write(url, "kept")
    wait_until(lambda: statuses(store) == [("kept", "succeeded")])
    with pytest.raises(KeyError):
        present_view(store, "a")
    write(url, "a", "new")
    assert final(url + "?run=a").text == "new"
    assert [run_id for run_id, _ in statuses(store)] == ["a", "kept"]


@pytest.mark.parametrize("timings", [True, False])
def test_a_listing_agrees_with_the_views(url, store, timings):
    endings = {
        "succeeded": lambda emit: emit.result(1),
        "failed": lambda emit: (
            emit.add_usage(input_tokens=1),
            emit.add_usage(cost_usd=0.5),
            emit.error("no"),
        ),
        "needs_input": lambda emit: emit.needs_input(),
    }
    for status, end in endings.items():
        with Emitter(url, run_id=status, timings=timings) as emit:
            emit.text("hi")
            end(emit)
    with suppress(KeyboardInterrupt), Emitter(url, run_id="cancelled", timings=timings):
        raise KeyboardInterrupt
    with Emitter(url, run_id="running", timings=timings) as emit:
        emit.add_usage(output_tokens=7)
        state_when(store, "running", lambda state: state.count)
        listed = store.summaries()
        assert [run.status for run in listed] == ["running", "cancelled", *reversed(endings)]
        for run in listed:
            view = present_view(store, run.status)
            assert run == summary_of(run.run_id, view)
            assert store.summaries(Selection(status=run.status), 1) == [run]
        emit.result("ok")


def test_a_listing_is_limited_and_keeps_to_its_address(url, store):
    for run_id in "job-1", "job-2", "Job-3", "job-4":
        write(url, run_id)
    assert [run.run_id for run in store.summaries(limit=2)] == ["job-4", "Job-3"]
    with open_store(url + "?run=job-*") as some, open_store(url + "?run=job-2") as one:
        assert [run.run_id for run in some.summaries(limit=2)] == ["job-4", "job-2"]
        assert statuses(one) == [("job-2", "succeeded")]


def test_only_old_runs_that_have_ended_are_removed(url, store):
    write(url, "old")
    with Emitter(url, run_id="live") as emit:
        state_when(store, "live")
        assert (store.remove(3600), store.remove(0, "failed"), store.remove(0)) == (0, 0, 1)
        assert statuses(store) == [("live", "running")]
        assert store.read({"old": None}, 0).get("old", []) == []
        emit.result("ok")


@pytest.mark.parametrize(
    ("code", "status", "after"),
    [("timeout", "incomplete", []), ("invalid_result", "failed", [Event("error", Error(message="bad"))])],
)
def test_a_note_is_kept_and_decides_the_verdict(url, store, code, status, after):
    warning = RunWarning(code="empty_result", message="Nothing.", count=2)
    note = Note(model="m", session_id="s", warnings=(warning,), error=RunError(code=code, message="Why."))
    sink = store_sink(url, "a")
    for event in Event("text", Text(delta="hi"), at=1.0), Event("", note, at=2.0), *after:
        sink.write(event)
    sink.close()
    view = final(url + "?run=a")
    assert (view.status, view.error, view.warnings) == (status, note.error, (warning,))
    assert (view.model, view.session_id, view.text) == ("m", "s", "hi")
    assert [(run.status, run.ended_at) for run in store.summaries()] == [(status, 2)]
    assert state_when(store, "a").is_closed


def test_a_run_that_is_closed_without_an_ending_is_incomplete_at_once(url, store):
    sink = store_sink(url, "a")
    sink.write(Event("text", Text(delta="hi")))
    sink.close()
    assert final(url + "?run=a").error.code == present_view(store, "a").error.code == "no_result"
    assert statuses(store) == [("a", "incomplete")]


def test_a_null_result_is_no_success_in_a_listing(url, store):
    sink = store_sink(url, "a")
    sink.write(Event("result", Result(value=None)))
    sink.close()
    assert statuses(store) == [("a", "failed")]


def test_a_part_that_left_its_text_unfinished_is_a_warning_in_the_listing_too(url, store):
    for run_id, notes in (
        ("cut", [Note(text_begun="p")]),
        ("whole", [Note(text_begun="p"), Note(text_ended="p")]),
    ):
        with Emitter(url, run_id=run_id) as emit:
            part = store_sink(url, run_id, is_part=True)
            for note in notes:
                part.write(Event("", note))
            part.close()
            emit.result("ok")
    assert [run.warnings for run in store.summaries()] == [(), ("unfinished_text",)]
    assert store.summaries()[1] == summary_of("cut", present_view(store, "cut"))
