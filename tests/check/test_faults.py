import json
import time

import pytest

from progress_adapters.checking.report import Report
from progress_adapters.sources.iterables import Items
from progress_adapters.testing import replay
from progress_adapters.watching.feed import Settings
from tests.support import FIXTURES, command, sse

RUNNING = ("progress", {"stage": "a", "status": "running"})
DONE = ("progress", {"stage": "a", "status": "done"})
TEXT = ("text", {"delta": "x"})
RESULT = ("result", 1)


def problems(*chunks, **options):
    report = Report(Items(chunks), Settings(options=options))
    report.make()
    return report.problems


def found(*chunks, **options):
    return [(problem.code, problem.frames) for problem in problems(*chunks, **options)]


def lines(*events):
    envelopes = [dict(zip(("run", "id", "event", "data"), event, strict=True)) for event in events]
    return "".join(json.dumps(envelope) + "\n" for envelope in envelopes).encode()


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (sse(RUNNING, TEXT, DONE, RESULT), []),
        (sse(RUNNING, ("error", {"message": "No"})), []),
        (sse(RUNNING, ("stop", {"reason": "truncated"})), []),
        (sse(RESULT) + b": bye\n\nevent: ping\ndata: 1\n\n", []),
        (sse(TEXT, ("text", {"delta": 3}), RESULT), [("invalid_event", [2])]),
        (sse(("error", {"detail": "No", "message": None})), [("invalid_event", [1])]),
        (sse(TEXT, ("stop", {"reason": "tired"})), [("invalid_event", [2])]),
        (b'{"id": 1, "event": "error", "data": "No"}', [("invalid_event", [1])]),
        (sse(("thought", {}), TEXT, ("thought", {}), RESULT), [("unknown_event", [1, 3])]),
        (sse(TEXT) + b"event: result\ndata: 1\n\n", [("missing_id", [2])]),
        (sse(TEXT, TEXT) + sse(TEXT, TEXT, RESULT), [("id_reused", [3, 4])]),
        (sse(TEXT) + sse(RESULT), [("id_reused", [2])]),
        (sse(DONE, first_id=5) + sse(RUNNING, RESULT), [("out_of_order", [2])]),
        (sse(RUNNING, RESULT), [("stage_left_running", [2])]),
        (sse(RUNNING, DONE), [("no_ending", [2])]),
        (sse(RESULT, TEXT, RESULT, ("thought", {})), [("after_ending", [2, 3, 4])]),
        (sse(TEXT, ("result", None)), [("invalid_result", [2])]),
        (sse(TEXT, RESULT)[:-1], [("unterminated_frame", [2]), ("no_ending", [2])]),
        (lines(("a", 1, *RESULT)) + b'{"run": "b', [("unterminated_frame", [2])]),
        (b"<html>", [("no_events", [])]),
    ],
)
def test_each_fault_is_found_at_its_frame_however_the_stream_is_cut(stream, expected):
    assert found(stream) == expected
    assert found(*(bytes([byte]) for byte in stream.replace(b"\n", b"\r\n"))) == expected


def test_each_fault_keeps_its_own_message():
    orphans = [("progress", {"stage": key, "status": "done", "parent": "nobody"}) for key in "ab"]
    assert [problem.message for problem in problems(sse(*orphans, RESULT))] == [
        'The parent of "a" has not appeared before it.',
        'The parent of "b" has not appeared before it.',
    ]


def test_each_run_of_a_stream_is_judged_alone():
    stream = lines(("a", 1, *TEXT), ("b", 1, *RESULT), ("b", 2, *TEXT), ("c", 1, *RESULT)) + b"a log line\n"
    assert [(problem.code, problem.run_id, problem.frames) for problem in problems(stream)] == [
        ("after_ending", "b", [3]),
        ("invalid_event", None, [5]),
        ("no_ending", "a", [5]),
    ]


def test_a_flood_of_faults_gives_a_short_report():
    flood = problems(sse(TEXT, *((f"event-{number}", {}) for number in range(1000)), RESULT))
    assert (len(flood), sum(problem.count for problem in flood), len(flood[-1].frames)) == (101, 1000, 20)


def test_another_dialect_is_held_to_its_own_rules():
    whole = (FIXTURES / "minagent.sse").read_bytes()
    assert found(b"event: hello\ndata: {}\n\n" + whole) == []
    (problem,) = problems(whole[: whole.index(b"event: final")])
    assert (problem.code, "minagent" in problem.fix) == ("no_ending", True)


def test_no_fixture_that_readers_complain_of_passes():
    for path in [*FIXTURES.rglob("*.sse"), *FIXTURES.rglob("*.jsonl")]:
        view, codes = replay(path), {code for code, _ in found(path.read_bytes())}
        assert {warning.code for warning in view.warnings} <= codes, path
        if view.error and view.error.code not in ("remote_error", "needs_input", "cancelled", "truncated"):
            assert codes, path


def test_the_text_for_people():
    done = command("check", "-", stdin=sse(("\x1b[2Jthought", {}), TEXT) + sse(TEXT, TEXT, TEXT, first_id=1))
    assert done.returncode == 1
    assert done.stdout.decode().splitlines() == [
        'Frame 1: unknown_event: The frame has the unknown event name "thought".',
        "  Fix: Use progress, text, usage, result, error or stop. Send anything else as a comment.",
        "Frame 4: id_reused: An event has the id of an earlier event.",
        "  Fix: Give every event a new id. Readers drop all but the first, unless it ends the run.",
        "Frame 5: no_ending: The stream ended before a result arrived.",
        "  Fix: End every run with result, error or stop, also when the work raises.",
        "3 problems in 5 frames (native).",
    ]


def test_json_and_the_options_that_tighten():
    path = FIXTURES / "normal.sse"
    sound = command("check", path, "--format", "json")
    assert sound.returncode == 0
    assert json.loads(sound.stdout) == {
        "version": 1,
        "ok": True,
        "dialect": "native",
        "frames": 7,
        "problems": [],
    }

    tight = command(
        "check", path, "-f", "json", "--stages", "understand,query", "--result-model", "builtins:int"
    )
    report = json.loads(tight.stdout)
    assert (tight.returncode, report["ok"]) == (1, False)
    assert [(problem["code"], problem["frames"]) for problem in report["problems"]] == [
        ("unknown_stage", [5, 6]),
        ("invalid_result", [7]),
    ]


def test_a_wrong_call():
    done = command("check", "missing.sse")
    assert (done.returncode, done.stdout) == (2, b"")


@pytest.mark.parametrize(("seconds_apart", "expected"), [(0.001, []), (0.5, ["buffered"])])
def test_a_streams_own_times_tell_a_slow_start_from_buffering(seconds_apart, expected):
    envelopes = [
        {"id": number, "event": name, "data": data, "at": number * seconds_apart}
        for number, (name, data) in enumerate([RUNNING, DONE, RESULT])
    ]

    def late():
        time.sleep(1.1)
        yield "".join(json.dumps(envelope) + "\n" for envelope in envelopes).encode()

    report = Report(Items(late()), Settings())
    report.make()
    assert [problem.code for problem in report.problems] == expected


def test_each_error_of_an_array_on_one_line_is_judged_by_its_own_data():
    events = [("a", 1, *TEXT), ("a", 2, "error", {"message": "No"}), ("b", 1, "error", {"message": 3})]
    array = b"[" + b",".join(lines(*events).splitlines()) + b"]\n"
    assert [(problem.code, problem.run_id) for problem in problems(array)] == [("invalid_event", "b")]
