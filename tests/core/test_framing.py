import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_core import Limits, Tracker
from progress_core.wire.framing import Framer
from progress_core.wire.markers import RECONNECTED
from tests.support import sse, view_of

CASES = json.loads(Path(__file__).with_name("sse_frames.json").read_bytes())
STREAM = sse(("progress", {"stage": "a", "status": "done"}), ("text", {"delta": "hi"}), ("result", [1]))
LINES = b'{"id":1,"event":"text","data":{"delta":"hi"}}\n{"id":2,"event":"result","data":[1]}\n'


def single_bytes(data):
    return [data[index : index + 1] for index in range(len(data))]


def frames_of(chunks):
    framer = Framer(1000, lambda line: False)
    framer.framing = "sse"
    frames = [frame for chunk in chunks for frame in framer.feed(chunk)]
    framer.close()
    read = [[frame.name, frame.id, frame.raw.decode(errors="replace")] for frame in frames]
    return read, framer.last_event_id, framer.retry_ms


@pytest.mark.parametrize("cut", [lambda data: [data], single_bytes], ids=["whole", "bytewise"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_frames_follow_the_standard(case, cut):
    chunks = cut(case["bytes_as_latin1"].encode("latin1"))
    assert frames_of(chunks) == (case["frames"], case["last_event_id"], case["retry"])


PIECES = [
    b"data: ",
    b"data:",
    b"id: ",
    b"event: ",
    b"error",
    b"1",
    b"x",
    b" ",
    b":",
    b"\0",
    b"\n",
    b"\n\n",
    b"\r",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join))
def test_the_usual_frame_is_read_as_the_standard_reads_it(data):
    with_comments = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n\n", b"\n:\n\n")
    assert frames_of([data]) == frames_of(single_bytes(data)) == frames_of([with_comments])


@pytest.mark.parametrize("stream", [STREAM, LINES], ids=["sse", "lines"])
@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b'Welcome!\n{"level":"info"}\n\n' + data,
        lambda data: b"\n\n" + data + b"\n\n\n",
    ],
    ids=["bom", "crlf", "cr", "banner", "blank lines"],
)
def test_a_file_as_people_save_it_gives_the_same_view(stream, save):
    assert view_of(stream).status == "succeeded"
    assert view_of(save(stream)) == view_of(*single_bytes(save(stream))) == view_of(stream)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (STREAM.decode().encode("utf-16"), "UTF-16"),
        (STREAM.decode().encode("utf-16-be"), "UTF-16"),
        (b"\x1f\x8b\x08\0\0", "gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        (b"<!DOCTYPE html><title>Sign in</title>", "HTML page"),
        (b'{\n  "note": "Hello"\n}', "is JSON, but"),
        (b"event: hello\ndata: 1\n\n", "no dialect knows"),
    ],
)
def test_what_came_instead_is_named(data, words):
    error = view_of(data).error
    assert error.code == "no_events"
    assert words in error.message


@pytest.mark.parametrize("tail", [b": bye", b": bye\n", b"event: ping\ndata: 1"])
def test_a_torn_keep_alive_is_no_warning(tail):
    assert view_of(sse(("text", {"delta": "a"})) + tail).warnings == ()


@pytest.mark.parametrize("cut", range(len(STREAM)))
def test_a_reconnect_throws_the_torn_frame_away(cut):
    tracker = Tracker()
    tracker.feed(b"retry: 1\n\n" + STREAM[:cut])
    assert tracker.reconnect() == {0: None, 1: "1", 2: "2"}[STREAM[:cut].count(b"\n\n")]
    tracker.feed(b"\xef\xbb\xbf" + STREAM)
    assert (tracker.view.status, tracker.view.text, tracker.view.warnings) == ("succeeded", "hi", ())


def test_the_stored_form_of_a_reconnect():
    assert RECONNECTED == b": agent-progress reconnected\n\n"


@pytest.mark.parametrize("stream", [STREAM, LINES, b"banner\n" * 20 + STREAM], ids=["sse", "lines", "banner"])
def test_the_frame_limit_does_not_depend_on_the_chunks(stream):
    codes = set()
    for size in range(30, 150):
        options = {"limits": Limits(frame_bytes=size)}
        whole, bytewise = view_of(stream, **options), view_of(*single_bytes(stream), **options)
        assert (whole.status, whole.counts) == (bytewise.status, bytewise.counts)
        codes.add(whole.error and whole.error.code)
    assert codes == {"limit_exceeded", None}
