"""The seam, as the author of a dialect meets it."""

from dataclasses import dataclass
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from progress_core import Dialect
from tests.dialects.streams import as_lines, minagent
from tests.support import view_of


def told(*steps, **options):
    """The view of a dialect that takes one of these steps for each frame."""

    class Scripted(Dialect):
        name = "scripted"

        def read(self, frame):
            steps[frame.number - 1](self.run)

    return view_of(b"data: {}\n\n" * len(steps), dialect=Scripted, **options)


def saying(*deltas):
    return [lambda run, delta=delta: run.text(delta) for delta in deltas]


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        (" <think>a </thin b</think>\n Hi", "Hi"),
        ("<thinker> Hi", "<thinker> Hi"),
        ("  Hi <think>a</think>", "  Hi <think>a</think>"),
        ("<thi", "<thi"),
        ("<thinking>a </think> b</thinking>Hi", "Hi"),
        ("a\nb\n</think>\n\nHi", "Hi"),
        ("a\r\n</think>\r\nHi\n</think>\n", "Hi\n</think>\n"),
        ("a\n</think>", ""),
        ("Strip `</think>`, as in\n</think> this.", "Strip `</think>`, as in\n</think> this."),
        ("So:\n```\n</think>\n```", "So:\n```\n</think>\n```"),
        ("So:\n<think>\n</think>\nHi", "So:\n<think>\n</think>\nHi"),
    ],
)
@given(data=st.data())
def test_a_think_block_is_found_however_it_is_cut(sent, shown, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(sent)))))
    deltas = [sent[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    view = told(*saying(*deltas), lambda run: run.succeed())
    assert view.text == view.result == shown


def test_minagent_keeps_a_think_block():
    assert view_of(as_lines(minagent(["<think>a</think>b"]))).text == "<think>a</think>b"


def test_each_message_may_open_with_thinking():
    view = told(*saying("<think>a</think>One"), lambda run: run.new_message(), *saying("<think>b</think>Two"))
    assert view.text == "One\n\nTwo"


def test_details_are_shown_only_on_request_and_are_short():
    steps = (
        lambda run: run.start("c", "x" * 300, details="SECRET\n" * 300),
        lambda run: run.finish("c", status="failed", details={"error": "SECRET"}),
    )
    assert "SECRET" not in told(*steps).model_dump_json()
    [stage] = told(*steps, tool_details=True).stages
    assert (len(stage.label), stage.status) == (200, "failed")
    assert stage.detail.endswith('… → {"error": "SECRET"}')
    assert len(stage.detail) < 400


def test_ids_that_are_reused_or_look_alike_get_their_own_stages():
    ids = ["a", "a", "a#2", "", "x" * 500, "x" * 501]
    view = told(*(lambda run, call_id=call_id: run.finish(call_id, "Tool") for call_id in ids))
    assert len(view.stages) == len(ids)


def test_a_step_that_raises_is_a_warning_and_spoils_only_an_assembled_result():
    broken = [*saying("Hi"), lambda run: 1 / 0]
    assert told(*broken, lambda run: run.succeed()).error.code == "lost_data"
    view = told(*broken, lambda run: run.succeed({"ok": True}))
    assert (view.status, [warning.code for warning in view.warnings]) == ("succeeded", ["invalid_event"])


def test_a_held_failure_does_not_give_way_to_success():
    view = told(lambda run: run.fail("No", hold=True), *saying("Hi"), lambda run: run.succeed())
    assert (view.status, view.text) == ("failed", "Hi")


def planning(*lists, **options):
    return [lambda run, steps=steps: run.set_plan(steps, **options) for steps in lists]


def test_a_plan_that_is_sent_again_is_updated_in_place():
    lists = (
        [("Test", "in_progress"), ("Fix", "pending"), ("Ask", "pending"), ("Test", "pending")],
        [("Test", "completed"), ("Fix", "running"), ("Test", "pending")],
        [("Test", "done"), ("Fix", "done"), ("Test", "done")],
    )
    view = told(*planning(*lists, lists[-1]), lambda run: run.succeed("Fixed"))
    plan, *steps = view.stages
    assert (plan.kind, plan.status, plan.completed, plan.total, plan.attempt) == ("plan", "done", 3, 3, 1)
    assert [(step.label, step.status, step.parent) for step in steps] == [
        ("Test", "done", "plan"),
        ("Fix", "done", "plan"),
        ("Ask", "unfinished", "plan"),
        ("Test", "done", "plan"),
    ]
    assert view.warnings == ()


@pytest.mark.parametrize(("parent", "warned"), [(None, ["plan_unfinished"]), ("child", [])])
def test_a_success_warns_of_the_open_steps_of_its_own_plan(parent, warned):
    plan = planning([("Test", "done"), ("Fix", "pending")], parent=parent)
    view = told(lambda run: run.start("child"), *plan, lambda run: run.succeed("I gave up"))
    assert (view.status, [warning.code for warning in view.warnings]) == ("succeeded", warned)


class Lamp(BaseModel):
    sold: date = Field(alias="soldOn")


@dataclass
class Shelf:
    lamps: list[Lamp]


def test_a_result_may_be_a_model_or_a_dataclass():
    shelf = Shelf([Lamp(soldOn=date(2024, 5, 1))])
    assert told(lambda run: run.succeed(shelf)).result == {"lamps": [{"soldOn": "2024-05-01"}]}
    assert told(lambda run: run.succeed(shelf), result_type=Shelf).result == shelf
    assert told(lambda run: run.succeed(object())).error.code == "invalid_result"
