"""The client against the Python tracker, on streams that neither was written for."""

import re
from collections import Counter

from progress_core import Limits
from tests.support import view_of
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
        *("unterminated_frame", "applied", "duplicate", "stale", "rejected"),
    }
