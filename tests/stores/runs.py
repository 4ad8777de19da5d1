"""Write runs to a store, and look at them."""

from progress_adapters import Emitter, watch
from progress_adapters.stores.reader import stored_so_far
from progress_adapters.stores.rules import summary_of_log
from progress_adapters.stores.state import Asked, Batch
from progress_adapters.stores.summary import Selection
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


TEXT = b'{"event":"text","data":{"delta":"x"}}'
RESULT = b'{"event":"result","data":"ok"}'
NEEDS_INPUT = b'{"event":"stop","data":{"reason":"needs_input"}}'


def claim(store, run_id, writer="me", **fields):
    return store.append(Batch(run_id, writer, True, **fields))


def end(store, run_id, *events, **fields):
    """A whole run, in one batch."""
    events = list(events or [RESULT])
    return claim(store, run_id, events=events, is_last=True, summary=summary_of_log(run_id, events), **fields)


def ask(store, run_id, timeout=None, **fields):
    return claim(store, run_id, events=[TEXT], questions={"q": Asked("1", "{}", "Buy?", timeout)}, **fields)


def pause(store, run_id, state='"cart"', **fields):
    return end(store, run_id, NEEDS_INPUT, questions={"q": Asked("1", "{}", "Buy?")}, state=state, **fields)


def ids(store, limit=50, before=None, **selection):
    return [run.run_id for run in store.summaries(Selection(**selection), limit, before)]
