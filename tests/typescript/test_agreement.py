"""The client against the Python tracker, on streams that neither was written for."""

import json
import re
from collections import Counter

import pytest

from progress_adapters.sources.iterables import Items
from progress_adapters.watching.feed import Feed, Settings
from progress_core import EndOfInput, Limits
from tests.core.test_layouts import BARE_ERRORS, FIRST, INPUTS, LAYOUTS, TIMED
from tests.dialects.test_foreign_input import ERROR_REPLIES, ESCAPES, UNKNOWN
from tests.support import sse, view_of
from tests.typescript.client import as_json, comparable
from tests.typescript.streams import make

SEEDS = range(4000)


def camel_case(options):
    return {
        re.sub("_(.)", lambda match: match[1].upper(), name): camel_case(value) if name == "limits" else value
        for name, value in options.items()
    }


def both_views(ask, seeds):
    made = {seed: make(seed) for seed in seeds}
    cases = [
        {
            "latin1": stream.decode("latin1"),
            "chunkSize": (1, 7, 2**30)[seed % 3],
            "options": camel_case(options),
        }
        for seed, (stream, options) in made.items()
    ]
    for (seed, (stream, options)), ours in zip(made.items(), ask("view", cases), strict=True):
        theirs = as_json(view_of(stream, **options | {"limits": Limits(**options.get("limits", {}))}))
        yield seed, comparable(ours, stream), comparable(theirs, stream)


@pytest.mark.slow
def test_generated_and_mutated_streams_give_the_same_view(ask):
    met = Counter()
    for seed, ours, theirs in both_views(ask, SEEDS):
        assert ours == theirs, f"make({seed}) gives {make(seed)}"
        met[ours["error"]["code"] if ours["error"] else "succeeded"] += 1
        met.update(warning["code"] for warning in ours["warnings"])
        met.update(fate for fate, count in ours["counts"].items() if count)

    # Agreement means little unless the streams reach every ending, warning and count that bytes can cause.
    assert {name for name, count in met.items() if count >= 5} == {
        *("succeeded", "remote_error", "invalid_result", "protocol_error", "limit_exceeded", "no_result"),
        *("no_events", "truncated", "lost_data", "needs_input", "cancelled"),
        *("invalid_event", "unknown_event", "unknown_stage", "unknown_parent", "missing_id", "id_reused"),
        *("unterminated_frame", "empty_result", "applied", "duplicate", "stale", "rejected"),
    }


def disagreements(ask, streams):
    cases = [{"latin1": stream.decode("latin1"), "chunkSize": 7} for stream in streams]
    views = zip(streams, ask("view", cases), strict=True)
    return [s for s, ours in views if comparable(ours, s) != comparable(as_json(view_of(s)), s)]


def test_every_layout_gives_the_same_view_wherever_it_is_cut(ask):
    question = {"message": "Buy?", "schema": {"type": "boolean"}}
    stage = {"stage": "a", "status": "running", "kind": "question", "subject": " a\n b", "question": question}
    note = {"model": "m", "warnings": [{"code": "slow", "message": "Slow.", "count": 2}]}
    events = [
        FIRST,
        {"id": 1, "event": "progress", "data": stage},
        {"event": "ping", "agent-progress": note},
        {"id": 2, "event": "result", "data": {"a": [{}]}},
    ]
    wholes = [layout(events).encode() for layout in LAYOUTS.values()]
    assert disagreements(ask, [whole[:end] for whole in wholes for end in range(len(whole), 0, -9)]) == []


def test_error_replies_escapes_and_unknown_formats_give_the_same_view(ask):
    first, replies = json.dumps(FIRST) + "\n", [json.dumps(reply) for reply in ERROR_REPLIES]
    streams = [*replies, *(first + reply for reply in replies), *(escape + first for escape in ESCAPES)]
    assert disagreements(ask, [stream.encode() for stream in [*streams, *UNKNOWN]]) == []


def test_recorded_endings_and_errors_outside_the_framing_give_the_same_view(ask):
    streams = [sse(("text", {"delta": "a"})) + error for error in BARE_ERRORS] + TIMED
    for received in (text for text in INPUTS if "chat" not in text):
        for end in Feed.stop, lambda feed: feed.take(EndOfInput("Too slow.", code="timeout")):
            feed = Feed(Items([]), Settings())
            feed.take(received)
            end(feed)
            streams.append(received.encode() + feed.ending_marker)
    assert disagreements(ask, streams) == []
