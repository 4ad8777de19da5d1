"""Each framework's approvals as a question: asked in one run, or paused and answered by another process."""

import json
from typing import Literal, TypedDict

import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai.models.function import DeltaToolCall

from progress_adapters import Approvals, PublicError, Runs
from tests.frameworks import test_openai_agents as openai_agents
from tests.frameworks import test_pydantic_ai
from tests.frameworks.agents_of_langchain import agent, call
from tests.frameworks.graphs import ALL_MODES, CHAT, THREAD, chain
from tests.frameworks.looking import ended, question_of

# isort: split
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt


class Shop:
    """An agent that asks to buy these things at once, and then says "Done."."""

    def __init__(self, *things):
        self.things, self.bought = things, []

    def tool(self):
        def buy(thing: str) -> str:
            """Buy a thing."""
            self.bought.append(thing)
            return "bought"

        return buy


class LangChainShop(Shop):
    mode, modes = "batched", ALL_MODES

    def __init__(self, *things, allowed=True):
        super().__init__(*things)
        calls = [call("buy", str(number), number, thing=thing) for number, thing in enumerate(things)]
        asking = HumanInTheLoopMiddleware({"buy": allowed}, interrupt_mode=self.mode)
        self.graph = agent(calls, "Done.", tools=[self.tool()], using=asking, checkpointer=InMemorySaver())

    async def go(self, emit, given=CHAT):
        view = emit.follow(self.graph.stream(given, THREAD, stream_mode=self.modes, version="v2"), steps=True)
        return view, await self.restore(None)

    async def restore(self, state):
        return Approvals(self.graph.get_state(THREAD))


class PerCallShop(LangChainShop):
    mode = "per_call"


class ShopWithoutTasks(LangChainShop):
    modes = ["updates", "values"]  # noqa: RUF012


class OpenAIShop(Shop):
    def __init__(self, *things):
        super().__init__(*things)
        calls = [openai_agents.call("buy", {"thing": it}, call_id=it[-1]) for it in things]
        self.agent = openai_agents.agent(calls, [openai_agents.say("Done.")])
        self.agent.tools = [openai_agents.agents.function_tool(self.tool(), needs_approval=True)]

    async def go(self, emit, given="PROMPT"):
        result = openai_agents.run(self.agent, given)
        return await emit.follow(result, steps=True), Approvals(result)

    async def restore(self, state):
        return Approvals(await openai_agents.agents.RunState.from_json(self.agent, state["saved"]))


class PydanticShop(Shop):
    def __init__(self, *things):
        super().__init__(*things)
        calls = {number: DeltaToolCall("buy", json.dumps({"thing": it})) for number, it in enumerate(things)}
        tool, output = (
            pydantic_ai.Tool(self.tool(), requires_approval=True),
            [str, pydantic_ai.DeferredToolRequests],
        )
        self.agent = test_pydantic_ai.agent([calls], ["Done."], tools=[tool], output_type=output)

    async def go(self, emit, given=None):
        async with self.agent.run_stream_events(**given or {"user_prompt": "PROMPT"}) as events:
            return await emit.follow(events, steps=True), Approvals(events.result)

    async def restore(self, state):
        return Approvals(state["saved"])


each_shop = pytest.mark.parametrize(
    "kind", [LangChainShop, PerCallShop, ShopWithoutTasks, OpenAIShop, PydanticShop]
)
each_answer = pytest.mark.parametrize(
    ("things", "answer", "bought"),
    [
        (["SECRET-1"], True, ["SECRET-1"]),
        (["SECRET-1"], False, []),
        (["SECRET-1", "SECRET-2"], {"1": False, "2": True}, ["SECRET-2"]),
    ],
)


@pytest.fixture
def open_runs(tmp_path):
    opened = []

    def open_(**options):
        opened.append(Runs(f"sqlite:///{tmp_path}/runs.db", **options))
        return opened[-1]

    yield open_
    for runs in opened:
        runs.shutdown()


def asking(shop):
    async def work(emit):
        view, waiting = await shop.go(emit)
        while waiting:
            view, waiting = await shop.go(emit, await waiting.ask_async(emit))
        return view.text

    return work


@each_shop
@each_answer
def test_asked_in_one_run(open_runs, kind, things, answer, bought):
    shop, runs = kind(*things), open_runs()
    question = question_of(runs, run_id := runs.start(asking(shop)))
    assert question.message == "Allow buy?"
    assert all(thing in question.preview for thing in things)
    assert shop.bought == []
    assert "done" not in [stage.status for stage in runs.view(run_id).stages if stage.kind == "tool"]
    runs.answer(run_id, None, answer)
    view = ended(runs, run_id)
    assert (view.status, view.result, view.warnings, shop.bought) == ("succeeded", "Done.", (), bought)
    assert {stage.status for stage in view.stages if stage.kind != "tool"} == {"done"}
    tools = sorted(stage.status for stage in view.stages if stage.kind == "tool")
    assert tools == sorted("done" if thing in bought else "failed" for thing in things)
    assert "SECRET" not in view.model_dump_json()


@each_shop
@each_answer
def test_paused_and_answered_later(open_runs, kind, things, answer, bought):
    shop = kind(*things)

    async def work(emit):
        (await shop.go(emit))[1].pause(emit, mine=7)

    async def carry_on(emit, answer, state):
        view, waiting = await shop.go(emit, (await shop.restore(state)).resume(answer, state))
        return [view.text, bool(waiting), state["mine"]]

    first = open_runs()
    run_id = first.start(work)
    assert ended(first, run_id).status == "needs_input"
    first.shutdown()
    later = open_runs(on_answer=carry_on)
    assert things[0] in question_of(later, run_id).preview
    view = ended(later, later.answer(run_id, None, answer))
    assert (view.result, shop.bought) == (["Done.", False, 7], bought)
    assert "unfinished" not in [stage.status for stage in view.stages]
    assert "SECRET" not in later.view(run_id).model_dump_json()


@pytest.mark.parametrize("kind", [LangChainShop, PerCallShop])
@pytest.mark.parametrize(
    ("allowed", "wrong", "answer", "bought"),
    [
        (["approve"], False, True, ["lamp"]),
        (["approve", "respond"], "no", False, []),
        (["respond"], True, "I have one.", []),
        (["edit"], True, {"thing": "desk"}, ["desk"]),
    ],
)
def test_only_the_decisions_that_the_middleware_allows_are_offered(kind, allowed, wrong, answer, bought):
    shop = kind("lamp", allowed={"allowed_decisions": allowed})
    shop.graph.invoke(CHAT, THREAD)
    waiting = Approvals(shop.graph.get_state(THREAD))
    with pytest.raises(ValueError, match="does not fit"):
        waiting.resume(wrong)
    assert shop.graph.invoke(waiting.resume(answer), THREAD)["messages"][-1].text == "Done."
    assert shop.bought == bought


class State(TypedDict, total=False):
    answer: object


class Address(BaseModel):
    city: str


class Delivery(BaseModel):
    speed: Literal["slow", "fast"]
    to: Address


def interrupted(*arguments, **options):
    graph = chain(
        ("ask", lambda state: {"answer": interrupt(*arguments, **options)}),
        state=State,
        checkpointer=InMemorySaver(),
    )
    graph.invoke({}, THREAD)
    return graph


def test_an_interrupt_takes_yes_or_no_unless_told_otherwise():
    graph = interrupted("Buy?")
    with pytest.raises(ValueError, match="does not fit"):
        Approvals(graph.get_state(THREAD)).resume("no")  # which the node would take for true
    waiting = Approvals(graph.get_state(THREAD), answer_type=str)
    assert graph.invoke(waiting.resume("Oslo"), THREAD) == {"answer": "Oslo"}
    assert not Approvals(graph.get_state(THREAD))


def test_an_interrupts_own_schema_is_the_form(open_runs):
    graph, runs = interrupted({"question": "How?", "order": "SECRET"}, response_schema=Delivery), open_runs()
    run_id = runs.start(lambda emit: graph.invoke(Approvals(graph.get_state(THREAD)).ask(emit), THREAD))
    question = question_of(runs, run_id)
    assert (question.message, json.loads(question.preview)) == ("How?", {"order": "SECRET"})
    with pytest.raises(ValueError, match="city"):
        runs.answer(run_id, None, {"speed": "fast", "to": {}})
    runs.answer(run_id, None, answer := {"speed": "fast", "to": {"city": "Oslo"}})
    assert ended(runs, run_id).result == {"answer": answer}


def test_a_breakpoint_asks_whether_to_go_on():
    graph = chain(
        ("a", lambda state: {"answer": 1}), state=State, checkpointer=InMemorySaver(), interrupt_before=["a"]
    )
    graph.invoke({}, THREAD)
    assert graph.invoke(Approvals(graph.get_state(THREAD)).resume("Go on"), THREAD) == {"answer": 1}


def test_an_answer_never_approves_a_later_question(open_runs):
    graph = interrupted("Buy?")
    runs = open_runs(
        on_answer=lambda emit, answer, state: Approvals(graph.get_state(THREAD)).resume(answer, state)
    )
    ended(runs, run_id := runs.start(lambda emit: Approvals(graph.get_state(THREAD)).pause(emit)))
    graph.invoke({}, THREAD)  # the thread goes on, and asks anew
    assert ended(runs, runs.answer(run_id, None, True)).error.remote_code == "stale_answer"


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="get_state"):
        Approvals(interrupted("Buy?"))
    with pytest.raises(PublicError, match="no longer waits"):
        Approvals(pydantic_ai.Agent("test").run_sync("Hi")).resume(True)
