import asyncio
import io
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from pydantic import BaseModel, Field

from progress_adapters import DeliveryError, Emitter, PublicError
from progress_adapters.emitter.sink import Sink
from progress_core import Tracker
from tests.support import view_of, wait_until


class Order(BaseModel):
    order_id: int = Field(alias="orderId")
    due: date


class Wire(io.BytesIO):
    @property
    def events(self):
        return [json.loads(line) for line in self.getvalue().splitlines()]

    @property
    def view(self):
        return view_of(self.getvalue())

    @property
    def rows(self):
        return {stage.key: stage.status for stage in self.view.stages}


@pytest.fixture
def wire():
    return Wire()


def test_a_run_on_the_wire(wire):
    with Emitter(wire, timings=False) as emit:
        with emit.stage("query", "Querying products"):
            emit.text("Found one")
        emit.add_usage(input_tokens=2, cost_usd=0.5)
        emit.add_usage(input_tokens=3, output_tokens=1)
        emit.result([1])
    assert [(event["id"], event["event"], event["data"]) for event in wire.events] == [
        (1, "progress", {"stage": "query", "status": "running", "label": "Querying products"}),
        (2, "text", {"delta": "Found one"}),
        (3, "progress", {"stage": "query", "status": "done"}),
        (4, "usage", {"input_tokens": 2, "cost_usd": 0.5}),
        (5, "usage", {"input_tokens": 5, "output_tokens": 1, "cost_usd": 0.5}),
        (6, "result", [1]),
    ]


def test_an_exception_is_logged_and_raised_but_not_sent(wire, caplog):
    with pytest.raises(KeyError), Emitter(wire) as emit, emit.stage("outer"), emit.stage("inner"):
        raise KeyError("hunter2")
    assert wire.rows == {"outer": "failed", "outer/inner": "failed"}
    assert (wire.view.status, wire.view.error.remote_code) == ("failed", "internal_error")
    assert b"hunter2" not in wire.getvalue()
    assert b"KeyError" not in wire.getvalue()
    assert caplog.messages == [
        "The stage 'outer/inner' failed: KeyError('hunter2')",
        "The work failed: KeyError('hunter2')",
    ]


@pytest.mark.parametrize("wrap", [lambda error: error, lambda error: ExceptionGroup("", [OSError(), error])])
def test_a_public_error_is_sent(wire, wrap):
    with pytest.raises((PublicError, ExceptionGroup)), Emitter(wire) as emit, emit.stage("query"):
        raise wrap(PublicError("The shop is closed", code="closed"))
    assert (wire.view.error.message, wire.view.error.remote_code) == ("The shop is closed", "closed")
    assert wire.view.stages[0].detail == "The shop is closed"


@pytest.mark.parametrize("cancellation", [asyncio.CancelledError, KeyboardInterrupt])
def test_cancellation(wire, cancellation):
    with pytest.raises(cancellation), Emitter(wire) as emit, emit.stage("query"):
        raise cancellation
    assert (wire.view.status, wire.rows) == ("cancelled", {"query": "unfinished"})
    with pytest.raises(asyncio.CancelledError):
        emit.text("from a thread that is still at work")


def test_leaving_without_a_result_is_an_error(wire):
    with Emitter(wire) as emit, emit.stage("query"):
        pass
    assert (wire.view.status, wire.view.error.remote_code) == ("failed", "no_result")


def test_a_run_has_one_ending(wire):
    with Emitter(wire) as emit:
        emit.needs_input("Which shop?")
        for late in (lambda: emit.result(1), lambda: emit.error("No"), lambda: emit.text("More")):
            with pytest.raises(RuntimeError, match="has ended"):
                late()
    assert [event["event"] for event in wire.events] == ["stop"]
    assert (wire.view.status, wire.view.error.message) == ("needs_input", "Which shop?")


def test_a_result_waits_for_the_stages_around_it(wire):
    with Emitter(wire) as emit:
        with emit.stage("compose"):
            emit.result(1)
            assert emit.ended
            assert len(wire.events) == 1
            with pytest.raises(RuntimeError, match="only one ending"):
                emit.result(2)
        assert (wire.view.result, wire.rows) == (1, {"compose": "done"})


def test_a_stage_that_raises_after_the_result_takes_it_back(wire):
    def work():
        with Emitter(wire) as emit, emit.stage("commit"):
            emit.result(1)
            raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        work()
    assert wire.view.status == "failed"


async def test_an_error_fails_the_stages_around_it_and_no_others(wire):
    async def bystander():
        with emit.stage("other"):
            await asyncio.sleep(0)

    async def culprit():
        with emit.stage("pay"):
            emit.error("Card declined", code="declined")

    async with Emitter(wire) as emit:
        with emit.stage("all"):
            await asyncio.gather(bystander(), culprit())
    assert wire.rows == {"all": "failed", "all/other": "unfinished", "all/pay": "failed"}
    assert wire.events[-1]["data"] == {"message": "Card declined", "code": "declined"}


@pytest.mark.parametrize("bad", [None, float("nan"), object(), b"\xff", {"orderId": "hunter2"}])
def test_an_invalid_result_is_never_sent(wire, bad):
    result_type = Order if isinstance(bad, dict) else None
    with pytest.raises(ValueError, match="result is invalid"), Emitter(wire, result_type=result_type) as emit:
        emit.result(bad)
    assert [event["data"] for event in wire.events] == [
        {"message": "The agent's result failed validation.", "code": "invalid_result"}
    ]


def test_a_model_is_sent_as_its_reader_will_validate_it():
    order, tracker = Order(orderId=7, due=date(2030, 1, 2)), Tracker(result_type=Order)
    with Emitter(tracker, result_type=Order) as emit:
        with pytest.raises(ValueError, match="orderId"):
            emit.result({})
        emit.result(order)
    assert tracker.view.result == order


async def test_stages_nest_across_gather_and_namesakes_keep_their_rows(wire):
    async def fetch():
        with emit.stage("fetch"):
            await asyncio.sleep(0)
            with emit.stage("parse"):
                await asyncio.to_thread(read)

    def read():
        with emit.stage("read"):
            pass

    with Emitter(wire) as emit, emit.stage("all"):
        await asyncio.gather(fetch(), fetch())
    assert [(stage.key, stage.label, stage.depth) for stage in wire.view.stages] == [
        ("all", "all", 0),
        ("all/fetch", "fetch", 1),
        ("all/fetch/parse", "parse", 2),
        ("all/fetch/parse/read", "read", 3),
        ("all/fetch#2", "fetch", 1),
        ("all/fetch#2/parse", "parse", 2),
        ("all/fetch#2/parse/read", "read", 3),
    ]


def test_a_retry_takes_its_rows_again_and_other_work_does_not(wire):
    with Emitter(wire) as emit:
        for fails in (True, False, False):
            with emit.stage("query") as query:
                with emit.stage("connect"):
                    pass
                if fails:
                    query.fail()
        for page in ("a.html", "b.html"):
            with emit.stage("fetch", page) as fetch:
                fetch.fail("404")
    assert [(stage.key, stage.status, stage.attempt) for stage in wire.view.stages] == [
        ("query", "done", 2),
        ("query/connect", "done", 2),
        ("query#2", "done", 1),
        ("query#2/connect", "done", 1),
        ("fetch", "failed", 1),
        ("fetch#2", "failed", 1),
    ]


def test_awkward_names_and_depths_still_give_a_valid_stream(wire):
    def descend(levels):
        with emit.stage("x" * 300):
            if levels:
                descend(levels - 1)

    with Emitter(wire) as emit:
        descend(40)
        for name in ("a#2", "a", "a", "\ud83d", "\ud83e"):
            with emit.stage(name):
                pass
        emit.result(1)
    assert (wire.view.status, wire.view.warnings, len(wire.view.stages)) == ("succeeded", (), 46)


def test_threads_keep_the_ids_in_order(wire):
    def work(_):
        with emit.stage("tool", parent=tools):
            for _ in range(50):
                emit.text("x")

    with Emitter(wire) as emit, emit.stage("tools") as tools, ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))
    assert [event["id"] for event in wire.events] == list(range(1, len(wire.events) + 1))
    assert [stage.parent for stage in wire.view.stages] == [None, *["tools"] * 16]
    assert wire.view.text == "x" * 800


def test_two_emitters_do_not_share_stages(wire):
    inner = Wire()
    with Emitter(wire) as one, one.stage("a"), Emitter(inner) as other, other.stage("b"), one.stage("c"):
        pass
    assert (list(wire.rows), list(inner.rows)) == (["a", "a/c"], ["b"])


def test_updates_are_throttled_and_the_last_is_never_lost(wire):
    threads = threading.active_count()
    with Emitter(wire) as emit, emit.stage("scan") as stage:
        for number in range(5000):
            stage.update(completed=number)
        stage.update("Nearly there", total=6000)
        wait_until(lambda: wire.view.stages[0].detail)  # with no further call to push it out
        assert wire.view.stages[0].completed == 4999
        stage.update(completed=5999)
        stage.update(completed=6000)
    row = wire.view.stages[0]
    assert (row.status, row.completed, row.total, row.detail) == ("done", 6000, 6000, "Nearly there")
    assert len(wire.events) <= 4 + 10.5 * (wire.events[-1]["at"] - wire.events[0]["at"])
    wait_until(lambda: threading.active_count() <= threads)


def test_wrong_calls_raise_and_send_nothing(wire):
    with Emitter(wire) as emit:
        with emit.stage("scan") as stage:
            for wrong in (lambda: stage.update(completed=-1), lambda: emit.text(3), emit.stage("").__enter__):
                with pytest.raises(ValueError, match=r"completed|delta|name"):
                    wrong()
        with pytest.raises(RuntimeError, match="has ended"):
            stage.update("Late")
    assert len(wire.events) == 3


def test_parts_add_to_a_run_that_they_do_not_end(tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("an older run\n")
    with Emitter(path, run_id="r") as emit:
        with emit.stage("shards") as shards:
            for name in ("east", "west", "west"):
                with Emitter(path, run_id="r", part=name, parent=shards.key) as part, part.stage("scan"):
                    part.text(name[0])
                    with pytest.raises(RuntimeError, match="own emitter"):
                        part.result(1)
        emit.result(2)
    view = view_of(path.read_bytes())
    assert (view.run_id, view.result, view.text, view.warnings) == ("r", 2, "eww", ())
    assert [(stage.key, stage.parent, stage.attempt) for stage in view.stages] == [
        ("shards", None, 1),
        ("east:scan", "shards", 1),
        ("west:scan", "shards", 2),
    ]


class Flaky(Sink):
    def __init__(self, fails_at):
        self.tracker, self.fails_at, self.closes = Tracker(), fails_at, 0

    def write(self, event):
        if event.id == self.fails_at:
            raise OSError("no room")
        self.tracker.push(event)

    def close(self):
        self.closes += 1
        if self.fails_at == "close":
            raise OSError("no room")


@pytest.mark.parametrize("fails_at", [1, 2, 3, 4, 5, "close"])
def test_a_lost_event_reaches_the_author_even_if_caught_once(fails_at):
    def work():
        with Emitter(sink) as emit:
            try:
                with emit.stage("scan") as stage:
                    stage.update("One")
                    emit.text("Two")
            except DeliveryError:
                pass
            emit.result(1)

    sink = Flaky(fails_at)
    with pytest.raises(DeliveryError, match="no room"):
        work()
    assert sink.closes == 1
    if fails_at != "close":
        assert sink.tracker.view.error.remote_code == "delivery_failed"


def test_standard_output_is_utf8_whatever_its_encoding_and_needs_no_server_library():
    script = """if True:
        import sys
        from progress_adapters import *
        with Emitter("-") as emit:
            emit.result("商品")
        assert not {"starlette", "textual", "httpx2"} & set(sys.modules)
    """
    done = subprocess.run(
        [sys.executable, "-c", script], env={"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert view_of(done.stdout).result == "商品"


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [(3, {}, "Give a path"), ("ftp://u:pw@host", {}, "a ftp:// URL"), ("-", {"parent": "a"}, "needs part")],
)
def test_a_wrong_destination(to, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Emitter(to, **options)


def test_stages_started_by_hand_overlap_without_nesting(wire):
    with Emitter(wire) as emit:
        with emit.stage("agent", kind="agent"):
            read, edit = (emit.start(name, kind="tool", subject="a.py") for name in ("read", "edit"))
        emit.start("parse", parent=read).fail("Bad syntax")
        read.finish("3 lines")
        read.fail("Too late")
        emit.result(1)
        assert wire.events[-1]["event"] == "progress"
        edit.finish()
        assert wire.view.result == 1
    assert [(s.key, s.status, s.kind, s.subject, s.detail) for s in wire.view.stages] == [
        ("agent", "done", "agent", None, None),
        ("agent/read", "done", "tool", "a.py", "3 lines"),
        ("agent/read/parse", "failed", None, None, "Bad syntax"),
        ("agent/edit", "done", "tool", "a.py", None),
    ]


def test_a_stage_that_is_never_ended_is_unfinished(wire):
    with Emitter(wire) as emit:
        emit.start("forgotten")
        emit.result(1)
    assert (wire.view.result, wire.rows) == (1, {"forgotten": "unfinished"})


def test_a_run_can_end_as_truncated(wire):
    with Emitter(wire) as emit:
        emit.truncated("Out of turns")
    error = wire.view.error
    assert (wire.view.status, error.code, error.message) == ("incomplete", "truncated", "Out of turns")
