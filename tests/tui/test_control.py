"""Answering a question, and stopping a run in a store."""

import sys
import threading
import time
from contextlib import suppress
from functools import partial
from textwrap import dedent

import pytest
from pydantic import BaseModel

from progress_adapters import Emitter
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.stores.errors import NotOpenError
from progress_adapters.tui import question_box
from progress_adapters.tui.run_display import RunDisplay
from tests.support import COMMAND, wait_until
from tests.tui.screens import Script, stage
from tests.tui.terminal import Terminal

YES_OR_NO = {"type": "boolean"}


class Stored(Script):
    """A source with a way back, which notes what it is asked."""

    def __init__(self, refusal=None):
        super().__init__("store")
        self.requests, self.refusal = [], refusal

    async def stop(self, run_id):
        return self._take(run_id)

    async def answer(self, run_id, stage, value):
        self._take((run_id, stage, value))

    def _take(self, request):
        if self.refusal:
            raise self.refusal
        self.requests.append(request)
        return True


def asks(schema, key="q", message="Buy the lamp?"):
    return stage(key, "running", kind="question", question={"message": message, "schema": schema})


@pytest.mark.parametrize(
    ("schema", "shown", "keys", "value"),
    [
        (YES_OR_NO, "Yes", ["y"], True),
        (YES_OR_NO, "Yes", ["left", "enter"], True),
        (YES_OR_NO, "No", ["enter"], False),
        ({"enum": ["red", "[/]\x1b[2Jgreen", 3]}, "[/]green", ["right", "enter"], "[/]\x1b[2Jgreen"),
        (
            {"enum": [f"a long choice, number {n}" for n in range(30)]},
            "number 0",
            ["up", "enter"],
            "a long choice, number 29",
        ),
        ({"const": "go on", "type": "string"}, "go on", ["enter"], "go on"),
        ({"enum": [True, "ask later"]}, "Yes", ["enter"], True),
        ({"type": "string"}, "your answer", [*"qx42", "enter"], "qx42"),
        ({"type": "string"}, "your answer", [*"42", "enter"], "42"),
        ({"type": "integer"}, "a whole number", [*"42", "enter"], 42),
        ({"properties": {"[/]": {}}}, "[/]", [*"{}", "enter"], {"[/]": {}}),
        ({"type": ["string", "null"]}, "(optional)", [*"42", "enter"], "42"),
        ({"enum": ["Allow", "Reject"], "x-preview": "rm\x1b[8m -r"}, "│ rm\\x1b[8m -r", ["enter"], "Reject"),
        ({"type": "boolean", "x-deadline": 1e10}, "999h00m", ["n"], False),
        ({"enum": 5, "type": [], "properties": 1}, "text or JSON", [*"hi", "enter"], "hi"),
    ],
)
async def test_a_question_gets_the_controls_that_fit_it(watching, schema, shown, keys, value):
    async with watching(Stored(), run_id="r1", stay=False, size=(40, 12)) as ui:
        ui.source.send(asks(schema))
        await ui.sees("? Waiting for an answer", "Buy the lamp?", shown, "enter answer")
        await ui.press(*keys)
        await ui.sees("Answer sent")
        await ui.press("enter")
        ui.source.send(stage("q", "done"), ("result", 1))
        assert await ui.exit_code() == 0, "answering is not looking around, so the view closes"
        assert ui.source.requests == [("r1", "q", value)]


async def test_a_refused_answer_says_why_and_may_be_given_again(watching):
    async with watching(Stored(ValueError("It does [/] not fit.")), run_id="r1") as ui:
        ui.source.send(asks(YES_OR_NO))
        await ui.sees("Yes")
        await ui.pilot.click("Button")
        await ui.sees("It does [/] not fit.")
        ui.source.refusal = None
        await ui.press("n")
        await ui.loses("not fit")
        assert ui.source.requests == [("r1", "q", False)]


async def test_an_answer_that_came_second_is_told_so_even_after_the_view_has_closed(watching):
    async with watching(Stored(NotOpenError("It has been answered.")), run_id="r1") as ui:
        ui.source.send(asks(YES_OR_NO))
        await ui.sees("Yes", "enter answer")
        await ui.press("n")
        await ui.sees("Your answer was not used.")
        assert ui.app.printed[1].getvalue() == "Your answer was not used. It has been answered.\n"


async def test_questions_are_put_one_after_another(watching):
    async with watching(Stored(), run_id="r1") as ui:
        ui.source.send(asks(YES_OR_NO), asks({"type": "string"}, "second", "Which colour?"))
        await ui.sees("Yes", "enter answer")
        await ui.press("y")
        ui.source.send(stage("q", "done"))
        await ui.sees("Which colour?", "leave the field")
        await ui.press(*"red", "enter", "escape")
        await ui.sees("q leave")
        ui.source.send(stage("second", "done"))
        await ui.sees("Running")
        assert [request[1:] for request in ui.source.requests] == [("q", True), ("second", "red")]


async def test_a_model_is_a_field_for_each_of_its_fields(watching):
    class Order(BaseModel):
        item: str
        how_many: float = 1
        gift: bool = False

    async with watching(Stored(), run_id="r1") as ui:
        ui.source.send(asks(Order.model_json_schema()))
        await ui.sees("Item", "How Many  a number (default: 1)", "Yes / No (default: No)", "leave the field")
        await ui.press("enter", *".5", "enter", "y", "enter")
        await ui.sees("Item is needed.")
        await ui.press(*"tea", "up", "enter")
        await ui.sees("Answer sent")
        assert ui.source.requests == [("r1", "q", {"item": "tea", "how_many": 0.5, "gift": True})]


@pytest.mark.parametrize("key", ["y", "enter", "click"])
async def test_a_held_key_or_a_double_click_answers_only_the_first_question(watching, monkeypatch, key):
    for pause in "_FIRST_REPEAT_SECONDS", "_REPEAT_SECONDS":  # however slow this machine is
        monkeypatch.setattr(question_box, pause, 60)
    async with watching(Stored(), run_id="r1") as ui:
        press = partial(ui.pilot.click, "Button") if key == "click" else partial(ui.press, key)
        ui.source.send(asks(YES_OR_NO, "save", "Save a draft?"))
        await ui.sees("Yes", "enter answer")
        await press()
        ui.source.send(stage("save", "done"), asks(YES_OR_NO, "delete", "Delete all files?"))
        await ui.sees("Delete all files?", "Waiting for an answer", "Yes", "enter answer")
        for _ in range(3):
            await press()
        assert [request[1] for request in ui.source.requests] == ["save"]
        await ui.press("n")
        await ui.until(lambda: ui.source.requests[1:] == [("r1", "delete", False)])


async def test_escape_leaves_the_field_even_if_a_frame_is_painted_at_once(watching, monkeypatch):
    def leave_and_paint(display, leave=RunDisplay.action_follow):
        leave(display)
        display.app.paint(display.app.session)

    monkeypatch.setattr(RunDisplay, "action_follow", leave_and_paint)
    async with watching(Stored(), run_id="r1") as ui:
        ui.source.send(asks({"type": "string"}))
        await ui.sees("leave the field")
        await ui.press("escape")
        await ui.sees("q leave")


async def test_without_a_way_back_a_question_is_only_shown(watching):
    async with watching() as ui:
        ui.source.send(asks(YES_OR_NO))
        await ui.sees("Buy the lamp?", "x cancel")
        assert "Yes" not in ui.text


async def test_x_asks_first_and_the_run_is_stopping_until_its_worker_ends_it(watching):
    async with watching(Stored(), run_id="r1") as ui:
        ui.source.send(stage("a", "running"))
        await ui.sees("Running", "x stop")
        await ui.press("x")
        await ui.sees("Stop the run?")
        await ui.press("n")
        assert not ui.source.requests
        await ui.press("x", "y")
        await ui.sees("Stopping")
        assert (ui.source.requests, ui.app.session.runs[0].ended) == (["r1"], False)
        ui.source.send(("result", "it came first"))
        await ui.sees("Succeeded")


async def test_a_stop_that_is_refused_says_why(watching):
    async with watching(Stored(ConnectionError("The store is away.")), run_id="r1") as ui:
        ui.source.send(stage("a", "running"))
        await ui.sees("Running")
        await ui.press("x", "y")
        await ui.sees("The store is away.", "Running")


async def test_q_only_leaves(watching):
    async with watching(Stored(), run_id="r1") as ui:
        ui.source.send(stage("a", "running"))
        await ui.sees("Running", "q leave")
        await ui.press("q")
        assert await ui.exit_code() == 5
        assert not ui.source.requests


@pytest.mark.slow
def test_run_live_asks_in_the_terminal():
    script = """
        from progress_adapters import run_live

        def work(emit):
            return emit.ask("Buy lamps?", answer_type=bool) and emit.ask("How many?", answer_type=int)

        print("bought", run_live(work).result)
    """
    with Terminal(sys.executable, "-c", dedent(script)) as terminal:
        terminal.wait_for("←→ choose")
        terminal.press("y")
        terminal.wait_for("leave the field")
        terminal.press("\r")
        terminal.wait_for("must be a whole number")
        terminal.press("3\r")
        assert terminal.exit_code() == 0
        assert terminal.scrollback.endswith("bought 3\n")


@pytest.mark.slow
def test_a_run_in_a_real_store_is_left_then_answered_then_stopped(tmp_path):
    store, answers = f"sqlite:///{tmp_path}/runs.db", []

    def work():
        with suppress(StoppedError), Emitter(store, run_id="r1") as emit:
            answers.append(emit.ask("Buy the lamp?", answer_type=bool, timeout=90))
            with emit.stage("Paying") as paying:
                for step in range(1000):
                    paying.update(completed=step)
                    time.sleep(0.05)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    wait_until((tmp_path / "runs.db").exists)
    with Terminal(*COMMAND, "watch", f"{store}?run=r1") as terminal:
        terminal.wait_for("←→ choose")
        terminal.press("q")
        assert terminal.exit_code() == 5
        assert "Stopped watching" in terminal.scrollback
    with Terminal(*COMMAND, "watch", f"{store}?run=r1") as terminal:
        terminal.wait_for("←→ choose")
        terminal.press("y")
        terminal.wait_for("Paying")
        terminal.press("x")
        terminal.wait_for("Stop the run?")
        terminal.press("y")
        terminal.wait_for("■ Cancelled")
        assert "may still be working" not in terminal.text
    worker.join(30)
    assert (answers, worker.is_alive()) == ([True], False)
