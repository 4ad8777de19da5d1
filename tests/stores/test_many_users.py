"""What every store does alike for an app: listings, queues, claims, pauses and deletion."""

import json
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from progress_adapters import watch
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.rules import summary_of_log
from progress_adapters.stores.state import Answer, Asked, Batch, Resumption
from progress_adapters.stores.summary import RunSummary, Selection
from tests.stores.runs import (
    RESULT,
    TEXT,
    ask,
    claim,
    end,
    final,
    ids,
    pause,
    present_view,
    state_when,
    statuses,
)
from tests.support import wait_until

ANN, BOB = {"user": "ann"}, {"user": "bob"}
ERROR = b'{"event":"error","data":{"message":"Stra\\u00dfe 100% closed\\u0000","code":"E_SHOP"}}'
YES = Answer("1", "next", "true")


def listed(store, run_id):
    return store.states([run_id])[run_id].listed


def together(*calls):
    barrier = threading.Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (barrier.wait(), call())[1], calls))


def test_a_listing_is_narrowed_by_each_condition_and_by_all_together(url, store):
    end(store, "a-done", title="Find a LAMP", labels=ANN | {"thread": "1"})
    end(store, "a-failed", ERROR, labels=ANN)
    pause(store, "a-paused", labels=ANN)
    ask(store, "b-asking", labels=BOB | {"thread": "1"})
    store.queue("b-queued", "Lamps too", BOB)
    with open_store(url + "?silence=0.01") as hasty:
        ask(hasty, "b-dead", labels=BOB)
    state_when(store, "b-dead", lambda state: state.is_silent)
    for selection, expected in [
        ({"labels": ANN}, "a-paused a-failed a-done"),
        ({"labels": {"thread": "1"}}, "b-asking a-done"),
        ({"labels": BOB | {"thread": "1"}}, "b-asking"),
        ({"labels": {"user": "an"}}, ""),
        ({"status": "idle"}, "b-queued"),
        ({"status": "running"}, "b-asking"),
        ({"status": "incomplete"}, "b-dead"),
        ({"status": "failed", "labels": BOB}, ""),
        ({"waiting": True}, "b-asking a-paused"),
        ({"waiting": False, "labels": BOB}, "b-dead b-queued"),
        ({"search": "lamp"}, "b-queued a-done"),
        *(({"search": words}, "a-failed") for words in ("STRASSE", "e_shop", "remote_error", "%", "-fail")),
        ({"search": "silent"}, "b-dead"),
        ({"search": "' OR ''='"}, ""),
        ({"prefix": "a-"}, "a-paused a-failed a-done"),
        ({"prefix": "A-"}, ""),
        ({"prefix": "b", "labels": BOB, "status": "running", "waiting": True, "search": "ask"}, "b-asking"),
    ]:
        assert ids(store, **selection) == expected.split(), selection


@pytest.mark.parametrize(
    "selection", [{}, {"labels": ANN}, {"prefix": "r"}, {"labels": ANN, "status": "idle"}]
)
def test_pages_join_without_a_gap_or_a_repeat(store, selection):
    for number in range(7):
        store.queue(f"r{number}", labels=ANN)
    first = ids(store, 3, **selection)
    store.queue("recent", labels=ANN)
    rest = ids(store, 3, first[-1], **selection) + ids(store, 3, "r1", **selection)
    assert first + rest == [f"r{number}" for number in reversed(range(7))]
    with pytest.raises(KeyError):
        ids(store, 3, "unknown", **selection)


def test_a_users_list_reads_no_run_of_another(store, monkeypatch):
    pause(store, "mine", labels=ANN)
    for number in range(30):
        end(store, f"other-{number}", labels=BOB)
    looked_at = []
    monkeypatch.setattr(Selection, "matches", lambda _, run: looked_at.append(run.run_id) or True)
    for selection in {"labels": ANN}, {"waiting": True}, {"status": "needs_input"}, {"prefix": "mi"}:
        assert ids(store, **selection) == ["mine"]
    assert looked_at == ["mine"] * 4


def test_the_revision_moves_with_a_users_list_and_with_nothing_else(store):
    def moved_by(call, *arguments, **options):
        before = store.revision(ANN), store.revision()
        call(*arguments, **options)
        return store.revision(ANN) != before[0], store.revision() != before[1]

    assert moved_by(store.queue, "a", labels=ANN) == moved_by(ask, store, "a") == (True, True)
    assert moved_by(end, store, "b", labels=BOB) == (False, True)
    assert moved_by(claim, store, "a", sent=1, events=[TEXT]) == moved_by(store.beat, ["a"]) == (False, False)
    assert moved_by(store.put_answer, "a", "q", YES) == moved_by(store.put_stop, "a") == (True, True)
    assert moved_by(end, store, "a", sent=2) == moved_by(store.delete, "a") == (True, True)


def test_a_queued_run_neither_dies_nor_expires_and_keeps_its_names(url):
    with open_store(url + "?silence=0.01&keep=0.01") as hasty, open_store(url) as store:
        assert (hasty.queue("a", " Find\na lamp ", ANN), hasty.queue("a", "Other")) == (True, False)
        end(hasty, "brief")
        wait_until(lambda: not store.states(["brief"]))
        assert listed(store, "a") == RunSummary("a", "idle", title="Find a lamp", labels=ANN)
        assert (present_view(store, "a").status, store.remove(0), store.delete("a")) == ("idle", 0, "live")
        assert claim(store, "a", labels={"worker": "7"}) == "ok"
        assert listed(store, "a") == RunSummary("a", title="Find a lamp", labels=ANN | {"worker": "7"})
        assert ids(store, labels={"worker": "7"}) == ["a"]


@pytest.mark.parametrize(
    "labels", [{"user": 7}, {"": "x"}, {"user": "x" * 201}, {"user": "\ud800"}, ["user"]]
)
def test_a_label_that_cannot_be_kept_as_it_is_is_refused(tmp_path, labels):
    with pytest.raises(ValueError, match="label"):
        open_store(f"sqlite:///{tmp_path}/runs.db").queue("a", labels=labels)


def test_a_stop_ends_a_queued_run_for_its_viewers_and_its_worker(url, store):
    store.queue("a")
    with ThreadPoolExecutor() as pool:
        viewer = pool.submit(final, url + "?run=a")
        assert (store.put_stop("a"), store.put_stop("a")) == (True, False)
    assert viewer.result().status == listed(store, "a").status == "cancelled"
    assert claim(store, "a") == "stopped"


def test_held_work_dies_with_its_process_and_does_not_begin_after_a_stop(url, store):
    with open_store(url + "?silence=0.01") as hasty:
        claim(hasty, "dead", summary=RunSummary("dead", "idle"))
    claim(store, "held", summary=RunSummary("held", "idle"))
    wait_until(lambda: statuses(store) == [("held", "idle"), ("dead", "incomplete")])
    assert store.put_stop("held")
    assert claim(store, "held", summary=RunSummary("held")) == "stopped"


def test_one_claim_wins_and_may_be_repeated(url, store):
    store.queue("queued")
    for run_id in "queued", "new":
        stores = {name: open_store(url) for name in "abcdef"}
        receipts = together(
            *(
                lambda name=name, run_id=run_id, its=its: claim(its, run_id, name)
                for name, its in stores.items()
            )
        )
        assert sorted(receipts) == ["ok", *["taken"] * 5]
        assert claim(store, run_id, "abcdef"[receipts.index("ok")]) == "ok"
    assert ids(store) == ["new", "queued"]


def test_a_run_that_has_ended_or_died_cannot_be_claimed(url, store):
    end(store, "ended")
    with open_store(url + "?silence=0.01") as hasty:
        claim(hasty, "dead")
    state_when(store, "dead", lambda state: state.is_silent)
    assert claim(store, "ended", "late") == claim(store, "dead", "late") == "ended"


def test_beats_keep_a_run_alive_and_stored_and_make_none(url):
    with open_store(url + "?silence=1&keep=0.01") as store:
        claim(store, "beating", events=[TEXT])
        claim(store, "silent")
        wait_until(lambda: store.beat(["beating", "unknown"]) or not store.states(["silent"]))
        assert statuses(store) == [("beating", "running")]
        assert present_view(store, "beating").text == "x"


def test_an_answer_and_a_timeout_never_both_win(store):
    for run_id in map(str, range(15)):
        ask(store, run_id)
        is_accepted, taken = together(
            lambda run_id=run_id: store.put_answer(run_id, "q", YES),
            lambda run_id=run_id: store.withdraw(run_id, "q", "1"),
        )
        assert taken == store.withdraw(run_id, "q", "1") == (YES if is_accepted else None)


def test_no_answer_is_taken_after_a_stop_or_the_deadline_but_an_earlier_one_stands(store):
    for run_id, timeout in ("stopped", None), ("late", 0.01), ("early", 600):
        ask(store, run_id, timeout)
    state = store.states(["early"])["early"]
    assert state.open_questions["q"].deadline == pytest.approx(state.now + 600, abs=30)
    assert store.put_answer("early", "q", YES)
    assert store.put_stop("early")
    assert store.put_stop("stopped")
    wait_until(lambda: not ids(store, waiting=True))
    assert [store.put_answer(run_id, "q", YES) for run_id in ("stopped", "late")] == [False, False]
    assert [store.withdraw(run_id, "q", "1") for run_id in ("stopped", "late", "early")] == [None, None, YES]


def test_a_pause_waits_for_however_long_and_its_first_answer_queues_one_run(url):
    with open_store(url + "?keep=0.3") as store:
        pause(store, "a", '{"cart":"secret"}', title="Buy", labels=ANN)
        end(store, "brief")
        wait_until(lambda: not store.states(["brief"]))
        assert (store.remove(0), store.resumptions(), ids(store, waiting=True)) == (0, [], ["a"])
        assert "secret" not in repr([store.states(["a"]), store.read({"a": None}, 0)])

        answers = [Answer("1", f"next-{number}", str(number)) for number in range(5)]
        accepted = together(*(lambda given=given: store.put_answer("a", "q", given) for given in answers))
        [winner] = [given for given, is_accepted in zip(answers, accepted, strict=True) if is_accepted]
        wait_until(lambda: not store.states(["a"]))  # it waits no longer, so it expires
        assert store.summaries() == [RunSummary(winner.id, "idle", title="Buy", labels=ANN)]
        assert store.resumptions() == [Resumption(winner.id, winner.value, '{"cart":"secret"}')]
        assert (claim(store, winner.id), store.resumptions()) == ("ok", [])


def test_an_answered_pause_names_its_next_run_and_lets_go_of_its_state(store):
    pause(store, "a")
    assert [store.put_answer("a", "q", YES) for _ in range(2)] == [True, True]
    run = listed(store, "a")
    assert (run.status, run.waiting, run.next_run, store._private("a")) == (
        "needs_input",
        False,
        "next",
        None,
    )
    end(store, "next")
    assert store.put_answer("a", "q", YES)  # a very late retry
    assert (store._private("next"), store.resumptions(), ids(store)) == (None, [], ["next", "a"])


def test_a_stop_takes_back_a_pause_or_the_run_that_its_answer_queued(store):
    pause(store, "paused")
    pause(store, "answered")
    store.put_answer("answered", "q", YES)
    claim(store, "pausing")
    assert [store.put_stop(run_id) for run_id in ("paused", "next", "pausing")] == [True] * 3
    pause(store, "pausing")
    assert not store.put_answer("paused", "q", YES)
    assert (ids(store, waiting=True), store.resumptions()) == ([], [])
    assert [store._private(run_id) for run_id in ids(store)] == [None] * 4


def answer_and_die(url, run_id, steps):
    """Dies at once, just before the store's so-manyth statement or command."""
    store = open_store(url)
    owner, name = (store._client, "connected") if hasattr(store, "_client") else (store, "_transaction")
    real, left = getattr(owner, name), iter(range(steps))

    def counted(*arguments, **options):
        if next(left, None) is None:
            os._exit(1)
        return real(*arguments, **options)

    setattr(owner, name, counted)
    store.put_answer(run_id, "q", Answer("1", f"after-{run_id}", "true"))


def test_wherever_an_answer_is_cut_off_it_is_refused_or_queues_exactly_one_run(url, store):
    for steps in range(100):
        pause(store, run_id := str(steps))
        process = multiprocessing.get_context("fork").Process(
            target=answer_and_die, args=(url, run_id, steps)
        )
        process.start()
        process.join()
        run, resumptions = listed(store, run_id), store.resumptions()
        assert run.waiting is (run.next_run is None)
        assert resumptions == ([] if run.waiting else [Resumption(run.next_run, "true", '"cart"')])
        assert [claim(store, run.next_run) for _ in resumptions] == ["ok"] * len(resumptions)
        assert store.resumptions() == []
        if process.exitcode == 0:
            break
    assert 3 <= steps < 99
    assert ids(store, waiting=True)[-1] == "0"


def test_a_listener_hears_of_a_resumption(store):
    pause(store, "a")
    heard = []
    with store.listening(None, heard.append):
        wait_until(lambda: heard)
        store.put_answer("a", "q", YES)
        wait_until(lambda: "next" in heard)


def test_delete_takes_any_run_but_a_live_one_and_frees_its_id(store):
    pause(store, "paused", labels=ANN)
    end(store, "ended", labels=ANN)
    claim(store, "live")
    outcomes = [store.delete(run_id) for run_id in ("paused", "ended", "live", "ended")]
    assert outcomes == ["ok", "ok", "live", "missing"]
    assert (ids(store), store.read({"ended": None}, 0), store._private("paused")) == (["live"], {}, None)
    end(store, "ended", TEXT, RESULT, labels=BOB)
    assert (ids(store, labels=ANN), ids(store), present_view(store, "ended").text) == (
        [],
        ["ended", "live"],
        "x",
    )


def test_a_reader_of_arrivals_misses_no_run_of_many_writers(url, store):
    def add(name):
        with open_store(url) as own:
            for number in range(15):
                own.queue(f"{name}{number}")

    seen, offset = [], None
    with ThreadPoolExecutor() as pool:
        writers, is_over = [pool.submit(add, name) for name in "abcd"], False
        while not is_over:
            is_over = all(writer.done() for writer in writers)
            for offset, run_id in store.arrivals(offset):  # noqa: B007, B020
                seen.append(run_id)
            time.sleep(0.001)
    assert len(seen) == 60
    assert seen[::-1] == ids(store, 100)


def test_a_preview_is_shown_only_while_its_question_is_open(url, store):
    schema = {"type": "boolean", "x-preview": "rm -r build"}
    data = {"stage": "q", "status": "running", "question": {"message": "Run?", "schema": {"type": "boolean"}}}
    event = json.dumps({"event": "progress", "data": data}, separators=(",", ":")).encode()
    store.append(Batch("a", "me", True, events=[event], questions={"q": Asked("1", json.dumps(schema))}))
    views = watch(url + "?run=a")
    assert next(views).stages[0].question.preview == "rm -r build"
    views.close()
    assert present_view(store, "a").stages[0].question.schema == schema
    store.withdraw("a", "q", "1")
    assert "rm -r" not in repr([present_view(store, "a"), store.states(["a"])])


def test_a_summary_made_from_a_log_starts_at_its_first_time():
    log = [b'{"event":"text","data":{"delta":"a"}}', b'{"event":"text","data":{"delta":"b"},"at":7}']
    assert summary_of_log("a", [*log, b'{"event":"result","data":1,"at":9}']).started_at == 7
