"""What follows a run's end is read as further runs."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_adapters import watch
from progress_adapters.renderers.json_lines import Json
from progress_adapters.testing import replay
from progress_adapters.watching.feed import Settings
from progress_core import Board, EndOfInput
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


def watched(*chunks, wait=True):
    out = io.StringIO()
    session = session_over(chunks, Json(out), settings=Settings(wait=wait))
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
        (claude(*HOLDS_ITS_RESULT, says("All fixed."), result()), "succeeded"),
        (claude(result(subtype="brand_new")), "incomplete"),
        (lines({"run": "a", "id": 1, "event": "result", "data": 1}), "succeeded"),
    ],
    ids=["held", "unknown ending", "named"],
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


@given(st.lists(st.sampled_from(["Claude", "Codex", "lines"]), min_size=1), st.integers(1, 900))
def test_json_lines_need_no_option_and_a_board_reads_them_alike(names, size):
    stream, board = b"3 passed\n".join(RUNS[name] for name in names), Board()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    for chunk in chunks:
        board.feed(chunk)
    board.close()
    views, _ = watched(*chunks, wait=None)
    assert [view["result"] for view in views] == [view.result for view in board.views.values()] == names
    assert [view["dialect"] for view in views] == [view.dialect for view in board.views.values()]


def native(*events, ids):
    data = {"text": {"delta": "x"}, "result": 1, "error": {"message": "No."}}
    return lines(
        *({"id": id, "event": name, "data": data[name]} for name, id in zip(events, ids, strict=True))
    )


@pytest.mark.parametrize(
    ("ids", "statuses"),
    [
        ([1, 2, 1, 2], ["succeeded", "failed"]),
        ([None] * 4, ["succeeded", "failed"]),
        ("abcd", ["succeeded", "failed"]),
        ([1, 2, 3, 4], ["succeeded"]),
    ],
)
def test_a_native_run_follows_another_unless_its_ids_go_on(ids, statuses):
    views, _ = watched(native("text", "result", "text", "error", ids=ids), wait=None)
    assert [view["status"] for view in views] == statuses


@pytest.mark.parametrize("wait", [None, True])
@pytest.mark.parametrize(
    ("end", "code", "exit_code"),
    [
        (EndOfInput("Too slow.", code="timeout"), "timeout", 3),
        (EndOfInput("The connection dropped."), "lost_data", 3),
        (EndOfInput("sh exited with code 4.", code="local_error"), "local_error", 1),
        (b'{"type": "thread.sta', "lost_data", 3),
    ],
)
def test_what_goes_wrong_after_the_last_run_is_one_more_run(end, code, exit_code, wait):
    (first, more), session = watched(codex(), end, wait=wait)
    assert (first["status"], more["error"]["code"], session.exit_code) == ("succeeded", code, exit_code)
    assert (more["run_id"], more["dialect"]) == ("iterable (2)", None)
    assert list(watch([codex(), end]))[-1].error.code == replay([codex(), end]).error.code == code


def test_a_bad_ending_explains_the_exit_code_that_follows_it():
    exit_1 = EndOfInput("claude exited with code 1.", code="local_error")
    views, session = watched(claude(result(subtype="error_max_turns")), exit_1)
    assert (len(views), session.exit_code) == (1, 3)
