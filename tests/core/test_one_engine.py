"""Every way in gives the same view, because there is one engine under them all."""

import json
import os
import pickle
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import assume, example, given
from hypothesis import strategies as st

from progress_adapters import watch
from progress_adapters.cli import main
from progress_adapters.testing import replay
from progress_core import Board, EndOfInput, Event, Limits, RunState, RunView, Tracker, parse_event, reduce
from progress_core.events import Text
from progress_core.reducer import fold
from progress_core.state import thaw
from tests.core.strategies import RUNS
from tests.support import sse

MISSPELT = [{"id": 1, "event": "progres", "data": {}}, {"id": 2, "event": "result", "data": 1}]


def lines(*envelopes):
    return [json.dumps(envelope).encode() + b"\n" for envelope in envelopes]


def through(engine, items):
    for item in items:
        (engine.feed if isinstance(item, bytes) else engine.push)(item)
    engine.close()
    return engine


def library_views(items, **options):
    return [
        through(Tracker(**options), items).view,
        *through(Board(**options), items).views.values(),
        list(watch(items, **options))[-1],
        replay(items, **options),
    ]


@given(RUNS, st.booleans(), st.sampled_from([None, "a"]), st.sampled_from(["pushed", "lines", "sse"]))
@example(MISSPELT, True, None, "pushed")
def test_every_way_in_gives_the_same_view(tmp_path_factory, envelopes, strict, run, form):
    envelopes = [envelope | {"run": run} for envelope in envelopes]
    board = through(Board(strict=strict), envelopes)
    assume(form == "sse" or len(board.views) == 1)  # ids that start again begin another run
    fed = [b"data: " + line + b"\n" if form == "sse" else line for line in lines(*envelopes)]
    views = library_views(envelopes if form == "pushed" else fed, strict=strict)
    if form != "pushed":
        path = tmp_path_factory.getbasetemp() / "stream"
        path.write_bytes(b"".join(fed))
        printed = CliRunner().invoke(main, ["watch", str(path), "-f", "json", *["--strict"] * strict]).stdout
        views.append(RunView.model_validate_json(printed))
    assert len({view.model_dump_json() for view in views}) == 1


def test_a_misspelt_first_event_fails_a_strict_run_everywhere():
    assert {view.error.code for view in library_views(MISSPELT, strict=True)} == {"protocol_error"}


@pytest.mark.parametrize(("allow", "status"), [(["unknown_event"], "succeeded"), (["missing_id"], "failed")])
def test_strict_lets_an_allowed_warning_pass(allow, status):
    assert {view.status for view in library_views(MISSPELT, strict=True, allow=allow)} == {status}


def test_each_run_has_its_own_clock():
    board = Board()
    for run, at in ("late", 1000), ("early", 3):
        board.push({"id": 1, "event": "text", "data": {"delta": "a"}, "run": run, "at": at}, at=50)
    board.close(at=52)
    assert [view.ended_at for view in board.views.values()] == [1002, 5]


def test_reading_a_view_does_not_change_the_board():
    board = Board(limits=Limits(events=3))
    board.feed(b"".join(lines(*({"event": "text", "data": {"delta": "a"}, "run": run} for run in "abcde"))))
    for _ in range(3):
        changed = board.feed(b"a log line\n")
    assert list(changed) == list("abcde")
    assert all(view.ended for view in board.views.values())
    assert board.close() == {}


def test_a_tracker_reconnects_in_another_process():
    tokens = sse(("token", {"text": "a"}), ("token", {"text": "b"}))
    tracker = Tracker()
    tracker.feed(tokens)
    script = "import pickle, sys; t, b = pickle.load(sys.stdin.buffer)\n"
    script += "t.reconnect(); t.feed(b); print(t.view.text)"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    said = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((tracker, tokens)), env=environment
    )
    assert said.strip() == b"ab"


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (Event("text", {"delta": "Hi"}, 1), "Hi"),
        (Event("progress", Text(delta="Hi"), "1"), "Hi"),
        (Event("text", {"delta": 7}, 1), ""),
        (Event("text", Text(delta="Hi"), [1]), ""),
        (Event("text", Text(delta="Hi"), 1, 5, "noon", "big"), ""),
        (Event([], object()), ""),
    ],
)
def test_an_event_built_by_hand_is_validated(event, text):
    for view in *library_views([event]), reduce(RunState(), event).view:
        assert (view.text, view.counts.rejected) == (text, 0 if text else 1)


def test_the_fold_says_what_each_event_did():
    def stage(event_id, status):
        return {"id": event_id, "event": "progress", "data": {"stage": "a", "status": status}}

    sent = [
        stage(5, "running"),
        stage(5, "done"),
        stage(4, "done"),
        stage(6, "?"),
        {"event": "result", "data": 1},
    ]
    outcomes = fold(thaw(RunState()), map(parse_event, sent))
    assert [(o.effect, [s.status for s in o.stages], [w.code for w in o.warnings]) for o in outcomes] == [
        ("applied", ["running"], []),
        ("duplicate", [], []),
        ("stale", [], []),
        ("rejected", [], ["invalid_event"]),
        ("applied", ["unfinished"], ["missing_id"]),
    ]


def test_the_envelope_of_a_refused_result_does_not_reload_as_a_success():
    tracker = Tracker(result_type=int)
    stored = [event.envelope() for event in tracker.push({"id": 1, "event": "result", "data": "many"})]
    for view in library_views(stored) + library_views(lines(*stored)):
        assert (view.status, view.error) == ("failed", tracker.view.error)


@pytest.mark.parametrize("end", [Tracker.cancel, Tracker.close, lambda tracker: tracker.fail("No disk.")])
def test_a_stored_view_keeps_its_verdict(end):
    tracker = Tracker()
    tracker.feed(sse(("progress", {"stage": "a", "status": "running"})))
    end(tracker)
    assert RunView.model_validate_json(tracker.view.model_dump_json()) == tracker.view


def test_only_bad_frames_in_a_row_meet_their_limit():
    bad, limits = {"event": "text"}, Limits(bad_frames=2)
    good = [{"id": number, "event": "text", "data": {"delta": "a"}} for number in range(2)]
    assert replay([good[0], bad, bad, good[1], bad, bad], limits=limits).error.code == "no_result"
    assert "bad_frames=" in replay([good[0], bad, bad, bad], limits=limits).error.message


def test_watch_says_when_a_source_breaks_between_runs():
    whole = {"id": 1, "event": "result", "data": 1, "run": "a"}
    views = list(watch([whole, EndOfInput("The pipe broke.", code="local_error")]))
    assert [(view.run_id, view.status) for view in views] == [("a", "succeeded"), ("iterable (2)", "failed")]
    assert "The pipe broke." in views[1].error.message
    assert [view.status for view in watch([whole])] == ["succeeded"]


def test_a_long_text_yields_less_often_but_never_hides_a_stage():
    text = [{"event": "text", "data": {"delta": "x" * 1000}}] * 3000
    stage = {"event": "progress", "data": {"stage": "a", "status": "running"}}
    views = [(len(view.text), len(view.stages), view.ended) for view in watch([*text, stage])]
    assert views[:200] == [(1000 * count, 0, False) for count in range(1, 201)]
    assert len(views) < 3000
    assert views[-2:] == [(3_000_000, 1, False), (3_000_000, 1, True)]
