"""What a limit counts when many events arrive in one chunk."""

import pytest

from progress_core import Limits, Tracker
from tests.support import sse, view_of

TEXT = ("text", {"delta": "a"})
TEXT_BYTES = len(sse(TEXT).rstrip())


@pytest.mark.parametrize(
    "limits", [Limits(events=4), Limits(run_bytes=4 * TEXT_BYTES)], ids=["events", "run_bytes"]
)
@pytest.mark.parametrize("cut", [2, 3, 4, 5, 6])
def test_text_is_kept_up_to_the_limit_wherever_the_chunks_end(limits, cut):
    frames = [sse(TEXT, first_id=number) for number in range(1, 7)]
    view = view_of(frames[0], b"".join(frames[1:cut]), b"".join(frames[cut:]), limits=limits)
    assert (view.error.code, view.text, view.counts.applied) == ("limit_exceeded", "aaaa", 4)


@pytest.mark.parametrize("name", ["events", "stages"])
def test_the_event_that_passes_a_limit_is_not_applied(name):
    tracker = Tracker(limits=Limits(**{name: 1}))
    applied = tracker.feed(sse(*[("progress", {"stage": key, "status": "done"}) for key in "ab"]))
    assert [event.data.stage for event in applied] == ["a"]
    assert tracker.view.error.code == "limit_exceeded"
