"""What a server sends again after a reconnect is dropped, whatever it makes of SSE ids."""

import pytest

from progress_core import Tracker
from tests.dialects.streams import as_sse, openai_chat

DELTAS = ["ha", "ha", " ho", " ho", "!"]
IDS = {
    "unique": [1, 2, 3, 4, 5, 6, 7],
    "shared by a batch": [1, 1, 1, 2, 2, 3, 3],
    "on some frames": [1, None, None, 2, None, None, 3],
    "not on the first": [None, 1, 2, 3, 4, 5, 6],
}


def frames(ids, deltas=DELTAS):
    return [
        (b"" if cursor is None else b"id: %d\n" % cursor) + as_sse([event])
        for cursor, event in zip(ids, openai_chat(deltas), strict=True)
    ]


def resumed(*connections):
    tracker = Tracker()
    for connection in connections:
        tracker.feed(b"".join(connection))
        tracker.reconnect()
    tracker.close()
    return tracker.view


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize("received", range(1, 7))
def test_a_server_that_starts_over(ids, received):
    whole = frames(ids)
    view = resumed(whole[:received], whole)
    assert (view.result, view.counts.duplicate) == ("haha ho ho!", received)


@pytest.mark.parametrize("received", range(1, 7))
@pytest.mark.parametrize("overlap", [0, 1])
def test_a_server_that_resumes_after_the_cursor_or_at_it(received, overlap):
    whole = frames(IDS["unique"])
    view = resumed([*whole[:received], whole[received][:20]], whole[received - overlap :])
    assert (view.result, view.counts.duplicate) == ("haha ho ho!", overlap)


def test_frames_without_ids_come_again_after_the_cursor():
    whole = frames(IDS["on some frames"])
    assert resumed(whole[:3], whole[1:6], whole[4:]).result == "haha ho ho!"


def test_a_server_that_resumes_at_the_start_of_a_batch():
    whole = frames(IDS["shared by a batch"])
    assert resumed(whole[:4], whole[3:]).result == "haha ho ho!"


def test_a_drop_during_a_replay():
    whole = frames(IDS["unique"])
    assert resumed(whole[:5], whole[:2], whole[2:]).result == "haha ho ho!"


def test_equal_frames_on_one_connection_are_no_replay():
    assert resumed(frames([1] * 7)).result == "haha ho ho!"


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize("start", [b"chatcmpl-1", b"chatcmpl-2"])
def test_a_different_run_after_the_reconnect_is_not_spliced_on(ids, start):
    other = [frame.replace(b"chatcmpl-1", start) for frame in frames(ids, list("other"))]
    view = resumed(frames(ids)[:5], other)
    assert (view.error.code, view.text) == ("lost_data", "haha ho ho")
