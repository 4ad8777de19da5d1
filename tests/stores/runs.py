"""Write runs to a store, and look at them."""

from progress_adapters import Emitter, watch
from progress_adapters.stores.reader import stored_so_far
from progress_core import Tracker
from tests.support import wait_until


def write(url, run_id, text="hi", **options):
    with Emitter(url, run_id=run_id, **options) as emit:
        emit.text(text)
        emit.result("ok")


def final(url):
    return list(watch(url))[-1]


def present_view(store, run_id):
    tracker = Tracker()
    for piece in stored_so_far(store, run_id):
        tracker.feed(piece) if isinstance(piece, bytes) else tracker.push(piece)
    return tracker.view


def state_when(store, run_id, condition=bool):
    return wait_until(lambda: (state := store.states([run_id]).get(run_id)) and condition(state) and state)


def statuses(store, *arguments, **options):
    return [(run.run_id, run.status) for run in store.summaries(*arguments, **options)]
