import pytest

from progress_core import Tracker
from progress_core.events import Result
from tests.support import sse, view_of

RUNNING = sse(("progress", {"stage": "a", "status": "running"}))


def test_feed_returns_the_events_that_it_applied():
    tracker = Tracker()
    (event,) = tracker.feed((RUNNING * 2).decode())
    assert event.envelope() == {"id": 1, "event": "progress", "data": {"stage": "a", "status": "running"}}


def test_cancel_and_fail_end_an_open_run_only():
    cancelled, failed = Tracker(), Tracker()
    failed.feed(RUNNING)
    cancelled.cancel()
    failed.fail("disk full")
    failed.cancel()
    assert cancelled.view.status == "cancelled"
    assert (failed.view.error.code, failed.view.error.message) == ("local_error", "disk full")
    assert failed.view.stages[0].status == "unfinished"


def test_the_callers_times_go_into_the_view():
    tracker = Tracker()
    tracker.feed(RUNNING, at=10)
    tracker.close(at=12.5)
    assert (tracker.view.started_at, tracker.view.ended_at, tracker.view.stages[0].ended_at) == (
        10,
        12.5,
        12.5,
    )


def test_a_stream_with_its_own_times_keeps_its_clock():
    tracker = Tracker()
    tracker.push({"id": 1, "event": "text", "data": {"delta": "a"}, "at": 3}, at=1000)
    tracker.cancel(at=1002)
    assert (tracker.view.started_at, tracker.view.ended_at) == (3, 5)


def test_an_unnamed_frame_lends_its_id_to_its_envelope():
    view = view_of(b'id: 1\ndata: {"event":"text","data":{"delta":"a"}}\n\n' * 2)
    assert (view.text, view.warnings) == ("a", ())


def test_frames_before_another_protocol_is_recognised_are_not_held_against_it():
    view = view_of(b'event: hello\ndata: {}\n\nevent: final\ndata: {"content":"x"}\n\n', strict=True)
    assert (view.dialect, view.status, view.counts.rejected) == ("minagent", "succeeded", 0)


def test_a_named_dialect_is_known_from_the_start():
    assert Tracker(dialect="minagent").view.dialect == "minagent"
    assert view_of(sse(("final", {"content": "x"})), dialect="native").error.code == "no_events"


def test_json_has_one_kind_of_number():
    tracker = Tracker()
    tracker.push({"id": 1, "event": "usage", "data": {"input_tokens": 2.0}})
    tracker.push({"id": 2, "event": "usage", "data": {"output_tokens": 2.5}})
    assert tracker.view.usage.model_dump_json() == '{"input_tokens":2,"output_tokens":null,"cost_usd":null}'


def test_an_empty_string_is_no_id_or_run_but_a_wrong_time():
    tracker = Tracker()
    tracker.push({"id": "", "run": "", "event": "text", "data": {"delta": "a"}})
    tracker.push({"at": "", "event": "text", "data": {"delta": "b"}})
    assert (tracker.view.text, tracker.view.counts.rejected) == ("a", 1)


@pytest.mark.parametrize(("name", "status"), [("error", "failed"), ("stop", "incomplete"), ("text", "idle")])
def test_a_result_model_under_another_name_is_no_result(name, status):
    tracker = Tracker()
    tracker.push({"id": 1, "event": name, "data": Result(value=1)})
    assert tracker.view.status == status
