"""The indexes that make a listing cost what its own rows cost. Each names its runs in order of arrival.

An index has every run that may match, since a worker's death or a deadline changes a run without a write. No
run enters an index that it has left, so a store may add it before a change and take it out afterwards.
"""

from zlib import crc32

from progress_adapters.stores.state import State
from progress_adapters.stores.summary import Selection
from progress_core.json_values import dump

ALL = "all"
ANSWERED = "answered"  # the pauses whose answers have not reached a worker yet
WAITING = "waiting"
_COUNTERS = 2**16


def indexes_of(state: State | None) -> set[str]:
    if state is None:
        return set()
    summary = state.summary
    names = {ALL, *_labelled(Selection(labels=summary.labels)), f"status:{summary.status}"}
    if summary.status in ("idle", "running") and not state.is_queued:
        names |= {"status:incomplete", WAITING}
    if state.is_paused:
        names.add(ANSWERED if state.answers else WAITING)
    if state.is_resumption and state.is_queued:
        names.add(ANSWERED)
    return names


def indexes_for(selection: Selection) -> list[str]:
    """A selected run is in all of these."""
    status = [f"status:{selection.status}"] if selection.status else []
    return [*_labelled(selection), *status, *([WAITING] if selection.waiting else [])] or [ALL]


def _labelled(selection: Selection) -> list[str]:
    return [f"label:{dump(label)}" for label in selection.labels.items()]


def counters_for(selection: Selection) -> list[int]:
    """The numbers of the counters that go up whenever a selected run's summary changes.

    Labels share counters, so that these are bounded and hold no text. Counter 0 is for all runs.
    """
    return sorted({1 + crc32(name.encode()) % _COUNTERS for name in _labelled(selection)}) or [0]


def counters_moved(before: State | None, after: State | None) -> list[int]:
    """In the order in which to lock them."""
    run = after or before
    if run is None or (before and after and _shown(before) == _shown(after)):
        return []
    return sorted({0, *counters_for(Selection(labels=run.summary.labels))})


def _shown(state: State) -> object:
    return state.summary, state.stop_requested, state.questions, state.answers
