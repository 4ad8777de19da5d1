"""A tracker returns the events that it applied, and nothing that merely happened to the stream."""

from progress_core import Tracker
from tests.support import sse

TOKENS = sse(("token", {"text": "a"}), ("token", {"text": "b"}))


def test_the_end_of_input_is_not_an_event():
    tracker = Tracker()
    assert tracker.close() == []
    assert tracker.view.error.code == "no_events"


def test_the_warning_of_a_torn_frame_is_not_an_event():
    tracker = Tracker()
    tracker.feed(sse(("result", 1)).rstrip())
    assert tracker.close() == []
    assert [warning.code for warning in tracker.view.warnings] == ["unterminated_frame"]


def test_recognising_a_dialect_is_not_an_event():
    tracker = Tracker()
    assert [event.name for event in tracker.feed(TOKENS)] == ["text", "text"]
    assert tracker.view.dialect == "minagent"


def test_frames_replayed_after_a_reconnect_count_as_duplicates():
    tracker = Tracker(dialect="minagent")
    tracker.feed(TOKENS)
    tracker.reconnect()
    assert tracker.feed(TOKENS) == []
    assert (tracker.view.text, tracker.view.counts.duplicate) == ("ab", 2)
