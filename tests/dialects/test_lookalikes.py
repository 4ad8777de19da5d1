"""The short cut for text frames gives what reading them one by one gives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_core import Limits, Tracker
from progress_core.dialects.translator import Translator
from progress_core.framing import RECONNECTED
from tests.dialects.streams import ANSWERS, on_the_wire

each_dialect = pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
ODD_DELTAS = [
    b'""',
    b"null",
    b'"\\ud83d"',
    b'"\\q"',
    b'"\xff"',
    b'"\t"',
    b'"a","b"',
    b'"\\"}\\n"',
    b'"</think>"',
]


def frames_of(dialect):
    stream = on_the_wire(dialect, ANSWERS[dialect](["word"] * 60))
    return [frame + b"\n\n" for frame in stream.split(b"\n\n")[:-1]]


def read(chunks, **options):
    tracker = Tracker(**options)
    return [event for chunk in chunks for event in tracker.feed(chunk)] + tracker.close(), tracker.view


@each_dialect
def test_it_takes_most_frames_even_if_they_are_padded(dialect, monkeypatch):
    frames = [
        frame.replace(b"data: {", b'data: {"obfuscation":"%b",' % (b"x" * (number % 5))).replace(
            b"}\n", b" " * (number % 3) + b"}\n"
        )
        for number, frame in enumerate(frames_of(dialect))
    ]
    slowly, one_by_one = [], Translator.read
    monkeypatch.setattr(
        Translator, "read", lambda self, frame: slowly.append(frame) or one_by_one(self, frame)
    )
    assert read(frames)[1].result == "word" * 60
    assert len(slowly) < 25


@each_dialect
@given(data=st.data())
def test_it_changes_nothing(dialect, data):
    frames = frames_of(dialect)
    places = st.integers(0, len(frames) - 1)
    for place in data.draw(st.lists(places, max_size=4)):
        frame = frames[place]
        changes = [frame.replace(b'"word"', delta) for delta in ODD_DELTAS]
        changes += frame * 2, b"id: 7\n" + frame, frames[data.draw(places)], RECONNECTED + frames[0], b""
        frames[place] = data.draw(st.sampled_from(changes))
    stream = b"".join(frames)
    size = data.draw(st.integers(100, 1500))
    limits = data.draw(st.sampled_from([None, None, Limits(run_bytes=5000), Limits(events=40)]))
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert read(chunks, limits=limits) == read([stream], limits=limits)


@each_dialect
def test_its_frames_are_known_after_a_reconnect(dialect):
    frames = frames_of(dialect)
    _, view = read([*frames[:50], RECONNECTED, *frames])
    assert (view.result, view.counts.duplicate) == ("word" * 60, 50)
