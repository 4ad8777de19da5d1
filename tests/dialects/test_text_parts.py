"""Parts of the text that take turns, or are taken back."""

from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_core import Dialect, Limits, Tracker
from progress_core.dialects import text_parts
from tests.dialects import streams
from tests.dialects.streams import as_sse
from tests.support import view_of

TURNS = [("b", "Blue"), ("a", "Red"), ("b", " sky"), ("a", " boat")]
INTERLEAVED = {
    "vercel": [
        *({"type": "text-start", "id": part} for part in "ab"),
        *({"type": "text-delta", "id": part, "delta": delta} for part, delta in TURNS),
    ],
    "ag-ui": [
        *({"type": "TEXT_MESSAGE_START", "messageId": part} for part in "ab"),
        {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "add"},
        *({"type": "TEXT_MESSAGE_CONTENT", "messageId": part, "delta": delta} for part, delta in TURNS),
    ],
    "openai-responses": [
        *(
            {"type": "response.output_item.added", "output_index": ord(part), "item": {"type": "message"}}
            for part in "ab"
        ),
        *(
            {"type": "response.output_text.delta", "output_index": ord(part), "delta": delta}
            for part, delta in TURNS
        ),
    ],
    "anthropic": [
        streams.anthropic([])[0],
        *(
            {"type": "content_block_start", "index": ord(part), "content_block": {"type": "text"}}
            for part in "ab"
        ),
        *(
            {
                "type": "content_block_delta",
                "index": ord(part),
                "delta": {"type": "text_delta", "text": delta},
            }
            for part, delta in TURNS
        ),
    ],
}


@pytest.mark.parametrize("dialect", INTERLEAVED)
def test_each_part_keeps_its_own_deltas(dialect):
    tracker = Tracker()
    tracker.feed(as_sse(INTERLEAVED[dialect]))
    assert tracker.view.text == "Red boat\n\nBlue sky"


def test_a_call_breaks_an_ag_ui_message_that_goes_on_after_it():
    events = streams.ag_ui(["Looking.", "It is 18."])
    events.insert(3, {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "add"})
    assert view_of(as_sse(events)).text == "Looking.\n\nIt is 18."


class Verbs(Dialect):
    name = "verbs"

    def read(self, frame):
        match frame.data:
            case {"messages": messages}:
                self.run.replace_text(messages)
            case arguments:
                self.run.text(**arguments)


TEXTS = st.text("ab", max_size=2)
CHANGES = st.fixed_dictionaries(
    {"delta": TEXTS, "part": st.sampled_from([None, 1, 2]), "replace": st.booleans()}
) | st.fixed_dictionaries({"messages": st.lists(TEXTS, min_size=1, max_size=3)})


@pytest.mark.parametrize("allowance", [1000, -5, -1000])
@given(st.lists(CHANGES))
def test_the_text_is_its_parts_in_order(allowance, changes):
    with patch.object(text_parts, "_ALLOWANCE", allowance):
        tracker = Tracker(dialect=Verbs)
    parts, whole = {}, ""
    for change in changes:
        tracker.push(change)
        if "messages" in change:
            parts = {object(): text for text in change["messages"][:-1]} | {None: change["messages"][-1]}
        else:
            before = "" if change["replace"] else parts.get(change["part"], "")
            parts[change["part"]] = before + change["delta"]
        whole = "\n\n".join(filter(None, parts.values()))
        if allowance > 0:
            assert tracker.view.text == whole
    tracker.close()
    assert tracker.view.text == whole


def retractions(count):
    draft = [{"type": "text-start", "id": "0"}, {"type": "text-delta", "id": "0", "delta": "No"}]
    answer = [{"type": "text-start", "id": "0"}, {"type": "text-delta", "id": "0", "delta": "x" * 1000}]
    return as_sse([{"type": "start-step"}, *draft, {"type": "reset-step"}, *answer] * count)


def test_retractions_resend_a_bounded_amount_of_text():
    tracker, stream = Tracker(), retractions(1000)
    events = tracker.feed(stream) + tracker.close()
    assert tracker.view.text == "\n\n".join(["x" * 1000] * 1000)
    assert sum(len(event.data.delta) for event in events) < 12 * len(stream)


@pytest.mark.parametrize(
    ("end", "code"),
    [
        (Tracker.cancel, "cancelled"),
        (lambda tracker: tracker.fail("The disk is full."), "local_error"),
        (lambda tracker: tracker.feed(b"data: " + b"x" * 5000), "limit_exceeded"),
        (
            lambda tracker: (tracker.reconnect(), tracker.feed(as_sse([{"type": "start-step"}] * 2))),
            "lost_data",
        ),
    ],
)
def test_the_text_is_put_in_order_however_the_run_ends(end, code):
    with patch.object(text_parts, "_ALLOWANCE", -(10**6)):
        tracker = Tracker(dialect="vercel", limits=Limits(frame_bytes=4000))
    tracker.feed(retractions(2))
    assert "No" in tracker.view.text
    end(tracker)
    assert (tracker.view.error.code, tracker.view.text) == (code, "\n\n".join(["x" * 1000] * 2))


def test_cancelling_shows_text_that_was_kept_back_but_not_a_held_success():
    tracker = Tracker()
    tracker.feed(as_sse(streams.vercel(["<th"])))
    tracker.cancel()
    assert (tracker.view.status, tracker.view.text) == ("cancelled", "<th")


def test_resent_text_counts_towards_the_limit():
    stream = retractions(20)
    assert view_of(stream, limits=Limits(run_bytes=2 * len(stream))).error.code == "limit_exceeded"
