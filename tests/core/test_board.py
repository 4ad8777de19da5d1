import json

from progress_core import Board, Limits
from tests.support import sse


def line(run, name="text", id=1):
    data = {"text": {"delta": run or "-"}, "result": 1}.get(name)
    return json.dumps({"id": id, "event": name, "data": data, "run": run}) + "\n"


def board_after(*chunks, **options):
    board = Board(**options)
    for chunk in chunks:
        board.feed(chunk)
    board.close()
    return board


def codes(board):
    return {key: view.error and view.error.code for key, view in board.views.items()}


def test_each_run_has_its_own_ids_and_ending():
    board = board_after(line("a"), line("b"), line(None), line("b", "result", 2), line("b", id=3))
    assert codes(board) == {"a": "no_result", "b": None, None: "no_result"}
    assert [view.text for view in board.views.values()] == ["a", "b", "-"]


def test_changes_list_ended_runs_in_the_order_of_their_ending():
    changes = Board().feed(
        line("a") + line("b") + line("b", "result", 2) + line("a", "result", 2) + line("b")
    )
    assert [(key, len(events)) for key, events in changes.items()] == [("b", 2), ("a", 2)]


def test_a_stray_line_is_a_warning_on_the_runs_then_open():
    lines = [line("a"), line("gone", "result"), "log\n", line("b"), "log\n", "log\n", line("b", "result", 2)]
    lines += ["log\n", line("a", "thought"), line("never", "thought"), line("a", "ping"), line("c")]
    for board in board_after(*lines), board_after("".join(lines)):
        assert {key: {w.code: w.count for w in view.warnings} for key, view in board.views.items()} == {
            "a": {"invalid_event": 4, "unknown_event": 2},
            "gone": {},
            "b": {"invalid_event": 2},
            "c": {},
        }
        assert "Frame 5" in board.view("b").warnings[0].message


def test_a_flood_of_stray_lines_ends_at_the_events_limit():
    board = Board(limits=Limits(events=10))
    board.feed(line("a") + "log\n" * 50)
    assert (board.view("a").error.code, board.view("a").counts.rejected) == ("limit_exceeded", 9)


def test_a_source_with_no_run_gets_one_to_say_so():
    assert codes(board_after("hello\n")) == {None: "no_events"}


def test_one_run_too_many_fails_alone():
    board = board_after(
        line("a"), line("b"), line("a", "result", 2), line("c", "result"), limits=Limits(open_runs=1)
    )
    assert codes(board) == {"a": None, "b": "limit_exceeded", "c": None}


def test_a_flood_of_runs_ends_the_source():
    board = Board(limits=Limits(open_runs=2))
    board.feed("".join(line(str(number)) for number in range(100)))
    assert board.finished
    assert codes(board) == dict.fromkeys("01234", "limit_exceeded")


def test_an_endless_line_fails_the_open_runs():
    board = board_after(line("a"), line("b", "result"), "x" * 200, limits=Limits(frame_bytes=100))
    assert codes(board) == {"a": "limit_exceeded", "b": None}


def test_an_sse_stream_is_finished_with_its_run_but_json_lines_are_not():
    stream, lines = Board(), Board()
    stream.feed(sse(("result", 1)))
    lines.feed(line("a", "result"))
    assert (stream.finished, lines.finished) == (True, False)


def test_a_run_id_picks_one_run():
    board = board_after(line("a"), line("b"), line("a", "result", 2), run_id="b")
    assert [(view.run_id, view.text, view.status) for view in board.views.values()] == [
        ("b", "b", "incomplete")
    ]
