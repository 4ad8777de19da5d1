"""Text frames in a row are read and folded in one step. That must equal taking them one by one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from progress_core import Limits, RunState, Tracker, parse_event, reduce, reducer, text_series
from tests.support import sse, view_of

PLAIN = b'{"delta":"a"}'
ODD_DATA = [
    *[b'{"delta":"\\ud83d"}', b'{"delta":"\\ude80"}', b'{"delta":"b","reset":true}', b'{"delta":"\xff"}'],
    *[b'{"delta":1}', b'{"delta":"c', b'"}', PLAIN + b"," + PLAIN, b'{"delta":"d","x":NaN}', b"null"],
    *[b'{"delta":1,"delta":"e"}', PLAIN + b"\ndata: ", PLAIN + b"\nid: 9", b": agent-progress reconnected"],
]
ODD_IDS = [b"0", b"01", b"3", b"x", b"y", b" 4", b"1_0", b"\xff", b"\0", b"", b"9" * 40]


def rarely(usual, odd):
    return st.sampled_from([usual] * 6 * len(odd) + odd)


@st.composite
def frames(draw):
    prefix = draw(st.sampled_from([b"", b"", b"id-"]))
    return [
        draw(rarely(b"", [b"\n", b": hi\n", b"data: x\n", b"x"]))
        + b"id: %b\n" % draw(rarely(b"%b%d" % (prefix, number), ODD_IDS))
        + b"event: %b\ndata: %b\n\n" % (draw(rarely(b"text", [b"usage"])), draw(rarely(PLAIN, ODD_DATA)))
        for number in range(1, draw(st.integers(2, 10)))
    ]


LIMITS = [Limits(events=5), Limits(run_bytes=200), Limits(frame_bytes=45), Limits(frame_bytes=150)]


@settings(max_examples=500)
@given(frames(), rarely(None, LIMITS), st.sampled_from([None, 5.0]))
def test_a_chunk_equals_its_frames_one_by_one(sent, limits, at):
    def outcome(chunks):
        tracker = Tracker(limits=limits)
        tracker.feed(sse(("text", {"delta": ">"}), first_id=0))
        applied = [event for chunk in chunks for event in tracker.feed(chunk, at=at)]
        view = tracker.view
        cursor = None if view.ended else tracker.reconnect()
        tracker.feed(b"".join(sent) + b"event: progress\ndata: {}\n\n")  # shows the ids and the frame count
        return applied, view, cursor, tracker.view

    assert outcome([b"".join(sent)]) == outcome(sent)


@given(st.lists(st.sampled_from([None, None, "a", "b"]), max_size=6), st.booleans())
def test_text_of_other_runs_or_after_the_end_is_not_folded(runs, ends):
    events = [
        parse_event({"id": number, "event": "text", "data": {"delta": str(number)}, "run": run})
        for number, run in enumerate([None, *runs], 1)
    ]
    events.insert(1, parse_event({"id": 0, "event": "stop" if ends else "usage", "data": {}}))
    state = RunState()
    for event in events:
        state = reduce(state, event)
    assert reducer.fold(RunState(), events)[0].view == state.view


@pytest.mark.parametrize("prefix", ["", "id-"])
def test_plain_text_takes_the_short_cut(prefix):
    stream = sse(*[("text", {"delta": "a"})] * 3).replace(b"id: ", b"id: " + prefix.encode())
    assert text_series.SERIES.split(stream) == [b"", stream, b""]
    first, *rest = text_series.read(stream)
    assert reducer._took_plain_text(reduce(RunState(), first)._run.draft(), rest)


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_string_ids_are_remembered_however_many_there_are(size):
    frames = [b'id: id-%d\nevent: text\ndata: {"delta":"x"}\n\n' % number for number in range(1000)]
    chunks = [b"".join(frames[start : start + size]) for start in range(0, 1000, size)]
    view = view_of(*chunks, *chunks)
    assert (view.text, view.counts.duplicate) == ("x" * 1000, 1000)
