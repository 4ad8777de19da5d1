"""With `--wait`, what follows a run's end is read as further runs."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_adapters.renderers.json_lines import Json
from progress_core import EndOfInput
from tests.cli.agents import calls, claude, codex, lines, result, says, session_over
from tests.support import sse

HOLDS_ITS_RESULT = [
    calls("a", "Agent", description="Look"),
    {"type": "system", "subtype": "task_started", "task_id": "t", "tool_use_id": "other"},
    {"type": "system", "subtype": "task_notification", "task_id": "t", "status": "completed"},
]
RUNS = {
    "Claude": claude(says("Claude"), result("Claude"), {"type": "system", "subtype": "hook_response"}),
    "Codex": codex("Codex"),
    "SSE": sse(("text", {"delta": "x"}), ("result", "SSE")).replace(b"\n", b"\r\n") + b"data: [DONE]\n\n",
    "lines": lines({"id": 1, "event": "result", "data": "lines"}),
}
NOISE = [
    b"",
    b"3 passed\n",
    b"id: 3\n",
    b'{\n  "coverage": 9\n',
    b'{"level": "info"}\n',
    b"data: 1\n\n",
    b"[\n",
]


def watched(*chunks):
    out = io.StringIO()
    session = session_over(chunks, Json(out), wait=True)
    return [json.loads(line) for line in out.getvalue().splitlines()], session


@given(
    st.lists(st.tuples(st.sampled_from(list(RUNS)), st.sampled_from(NOISE)), min_size=1), st.integers(1, 900)
)
def test_every_run_is_read_in_any_mix_wherever_the_chunks_end(parts, size):
    stream = b"".join(RUNS[name] + noise for name, noise in parts)
    views, session = watched(*(stream[start : start + size] for start in range(0, len(stream), size)))
    assert [view["result"] for view in views] == [name for name, _ in parts]
    assert len({view["run_id"] for view in views}) == len(views)
    assert (session.exit_code, session.problems) == (0, [])


@pytest.mark.parametrize(
    ("first", "status"),
    [
        (claude(*HOLDS_ITS_RESULT, result()), "succeeded"),
        (claude(says("I was killed")), "incomplete"),
        (claude(result(subtype="brand_new")), "incomplete"),
        (lines({"run": "a", "id": 1, "event": "result", "data": 1}), "succeeded"),
    ],
    ids=["held", "cut", "unknown ending", "named"],
)
def test_a_new_stream_ends_one_that_could_have_gone_on(first, status):
    views, _ = watched(first + codex())
    assert [(view["status"], view["session_id"] == "t1") for view in views] == [
        (status, False),
        ("succeeded", True),
    ]


def test_a_further_run_that_only_began_is_incomplete():
    views, session = watched(codex() + claude())
    assert ([view["status"] for view in views], session.exit_code) == (["succeeded", "incomplete"], 3)


def test_a_last_line_needs_no_end():
    assert watched(codex() + RUNS["lines"].rstrip())[0][1]["result"] == "lines"


@pytest.mark.parametrize("end", [EndOfInput("Too slow.", code="timeout"), b'{"type": "thread.sta'])
def test_a_source_that_is_cut_off_between_runs_is_no_success(end):
    views, session = watched(codex(), end)
    assert (len(views), session.exit_code, "cut off" in session.problems[0]) == (1, 3, True)
