"""`follow` and `ProgressResponse`, given a framework's own object."""

import pytest

from progress_adapters import Emitter
from progress_adapters.emitter.work import Work
from progress_adapters.testing import assert_run
from progress_core import Tracker
from tests.emitter.test_forwarding import relayed
from tests.frameworks import conftest, graphs, test_openai_agents  # noqa: F401  # conftest turns tracing off
from tests.frameworks.looking import last_view, rows
from tests.support import view_of

pytestmark = pytest.mark.slow


def graph_stream(graph=None):
    return (graph or graphs.shop()).astream(
        graphs.CHAT, stream_mode=graphs.ALL_MODES, subgraphs=True, version="v2"
    )


def agents_run():
    return test_openai_agents.run(test_openai_agents.shop())


@pytest.mark.parametrize("start", [graph_stream, agents_run])
async def test_a_frameworks_run_is_followed_or_relayed_whole(start):
    direct = await last_view(start())
    with Emitter(tracker := Tracker()) as emit:
        emit.result((await emit.follow(start(), steps=True)).result)
    assert_run(tracker.view, text=direct.text)
    assert sorted(rows(tracker.view)[1:]) == sorted(("  " + label, *rest) for label, *rest in rows(direct))
    view = view_of(await relayed(start()))
    assert (view.status, view.text, view.usage) == ("succeeded", direct.text, direct.usage)
    assert sorted(rows(view)) == sorted(rows(direct))
    assert "no stock" not in repr(view.stages)


async def test_what_a_node_raises_stays_in_the_log(caplog):
    def pay(state):
        raise OSError("hunter2")

    sent = await relayed(graph_stream(graphs.chain(("pay", pay))))
    assert (view_of(sent).status, rows(view_of(sent))[0][2]) == ("failed", "failed")
    assert b"hunter2" not in sent
    assert "hunter2" in caplog.text


@pytest.mark.parametrize("resumes", [False, True])
def test_work_that_returns_while_an_interrupt_is_open_needs_input(resumes):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    graph = graphs.chain(("approve", lambda state: interrupt("Buy?") and {}), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}

    def work(emit):
        for start in [graphs.CHAT, Command(resume=True)][: 1 + resumes]:
            emit.follow(graph.stream(start, thread, stream_mode=graphs.ALL_MODES, version="v2"))
        return "Bought"

    Work(work, (), None).run(tracker := Tracker())
    assert tracker.view.status == ("succeeded" if resumes else "needs_input")
