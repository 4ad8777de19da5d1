import pytest

from progress_core import Tracker
from progress_core.dialects import NAMES
from tests.dialects.stand_ins import STAND_INS, revived
from tests.fuzzing import Fuzzer


@pytest.mark.slow
def test_mutated_streams_never_raise_or_succeed_without_an_ending():
    fuzzer = Fuzzer()
    outcomes = {fuzzer.check(seed) for seed in range(4000)}
    assert {dialect for dialect, status in outcomes if status == "succeeded"} == set(NAMES)
    assert {dialect for dialect, status in outcomes if status == "incomplete"} == set(NAMES)


@pytest.mark.parametrize("dialect", STAND_INS)
def test_a_frameworks_stand_ins_make_a_whole_run(dialect):
    tracker = Tracker(strict=True)
    for event in STAND_INS[dialect](["one ", "two"]):
        tracker.push(revived(event))
    tracker.source_returned()
    assert (tracker.view.dialect, tracker.view.status, tracker.view.text) == (dialect, "succeeded", "one two")
