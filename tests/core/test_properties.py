import json
import pickle
from functools import reduce as fold_left
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from progress_core import EndOfInput, RunState, Tracker, parse_event, reduce
from progress_core.containers.seen_ids import SeenIds
from progress_core.containers.sorted_tree import SortedTree
from tests.core.strategies import JSON, RUNS
from tests.support import sse, view_of


def as_sse(envelopes):
    return "".join(
        ("" if sent["id"] is None else f"id: {sent['id']}\n")
        + f"event: {sent['event']}\ndata: {json.dumps(sent['data'])}\n\n"
        for sent in envelopes
    ).encode()


def facts(view):
    """All but our own wording, which names frames only where there are some."""
    return view.model_dump(exclude={"error": {"message"}, "warnings": {"__all__": {"message"}}})


@given(RUNS, st.data())
def test_folding_chunks_equals_reducing_one_event_at_a_time(envelopes, data):
    stream = as_sse(envelopes)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=8)))
    chunked = view_of(*(stream[start:end] for start, end in pairwise([0, *cuts, len(stream)])))
    assert chunked == view_of(stream)
    one_by_one = fold_left(reduce, [*map(parse_event, envelopes), EndOfInput()], RunState())
    assert facts(chunked) == facts(one_by_one.view)


@given(RUNS)
def test_old_states_stay_valid_and_can_branch(envelopes):
    events = [parse_event(envelope) for envelope in envelopes]
    history = list(accumulate(events, reduce, initial=RunState()))
    for step, state in enumerate(history):
        assert state == fold_left(reduce, events[:step], RunState())
        assert fold_left(reduce, events[step:], pickle.loads(pickle.dumps(state))).view == history[-1].view


@given(RUNS)
def test_the_applied_events_alone_give_the_same_run(envelopes):
    tracker = Tracker()
    applied = tracker.feed(as_sse(envelopes))
    again = fold_left(reduce, applied, RunState()).view
    assert len(applied) == tracker.view.counts.applied
    assert (again.status, again.stages, again.text) == (
        tracker.view.status,
        tracker.view.stages,
        tracker.view.text,
    )


@given(RUNS, st.data())
def test_a_cut_stream_succeeds_only_with_its_whole_result(envelopes, data):
    stream = as_sse(envelopes)
    cut = view_of(stream[: data.draw(st.integers(0, len(stream)))])
    assert cut.ended
    assert all(stage.status != "running" for stage in cut.stages)
    assert cut.status != "succeeded" or cut == view_of(stream)


@given(JSON | st.fixed_dictionaries(dict.fromkeys(["id", "event", "data", "run", "at"], JSON)))
def test_anything_can_be_parsed_and_reduced(anything):
    assert reduce(RunState(), parse_event(anything)).view.counts.rejected == 1


def test_a_long_run_can_be_pickled():
    stages = [("progress", {"stage": str(number), "status": "running"}) for number in range(5000)]
    tracker = Tracker()
    state = fold_left(reduce, tracker.feed(sse(*stages, *[("text", {"delta": "ab"})] * 5000)), RunState())
    view = pickle.loads(pickle.dumps(state)).view
    assert [stage.key for stage in view.stages] == [str(number) for number in range(5000)]
    assert view.text == "ab" * 5000


def test_what_has_not_changed_is_not_built_again():
    tracker = Tracker()
    tracker.feed(sse(*[("progress", {"stage": key, "status": "running"}) for key in "ab"]))
    before = tracker.view
    tracker.feed(b": ping\n\nid: 3\nevent: te")
    assert tracker.view is before
    tracker.feed(b'xt\ndata: {"delta":"x"}\n\n')
    assert tracker.view.stages is before.stages
    tracker.feed(sse(("progress", {"stage": "b", "status": "done"}), first_id=4))
    assert tracker.view.stages[0] is before.stages[0]
    with pytest.raises(ValidationError, match="frozen"):
        before.status = "succeeded"


@given(st.randoms(use_true_random=False).map(lambda random: random.getrandbits(32)))
def test_the_sorted_tree_agrees_with_a_dict(seed):
    tree, model = SortedTree(), {}
    for value in range(300):
        key = hash((seed, value)) % 200
        tree, model[key] = tree.put(key, value), value
    assert list(tree.values()) == [model[key] for key in sorted(model)]


@given(st.lists(st.integers(0, 1000) | st.sampled_from(["a", "b", 10**25])))
def test_seen_ids_agree_with_a_set(ids):
    seen, model = SeenIds(), set()
    for event_id in ids:
        assert (event_id in seen) == (event_id in model)
        assert seen.add(event_id) == (event_id not in model)
        model.add(event_id)
        if len(model) % 3 == 0:
            seen.freeze()
