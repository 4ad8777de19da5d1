"""The same events give the same view however they were saved, and a recording keeps how its input ended."""

import bz2
import gzip
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_adapters.sources.iterables import Items
from progress_adapters.testing import rechunked, replay
from progress_adapters.watching.feed import Feed, Settings
from progress_core import Dialect, EndOfInput, Tracker
from tests.core.strategies import RUNS
from tests.support import sse, view_of

FIRST = {"id": 99, "event": "text", "data": {"delta": 'a {"[\\ ]}" \\'}}


def as_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def timestamped(text):
    return "".join(f"2026-03-04T10:15:02.1234567Z {line}" for line in text.splitlines(keepends=True))


LAYOUTS = {
    "array": json.dumps,
    "indented array": lambda events: json.dumps(events, indent=2) + "\n",
    "array of lines": lambda events: "[\n" + ",\n".join(map(json.dumps, events)) + "\n]",
    "indented objects": lambda events: "".join(json.dumps(event, indent="\t") + "\n" for event in events),
    "not indented": lambda events: "".join(json.dumps(event, indent=0) for event in events),
    "timestamps": lambda events: timestamped("##[group]Run\n" + as_lines(events)),
    "timestamps, indented": lambda events: timestamped(json.dumps(events, indent=2)),
    "windows": lambda events: "\ufeff" + json.dumps(events, indent=2).replace("\n", "\r\n"),
    "after a banner": lambda events: "[INFO] starting\n{\n" + as_lines(events),
}


@given(RUNS, st.sampled_from(sorted(LAYOUTS)))
def test_a_layout_reads_like_json_lines(events, layout):
    expected = view_of(as_lines([FIRST, *events]))
    for variant in rechunked(LAYOUTS[layout]([FIRST, *events]).encode())[:4]:
        assert view_of(*variant.chunks) == expected, variant


def test_timestamped_sse_reads_like_sse():
    stream = sse(("text", {"delta": "a"}), ("result", 1))
    for variant in rechunked(timestamped(stream.decode()).encode()):
        assert view_of(*variant.chunks) == view_of(stream)


def test_an_array_is_read_as_it_arrives_and_a_cut_one_keeps_what_came():
    whole, tracker = json.dumps([FIRST, {"event": "result", "data": {"a": [1]}}]), Tracker()
    tracker.feed(whole[:-10])
    assert tracker.view.text == FIRST["data"]["delta"]
    for end in range(len(whole) - 1):
        assert view_of(whole[:end]).status != "succeeded"


BARE_ERRORS = [
    b'error: {"message": "Full"}\n\n',
    b'{"error": {"message": "Full"}}',
    b'{\n  "error": {\n    "message": "Full"\n  }\n}\n',
    b"error: Full\nevent: result\ndata: 1\n\n",
]


@pytest.mark.parametrize("error", BARE_ERRORS)
def test_an_error_outside_the_framing_is_an_error(error):
    for variant in rechunked(sse(("text", {"delta": "a"})) + error):
        view = view_of(*variant.chunks)
        assert (view.status, view.text) == ("failed", "a")
        assert "Full" in view.error.message


@pytest.mark.parametrize(("pack", "pipe"), [(gzip, "gzip -dc"), (bz2, "bzip2 -dc"), (lzma, "xz -dc")])
def test_a_compressed_file_is_named_with_its_pipe(pack, pipe):
    assert (
        f"{pipe} FILE | agent-progress watch -"
        in view_of(pack.compress(sse(*[("text", {"delta": "a"})] * 50))).error.message
    )


def test_objects_that_no_dialect_knows_are_named():
    assert "objects of the type range" in replay([range(3)]).error.message


def test_a_stream_of_keep_alives_is_not_quoted():
    assert view_of(b"id: 0\n\n: agent-progress reconnected\n\n").error.message.endswith("only keep-alives.")


CHUNK = json.dumps(
    {"object": "chat.completion.chunk", "choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}
)
RESULT = '{"id": 2, "event": "result", "data": 1}'
INPUTS = [
    "",
    "a banner",
    f"data: {CHUNK}\n\n",
    f"data: {CHUNK}\r\n",
    f"data: {CHUNK}\n\ndata: {CHUNK[:20]}",
    f"{CHUNK}\n",
    f"[\n{CHUNK},\n{CHUNK[:11]}",
    as_lines([FIRST]) + RESULT,
    as_lines([FIRST]) + RESULT[:20],
    "id: 1\nevent: result\ndata: 1\n",
]


@pytest.mark.parametrize("saved_again", [b"", b"\n"], ids=["as written", "with a last line end"])
@pytest.mark.parametrize("end", ["timeout", "gave up", "cancelled"])
@pytest.mark.parametrize("received", INPUTS)
def test_a_recording_replays_as_it_was_watched(received, end, saved_again):
    feed = Feed(Items([]), Settings())
    feed.take(received)
    if end == "cancelled":
        feed.stop()
    else:
        feed.take(EndOfInput('It said: {"no": 1}', code="timeout" if end == "timeout" else None))
    recording = (received.encode() + feed.ending_marker).removesuffix(saved_again) + saved_again
    for variant in rechunked(recording):
        assert view_of(*variant.chunks) == feed.first_run.view, variant


class Shouts(Dialect):
    name = "shouts"

    @classmethod
    def recognises(cls, frame):
        return frame.name == "shout"

    def read(self, frame):
        self.run.succeed(frame.name)


@pytest.mark.parametrize(
    ("name", "data", "dialect"),
    [
        ("shout", 1, "shouts"),
        ("result", 1, "native"),
        ("final", {"content": "a"}, "minagent"),
        ("hm", 1, "shouts"),
    ],
)
def test_a_dialect_that_recognises_its_frames_joins_the_others(name, data, dialect):
    view = replay(sse((name, data)), dialect=Shouts)
    assert (view.dialect, view.status) == (dialect, "succeeded")


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ({"kind": "tool", "subject": "a\n b"}, {"kind": "tool", "subject": "a b"}),
        ({"kind": 7, "subject": ["a"], "question": "Why?"}, {}),
        ({"question": {"message": "Buy?"}}, {"question": {"message": "Buy?", "schema": {}}}),
        ({"question": {"message": "Buy?", "schema": 7}}, {}),
    ],
)
def test_the_newer_fields_ignore_a_wrong_shape(sent, kept):
    tracker = Tracker(strict=True)
    tracker.feed(sse(("progress", {"stage": "a", "status": "running", **sent})))
    (stage,) = tracker.view.stages
    assert stage.model_dump(include={"kind", "subject", "question"}, exclude_none=True) == kept
    tracker.feed(sse(("result", 1), first_id=2))
    assert (tracker.view.status, tracker.view.stages[0].question) == ("succeeded", None)


TIMED = [b"id: 1\nevent: result\ndata: 1\nat: 2.5\n\n", b"event: result\nat:2.5\ndata: 1\nid: 1\n\n"]


@pytest.mark.parametrize("stream", TIMED)
def test_a_frame_may_give_its_time(stream):
    assert view_of(stream).ended_at == 2.5
    assert view_of(stream.replace(b"2.5", b"noon"), strict=True).status == "succeeded"
