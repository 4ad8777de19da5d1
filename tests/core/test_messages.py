"""What a run tells a person about its end and its warnings."""

import pytest

from progress_core import EndOfInput, RunState, reduce
from tests.support import sse, view_of


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("no_events", "The stream ended before any event arrived."),
        ("truncated", "The answer was cut short by a limit."),
        ("needs_input", "The agent is waiting for input."),
        ("cancelled", "The run was cancelled."),
    ],
)
def test_an_end_without_a_message_is_explained(code, message):
    assert reduce(RunState(), EndOfInput(code=code)).view.error.message == message


def test_an_end_with_no_usual_explanation_names_its_code():
    assert "timeout" in reduce(RunState(), EndOfInput(code="timeout")).view.error.message


@pytest.mark.parametrize(("stages", "code"), [(None, "unknown_parent"), (["a"], "unknown_stage")])
def test_a_warning_shortens_a_long_stage_key(stages, code):
    stream = sse(("progress", {"stage": "k" * 200, "status": "running", "parent": "absent"}))
    (warning,) = view_of(stream, stages=stages).warnings
    assert warning.code == code
    assert f'"{"k" * 59}…"' in warning.message


def test_white_space_after_an_event_name_is_pointed_out():
    (warning,) = view_of(b'id: 1\nevent: text  \ndata: {"delta": "a"}\n\n').warnings
    assert "White space" in warning.message
