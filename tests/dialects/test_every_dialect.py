"""What holds for all dialects."""

import json
import pickle
import subprocess
import sys
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from progress_core import Limits, Tracker
from progress_core.dialects import DIALECTS
from progress_core.dialects.frameworks import FRAMEWORKS
from tests.dialects.streams import ANSWERS, as_lines, as_sse, chunk, on_the_wire
from tests.support import FIXTURES, sse, view_of

each_dialect = pytest.mark.parametrize("dialect", ANSWERS)
DELTAS = ["one ", "two"]
ENDS_WITH_ITS_TEXT = ["ag-ui", "vercel", "openai-chat", "openai-responses", "anthropic", "codex", "a2a"]


def view_of_pushed(events, **options):
    tracker = Tracker(**options)
    for event in events:
        tracker.push(event)
    tracker.close()
    return tracker.view


def test_each_dialect_is_tested_here():
    """Frameworks have tests of their own."""
    assert set(ANSWERS) == {dialect.name for dialect in DIALECTS if dialect not in FRAMEWORKS}


@each_dialect
def test_it_is_recognised_in_sse_in_lines_and_as_objects(dialect):
    events = ANSWERS[dialect](DELTAS)
    view = view_of(on_the_wire(dialect, events), strict=True)
    assert (view.dialect, view.status, view.text.split()) == (dialect, "succeeded", ["one", "two"])
    assert view == view_of(b"A banner\n" + as_lines(events)) == view_of_pushed(events)
    assert view == view_of(on_the_wire(dialect, events).rstrip()) == view_of_pushed(events, dialect=dialect)
    if dialect != "minagent":
        assert view == view_of(as_sse(events))


@each_dialect
def test_no_cut_succeeds_without_the_result(dialect):
    stream = on_the_wire(dialect, ANSWERS[dialect](DELTAS)).rstrip()
    assert {view_of(stream[:end]).status for end in range(0, len(stream), 7)} == {"incomplete"}


@pytest.mark.parametrize("dialect", [name for name in ANSWERS if name != "minagent"])
def test_an_unknown_event_is_passed_over(dialect):
    first, *rest = ANSWERS[dialect](DELTAS)
    assert view_of(as_lines([first, {"type": "novelty", "n": 1}, *rest])) == view_of(as_lines([first, *rest]))


@pytest.mark.parametrize("dialect", ENDS_WITH_ITS_TEXT)
def test_a_torn_frame_loses_a_result_that_is_text(dialect):
    stream = on_the_wire(dialect, ANSWERS[dialect](DELTAS)).replace(b'"two"', b'"tw', 1)
    assert view_of(stream).error.code == "lost_data"


@pytest.mark.parametrize("dialect", [name for name in ANSWERS if name != "minagent"])
def test_a_gateways_error_fails_the_run_with_its_message(dialect):
    *events, last = ANSWERS[dialect](DELTAS)
    view = view_of(as_sse([*events, {"error": {"message": "Upstream timed out", "code": 504}}, last]))
    assert (view.status, view.error.message, view.error.remote_code) == (
        "failed",
        "Upstream timed out",
        "504",
    )


@pytest.mark.parametrize("dialect", [name for name in ANSWERS if name not in ("minagent", "mcp", "codex")])
def test_a_leading_think_block_is_hidden(dialect):
    view = view_of(as_lines(ANSWERS[dialect](["\n<thi", "nk>SECRET</th", "ink>\n\n", "Use <think> tags."])))
    assert view.text == view.result == "Use <think> tags."


@each_dialect
@pytest.mark.parametrize("name", ["result", "error", "text", "progress", "stop", "usage"])
def test_a_native_frame_is_never_claimed(dialect, name):
    for event in ANSWERS[dialect](DELTAS):
        assert view_of(sse((name, event))).dialect in ("native", None)
        assert view_of(as_lines([event | {"event": name, "data": event}])).dialect in ("native", None)


@each_dialect
@pytest.mark.parametrize(
    "error", [b'{"error": {"message": "Unloaded"}}\n', b'error: {"code": 400, "message": "Unloaded"}\n\n']
)
def test_an_error_outside_the_framing_keeps_its_message(dialect, error):
    events = ANSWERS[dialect](DELTAS)[:-1]
    view = view_of(on_the_wire(dialect, events) if dialect == "minagent" else as_sse(events), error)
    assert (view.status, view.error.message) == ("failed", "Unloaded")


# Gemini CLI reports an empty reply as an error, so its success without text had no reply at all.
# Over ACP, it and other agents end so after an error.
@pytest.mark.parametrize("dialect", [name for name in ANSWERS if name not in ("gemini-cli", "acp")])
def test_an_empty_answer_is_a_warning(dialect):
    view = view_of(as_lines(ANSWERS[dialect]([""])))
    assert (view.result, [warning.code for warning in view.warnings]) == ("", ["empty_result"])


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": "9", "completion_tokens": "7"},
        {"prompt_tokens": 9, "completion_tokens": 7, "input_tokens": 4, "cache_read_input_tokens": 4},
        {"prompt_tokens": 0, "input_tokens": 4, "cache_read_input_tokens": 5, "output_tokens": 7},
        {"inputTokens": {"total": 9}, "outputTokens": 7, "cost": "nan"},
        {"promptTokenCount": 9, "candidatesTokenCount": 3, "thoughtsTokenCount": 4},
    ],
)
def test_usage_is_read_in_any_spelling(usage):
    for event in (
        chunk() | {"usage": usage},
        {"choices": [{"delta": {}, "usage": usage}]},
        {"type": "start", "messageMetadata": {"usage": usage}},
        {"type": "RUN_FINISHED", "usage": [usage]},
        {"type": "response.completed", "response": {"usage": usage}},
        {"type": "message_start", "message": {"usage": usage}},
    ):
        counted = view_of(as_sse([event])).usage
        assert (counted.input_tokens, counted.output_tokens, counted.cost_usd) == (9, 7, None)


@each_dialect
@pytest.mark.parametrize("copied", [deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))])
def test_a_copy_of_a_tracker_goes_on_by_itself(dialect, copied):
    stream = on_the_wire(dialect, ANSWERS[dialect](DELTAS))
    middle, original = stream.index(b"two"), Tracker()
    original.feed(stream[:middle])
    for tracker in copied(original), original:
        tracker.feed(stream[middle:])
        tracker.close()
        assert tracker.view == view_of(stream)


def test_frames_that_make_no_event_count_towards_the_limit():
    tracker = Tracker(limits=Limits(run_bytes=1000))
    tracker.feed(as_sse([chunk(reasoning="Hmm.")] * 20))
    assert tracker.view.error.code == "limit_exceeded"


def test_the_sdks_are_not_imported():
    check = "import sys, progress_core; assert not {'openai', 'anthropic', 'mcp', 'a2a'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def _events_in(path):
    lines = (line.removeprefix("data: ") for line in path.read_text("utf-8").splitlines())
    return [json.loads(line) for line in lines if line.startswith("{")]


SAMPLES = [answer(DELTAS) for answer in ANSWERS.values()] + [
    _events_in(path) for path in sorted((FIXTURES / "dialects").iterdir()) if path.suffix != ".json"
]
JUNK = st.sampled_from([None, True, -1, 1e99, "", "x" * 300, "\ud800", [], [None], {}, {"type": []}])


def _spoiled(value, data):
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 5)) == 0:
        return data.draw(JUNK)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = _spoiled(value[key], data)
    return copy


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
@settings(max_examples=40)
@given(data=st.data())
def test_a_frame_of_any_shape_never_raises(sample, data):
    events = list(sample)
    for _ in range(2):
        place = data.draw(st.integers(0, len(events) - 1))
        events[place] = _spoiled(events[place], data)
    for view in view_of(as_sse(events), tool_details=True), view_of_pushed(events, tool_details=True):
        assert json.loads(view.model_dump_json())["ended"]


BARE_ERRORS = {
    "acp": {"jsonrpc": "2.0", "id": 1, "error": {}},
    "ag-ui": {"type": "RUN_ERROR"},
    "vercel": {"type": "error"},
    "openai-chat": {"error": {"code": 500}},
    "openai-responses": {"type": "error"},
    "anthropic": {"type": "error"},
    "claude-code": {"type": "result", "is_error": True},
    "codex": {"type": "turn.failed"},
    "gemini-cli": {"type": "result", "status": "error"},
    "a2a": {"jsonrpc": "2.0", "id": 1, "error": {}},
    "mcp": {"jsonrpc": "2.0", "id": 1, "error": {}},
}


@pytest.mark.parametrize("dialect", BARE_ERRORS)
def test_an_error_without_its_fields_still_fails_the_run(dialect):
    first, *rest = ANSWERS[dialect](DELTAS)
    assert view_of(as_lines([first, BARE_ERRORS[dialect], *rest])).status == "failed"
