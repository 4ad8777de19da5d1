"""Questions and stop requests, on a sink of the tests' own."""

import asyncio
import enum
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel

from progress_adapters import Emitter, ProgressResponse
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.emitter.sink import Sink
from progress_adapters.emitter.work import BACKLOG_BYTES, Work
from progress_adapters.testing import assert_run, replay
from progress_core import Tracker
from tests.support import wait_until


class Viewer(Sink):
    """Gives each question the next of `answers`, at once."""

    has_way_back = True

    def __init__(self, *answers):
        self.tracker, self.answers, self.questions = Tracker(), list(answers), []
        self.refusals = []

    @property
    def view(self):
        return self.tracker.view

    def listen(self, listener):
        self.stop, self.answer = listener.stop_requested, listener.answered

    def refuse(self, stage_key, reason):
        self.refusals.append(reason)

    def write(self, event):
        self.tracker.push(event)
        if question := getattr(event.data, "question", None):
            self.questions.append(question)
            if self.answers:
                self.answer(event.data.stage, self.answers.pop(0))


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Delivery(BaseModel):
    day: date


@pytest.mark.parametrize(
    ("answer_type", "schema", "sent", "answer"),
    [
        (bool, {"type": "boolean"}, False, False),
        (str, {"type": "string"}, "hunter2", "hunter2"),
        (Literal["a", "b"], {"enum": ["a", "b"]}, "b", "b"),
        (Literal["a"], {"enum": ["a"]}, "a", "a"),
        (Size, {"enum": ["s", "l"]}, "l", Size.LARGE),
        (Delivery, {"required": ["day"]}, {"day": "2030-01-02"}, Delivery(day=date(2030, 1, 2))),
        (int | None, {"anyOf": [{"type": "integer"}, {"type": "null"}]}, None, None),
    ],
)
async def test_a_question_is_a_stage_that_hides_its_answer(answer_type, schema, sent, answer):
    with Emitter(viewer := Viewer(sent, sent)) as emit, emit.stage("buy"):
        assert emit.ask("Which?", answer_type=answer_type) == answer
        assert await emit.ask_async("Which?", answer_type=answer_type) == answer
        emit.result(1)
    assert viewer.questions[0].message == "Which?"
    assert viewer.questions[0].schema.items() >= schema.items()
    assert_run(viewer.view, stages=dict.fromkeys(["buy", "buy/question-1", "buy/question-2"], "done"))
    stage = viewer.view.stages[1]
    assert (stage.kind, stage.label, stage.question, stage.detail) == ("question", "Which?", None, None)


async def test_a_late_answer_is_not_taken_for_the_next_question():
    with Emitter(viewer := Viewer()) as emit:
        with pytest.raises(TimeoutError):
            emit.ask("Buy?", timeout=0.01)
        again = asyncio.create_task(emit.ask_async("Buy?", timeout=0.05))
        await asyncio.sleep(0)
        viewer.answer("question-1", "late")
        with pytest.raises(TimeoutError):
            await again
        emit.result(1)
    assert_run(viewer.view, stages={"question-1": "unfinished", "question-2": "unfinished"})


def test_a_part_that_starts_again_asks_under_a_new_key():
    viewer = Viewer("one", "two")
    for expected in ("one", "two"):
        with Emitter(viewer, part="east") as part:
            assert part.ask("Which?") == expected
    assert len(viewer.view.stages) == 2


def even(number):
    if number % 2:
        raise ValueError("it is odd")
    return number


def test_an_answer_that_only_the_types_validator_refuses_is_asked_for_again():
    with Emitter(viewer := Viewer(3, 4)) as emit:
        emit.result(emit.ask("How many?", answer_type=Annotated[int, AfterValidator(even)]))
    assert_run(viewer.view, stages={"question-1": "done"}, result=4)
    assert viewer.refusals == ["The answer was not accepted: it is odd."]


def test_a_schema_names_an_enums_members_and_refuses_unknown_keys():
    with Emitter(viewer := Viewer("s", {"day": "2030-01-02"})) as emit:
        emit.result([emit.ask("Which?", answer_type=kind) for kind in (Size, Delivery)])
    assert viewer.questions[0].schema["enumNames"] == ["SMALL", "LARGE"]
    assert viewer.questions[1].schema["additionalProperties"] is False


def test_a_question_shows_its_deadline_and_the_verdict_says_that_no_answer_came():
    with pytest.raises(TimeoutError), Emitter(viewer := Viewer()) as emit:
        emit.ask("Buy?", timeout=0.01)
    assert viewer.questions[0].schema["x-deadline"] == pytest.approx(time.time(), abs=30)
    assert (viewer.view.error.remote_code, viewer.view.error.message) == (
        "no_answer",
        "No answer came in time.",
    )


def test_a_pause_ends_the_block_quietly():
    with Emitter(tracker := Tracker()) as emit:
        with pytest.raises(ValueError, match="state must be JSON"):
            emit.pause("Buy?", state=object())
        emit.pause("Buy?", answer_type=bool)
        pytest.fail("the work went on")
    assert_run(tracker.view, "needs_input", stages={"question-1": "unfinished"})


def test_without_a_way_back_the_run_needs_input_and_the_work_goes_no_further():
    with pytest.raises(StoppedError, match="sqlite://"), Emitter(tracker := Tracker()) as emit:
        emit.result(emit.ask("Buy the lamp?", answer_type=bool))
    assert_run(tracker.view, "needs_input", stages={"question-1": "unfinished"})
    assert tracker.view.error.message == "Buy the lamp?"
    with Emitter(Tracker(), part="east") as part, pytest.raises(RuntimeError, match="A part cannot ask"):
        part.ask("Buy?")


async def asks_async(emit):
    return await emit.ask_async("Buy?", answer_type=bool)


def asks(emit):
    return emit.ask("Buy?", answer_type=bool)


@pytest.mark.parametrize("work", [asks, asks_async])
async def test_a_response_cannot_ask(work, caplog):
    chunks = [chunk async for chunk in ProgressResponse(work).body_iterator]
    assert_run(replay(chunks), "needs_input")
    assert not caplog.records


@pytest.mark.parametrize("function", [asks, asks_async])
async def test_the_reader_of_a_work_can_answer(function):
    work, tracker = Work(function, (), None, can_ask=True), Tracker()
    async for chunk in work.chunks(BACKLOG_BYTES):
        tracker.feed(chunk)
        if (stage := tracker.view.stages[0]).question:
            with pytest.raises(ValueError, match=r"does not fit.*boolean"):
                work.answer(stage.key, "yes")
            await asyncio.to_thread(work.answer, stage.key, False)
            with pytest.raises(ValueError, match="not open"):
                work.answer(stage.key, True)
    await work.stop()
    assert_run(tracker.view, result=False)


def test_a_blocking_question_in_async_work_is_explained():
    async def blocks(emit):
        return emit.ask("Buy?")

    (work := Work(blocks, (), None)).run(Viewer())
    assert "ask_async" in str(work.raised)


@pytest.mark.parametrize("function", [asks, asks_async])
def test_stop_interrupts_a_question(function):
    work, viewer = Work(function, (), None), Viewer()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(work.run, viewer)
        wait_until(lambda: viewer.questions)
        viewer.stop()
        running.result(30)
    assert_run(viewer.view, "cancelled", stages={"question-1": "unfinished"})
    assert work.raised is None


def test_stop_reaches_sync_code_at_its_next_call():
    def work():
        with Emitter(viewer) as emit, emit.stage("scan") as stage:
            viewer.stop()
            assert (emit.ended, viewer.view.status) == (True, "running")
            with pytest.raises(asyncio.CancelledError) as inside:
                stage.update("More")
            assert not isinstance(inside.value, Exception)
            emit.result("too late")

    viewer = Viewer()
    with pytest.raises(StoppedError):
        work()
    assert_run(viewer.view, "cancelled", stages={"scan": "unfinished"})


def test_work_that_sees_the_stop_and_leaves_is_cancelled():
    with Emitter(viewer := Viewer()):
        viewer.stop()
    assert viewer.view.status == "cancelled"


@pytest.mark.parametrize("early", [True, False])
async def test_stop_cancels_the_block_and_spares_the_task_around_it(early):
    async def job():
        async with emitter:
            if not early:
                threading.Thread(target=viewer.stop).start()
            await asyncio.Event().wait()

    emitter = Emitter(viewer := Viewer())
    if early:
        viewer.stop()
    with pytest.raises(StoppedError):
        await job()
    viewer.stop()
    await asyncio.sleep(0.01)
    assert (viewer.view.status, asyncio.current_task().cancelling()) == ("cancelled", 0)


async def test_a_result_that_came_first_stands():
    async with Emitter(viewer := Viewer()) as emit:
        with emit.stage("commit") as stage:
            emit.result(1)
            viewer.stop()
            await asyncio.sleep(0.01)
            stage.update("Still saving")
    assert_run(viewer.view, result=1, stages={"commit": "done"})


async def test_a_stopped_thread_is_cancelled_only_once_it_has_left():
    started, go_on = threading.Event(), threading.Event()

    def slow(emit):
        with emit.stage("slow"):
            started.set()
            go_on.wait(30)
        return "too late"

    running = asyncio.create_task(Work(slow, (), None).run_async(viewer := Viewer()))
    await asyncio.to_thread(started.wait, 30)
    viewer.stop()
    await asyncio.sleep(0.05)
    assert viewer.view.status == "running"
    go_on.set()
    await running
    assert viewer.view.status == "cancelled"


def test_work_runs_to_its_end_on_any_destination():
    (work := Work(lambda emit, a, b: a / b, (1, 0), None)).run(tracker := Tracker(), run_id="r")
    assert (tracker.view.run_id, tracker.view.status, type(work.raised)) == ("r", "failed", ZeroDivisionError)
