from progress_core.dialects import NAMES
from tests.fuzzing import Fuzzer


def test_mutated_streams_never_raise_or_succeed_without_an_ending():
    fuzzer = Fuzzer()
    outcomes = {fuzzer.check(seed) for seed in range(4000)}
    assert {dialect for dialect, status in outcomes if status == "succeeded"} == set(NAMES)
    assert {dialect for dialect, status in outcomes if status == "incomplete"} == set(NAMES)
