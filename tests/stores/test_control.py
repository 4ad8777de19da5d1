"""Stops and answers, on every store."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue

import pytest

from progress_adapters import Emitter
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.emitter.store_sink import store_sink
from progress_adapters.sources.store import SharedReader, store_source
from progress_adapters.stores import control
from progress_adapters.stores.address import address_of
from progress_adapters.stores.errors import AnswerTooLargeError, InvalidAnswerError, NotOpenError
from progress_adapters.stores.fitting import MAX_ANSWER_BYTES, checked_answer
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import stored_so_far
from progress_adapters.stores.sql.sqlite import SqliteStore
from progress_adapters.stores.state import Answer, Asked, Batch
from progress_core import Event, Question
from progress_core.events import Progress
from tests.stores.runs import final, state_when, statuses, write
from tests.support import wait_until

SOON = 4  # seconds: less than a sink takes to look of its own accord


class Heard(Queue):
    def stop_requested(self):
        self.put("stop")

    def delivery_failed(self, error):
        self.put(error)

    def answered(self, stage_key, value):
        self.put((stage_key, value))


@contextmanager
def listening(url, run_id="a", *, joining=False):
    sink, heard = store_sink(url, run_id, is_part=joining), Heard()
    sink.listen(heard)
    sink.open()
    try:
        yield sink, heard
    finally:
        sink.close()


def ask(sink, store, stage="q", **schema):
    sink.write(Event("progress", Progress(stage=stage, status="running", question=Question("?", schema))))
    state_when(store, "a", lambda state: stage in state.questions and stage not in state.answers)


def end(sink, store, stage="q"):
    sink.write(Event("progress", Progress(stage=stage, status="done")))
    state_when(store, "a", lambda state: stage not in state.questions)


def test_a_stop_reaches_each_emitter_of_its_run_once(url, store):
    with (
        listening(url) as (_, owner),
        listening(url, joining=True) as (_, part),
        listening(url, "b") as (_, other),
    ):
        state_when(store, "a")
        assert control.stop(store, "a")
        assert control.stop(store, "a")
        assert owner.get(timeout=SOON) == part.get(timeout=SOON) == "stop"
        with pytest.raises(StoppedError), listening(url, joining=True):
            pass
        assert ("a", "running") in statuses(store)  # until its worker says otherwise
    assert owner.empty()
    assert other.empty()


def test_a_stop_cancels_an_emitter_and_its_part_leaves_quietly(url, store, caplog):
    def work(**options):
        with Emitter(url, run_id="a", **options) as emit, emit.stage("work"):
            try:
                emit.ask("Go on?")
            finally:
                if options:
                    state_when(store, "a", lambda state: state.is_closed)

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work), pool.submit(work, part="p")]
        state_when(store, "a", lambda state: len(state.questions) == 2)
        control.stop(store, "a")
    assert [type(worker.exception()) for worker in workers] == [StoppedError] * 2
    assert (final(url + "?run=a").status, caplog.text) == ("cancelled", "")
    assert state_when(store, "a").questions == {}


def test_there_is_nothing_to_stop_or_answer_in_an_ended_dead_or_unknown_run(url, store):
    write(url, "ended")
    with open_store(url + "?silence=0.01") as hasty:
        event = b'{"event":"text","data":{"delta":""}}'
        hasty.append(Batch("dead", "l-1", True, events=[event], questions={"q": Asked("1", "{}")}))
    state_when(store, "dead", lambda state: state.is_silent)
    for run_id in "ended", "dead":
        assert not control.stop(store, run_id)
        with pytest.raises(NotOpenError, match=r"has ended|was stopped"):
            control.answer(store, run_id, "q", 1)
    with open_store(url + "?run=job-*") as narrow:
        for where, run_id in (store, "unknown"), (narrow, "ended"):
            with pytest.raises(KeyError):
                control.stop(where, run_id)
            with pytest.raises(KeyError):
                control.answer(where, run_id, "q", 1)


def test_of_many_answers_one_wins_and_is_heard_once(url, store):
    def try_answer(number):
        try:
            control.answer(store, "a", "q", number)
        except NotOpenError:
            return None
        return number

    with listening(url) as (sink, heard), ThreadPoolExecutor(8) as pool:
        ask(sink, store, type="integer")
        [winner] = filter(None, pool.map(try_answer, range(1, 9)))
        assert heard.get(timeout=SOON) == ("q", winner)
        control.stop(store, "a")
        assert heard.get(timeout=SOON) == "stop"
    assert heard.empty()


def test_an_answer_that_does_not_fit_leaves_the_question_open(url, store):
    with listening(url) as (sink, heard):
        ask(sink, store, type="object", properties={"size": {"enum": ["S", "M"]}})
        for value, words in [("S", "not of type"), ({"size": "L"}, "size: 'L'"), (float("nan"), "not JSON")]:
            with pytest.raises(InvalidAnswerError, match=words):
                control.answer(store, "a", "q", value)
        with pytest.raises(AnswerTooLargeError):
            control.answer(store, "a", "q", {"note": "x" * MAX_ANSWER_BYTES})
        control.answer(store, "a", None, {"size": "M", "note": "my secret"})
        assert heard.get(timeout=SOON) == ("q", {"size": "M", "note": "my secret"})
        end(sink, store)
    assert "secret" not in repr(stored_so_far(store, "a")) + repr(store.states(["a"]))


def test_a_stage_that_asks_again_takes_no_answer_to_its_earlier_question(url, store):
    with listening(url) as (sink, heard):
        ask(sink, store)
        _, earlier = control.open_question(store, "a", "q")
        given = Answer(earlier.id, "1", "null")
        assert [store.put_answer("a", "q", given) for _ in range(2)] == [True, True]  # a retry
        assert heard.get(timeout=SOON) == ("q", None)
        end(sink, store)
        with pytest.raises(NotOpenError, match="no open question"):
            control.answer(store, "a", "q", 1)
        ask(sink, store)
        assert store.put_answer("a", "q", given)  # a late retry, which the new question does not take
        assert not store.put_answer("a", "q", given._replace(id="2"))
        ask(sink, store, "other 茶")
        with pytest.raises(NotOpenError, match=r'several.*"other 茶", "q"'):
            control.answer(store, "a", None, 2)
        control.answer(store, "a", "other 茶", 2)
        assert heard.get(timeout=SOON) == ("other 茶", 2)
    assert heard.empty()


async def test_a_source_stops_and_answers(url, store):
    source = store_source(url + "?run=a")
    with listening(url) as (sink, heard):
        ask(sink, store, type="boolean")
        await source.answer("a", "q", False)
        assert heard.get(timeout=SOON) == ("q", False)
        assert await source.stop("a")
        assert heard.get(timeout=SOON) == "stop"


def test_a_process_listens_with_one_thread_which_ends_with_its_last_run(url, store):
    before = set(threading.enumerate())

    def listeners():
        return [
            thread for thread in set(threading.enumerate()) - before if thread.name == "store notifications"
        ]

    wait_until(lambda: not any(thread.name == "store notifications" for thread in threading.enumerate()))
    with listening(url) as (_, first), listening(url, "b") as (_, second):
        for run_id, heard in ("a", first), ("b", second):
            state_when(store, run_id)
            control.stop(store, run_id)
            heard.get(timeout=SOON)
        assert len(listeners()) == 1
    wait_until(lambda: not listeners())


def test_a_relay_that_shuts_down_in_the_middle_of_a_poll_leaves_no_thread_listening(tmp_path, monkeypatch):
    is_polling, has_shut_down, has_subscribed = threading.Event(), threading.Event(), threading.Event()

    def subscribe_late(store, subscribe=SqliteStore._subscribe):
        is_polling.set()
        has_shut_down.wait(30)
        subscribe(store)
        has_subscribed.set()

    async def serve_briefly():
        reader = SharedReader(address_of(f"sqlite:///{tmp_path}/runs.db"))
        with reader.inbox_for("a"):
            await reader.poll()
            polling = asyncio.create_task(reader.poll())
            assert await asyncio.to_thread(is_polling.wait, 30)
            polling.cancel()

    monkeypatch.setattr(SqliteStore, "_subscribe", subscribe_late)
    before = set(threading.enumerate())
    asyncio.run(serve_briefly())
    has_shut_down.set()
    assert has_subscribed.wait(30)
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_a_schema_is_never_fetched_and_a_broken_one_takes_no_answer():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        remote = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema"}
        with pytest.raises(InvalidAnswerError, match="nothing is fetched"):
            checked_answer(1, remote)
        with pytest.raises(BlockingIOError):
            server.accept()
    for schema in '{"type":5}', '{"$ref":"#"}', '{"$schema":[]}':
        with pytest.raises(InvalidAnswerError, match="cannot be used"):
            checked_answer(1, json.loads(schema))
