"""LangGraph in the same process."""

import operator
import threading
from typing import Annotated, Any, TypedDict

import pytest

from progress_adapters import watch
from progress_adapters.testing import replay
from tests.frameworks.graphs import (
    WAYS,
    Scripted,
    chain,
    each_full_way,
    each_way,
    events,
    everything,
    saying,
    search,
    shop,
    stock,
    streaming,
)
from tests.frameworks.looking import Endless, Products, assert_no_cut_or_exception_succeeds, ending, rows

# isort: split
from langchain_core.messages import AIMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.runtime import RunControl
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt


class State(TypedDict, total=False):
    names: Annotated[list[str], operator.add]
    other: Any


def fail(state):
    raise ValueError("boom")


@each_way
def test_the_answer_is_told_once_with_no_prompt_reasoning_or_inner_model(start):
    view = replay(start(shop()), strict=True)
    assert (view.dialect, view.status, view.model) == ("langgraph", "succeeded", "scripted-1")
    assert view.text == "Let me look.\n\nOne lamp."
    assert view.result == {"messages": [{"type": "ai", "content": "One lamp."}]}
    calls = 2 if start is WAYS["default"] else 3  # the updates do not hold the tool's own model call
    assert (view.usage.input_tokens, view.usage.output_tokens) == (10 * calls, 2 * calls)
    assert all(stage.detail is None for stage in view.stages)
    tools = {stage.label: stage.status for stage in view.stages if stage.kind == "tool"}
    assert tools == {"search": "done", "stock": "failed"}


@each_full_way
def test_nodes_tools_and_sub_graphs_are_nested(start):
    view = replay(start(shop()), tool_details=True)
    plan, tools, *calls, writer, write = rows(view)
    assert [plan, tools, *sorted(calls), writer, write] == [
        ("plan", "node", "done"),
        ("tools", "node", "done"),
        ("  search", "tool", "done"),
        ("  stock", "tool", "failed"),
        ("writer", "agent", "done"),
        ("  write", "node", "done"),
    ]
    assert {stage.key: stage.detail for stage in view.stages}["tools/search"] == '{"query": "lamp"} → INNER'
    assert view.session_id == "thread-1"


def test_the_text_and_the_stages_are_live():
    views = list(watch(everything(shop())))
    assert "Let me " in [view.text for view in views]
    assert any(("  search", "tool", "running") in rows(view) for view in views)


@each_way
def test_the_state_is_the_typed_result(start):
    graph = chain(("find", lambda state: {"names": ["lamp"]}), ("idle", lambda state: None), state=State)
    view = replay(start(graph, {"names": []}), result_type=Products, stages=["find", "idle"], strict=True)
    assert view.result == Products(names=["lamp"])
    assert rows(view) == [("find", "node", "done"), ("idle", "node", "done")]


def test_a_structured_response_is_the_result():
    class AgentState(MessagesState):
        structured_response: Products

    graph = chain(("agent", lambda state: {"structured_response": Products(names=["a"])}), state=AgentState)
    assert replay(everything(graph), result_type=Products).result == Products(names=["a"])


def test_a_state_may_hold_what_is_not_json():
    graph = chain(("open", lambda state: {"other": [threading.Event(), b"\xff"]}), state=State)
    assert replay(everything(graph, {})).result["other"] == ["<Event>", "_w=="]


def test_updates_alone_warn_that_the_result_may_be_partial():
    graph = chain(("a", lambda state: {"names": ["a"]}), ("b", lambda state: {"names": ["b"]}), state=State)
    assert [each.code for each in replay(WAYS["default"](graph, {})).warnings] == ["partial_result"]
    assert replay(everything(graph, {}), strict=True).result == {"names": ["a", "b"]}


def test_a_graph_that_writes_nothing_has_no_result():
    view = replay(WAYS["default"](chain(("idle", lambda state: None))))
    assert ending(view) == ("incomplete", "no_result")


@each_way
def test_an_exception_fails_the_run(start):
    view = replay(start(chain(("talk", saying("Hi")), ("break", fail))))
    assert (view.status, view.error.message, view.text) == ("failed", "ValueError: boom", "Hi")


@each_full_way
def test_the_node_that_raised_is_marked(start):
    view = replay(start(chain(("outer", chain(("break", fail))))))
    assert rows(view) == [("outer", "agent", "failed"), ("  break", "node", "failed")]


@each_way
def test_the_recursion_limit_is_truncation(start):
    graph = StateGraph(State).add_node("again", lambda state: {"names": ["x"]})
    graph = graph.add_edge(START, "again").add_edge("again", "again").compile()
    assert ending(replay(start(graph, {}, {"recursion_limit": 3}))) == ("incomplete", "truncated")


@each_way
@pytest.mark.parametrize(("reason", "code"), [("length", "truncated"), ("content_filter", "remote_error")])
def test_a_last_message_that_the_provider_stopped_is_no_success(start, reason, code):
    assert replay(start(chain(("talk", saying("Hal", reason=reason))))).error.code == code
    recovers = chain(("talk", saying("Hal", reason=reason)), ("again", saying("Whole")))
    assert replay(start(recovers)).status == "succeeded"


@each_way
@pytest.mark.parametrize("nested", [False, True])
def test_an_interrupt_needs_input_and_the_resumed_run_succeeds(start, nested):
    def ask(state):
        return {"messages": [("ai", interrupt("Buy the lamp?"))]}

    node = chain(("inner", ask)) if nested else ask
    graph = chain(("talk", saying("Hi")), ("ask", node), checkpointer=InMemorySaver())
    view = replay(start(graph))
    assert (view.status, view.error.message) == (
        "needs_input",
        "The graph is waiting for input: Buy the lamp?",
    )
    assert "failed" not in [stage.status for stage in view.stages]
    resumed = replay(start(graph, Command(resume="Bought")))
    assert resumed.status == "succeeded"
    assert resumed.text.endswith("Bought")


@each_way
@pytest.mark.parametrize("where", [{"interrupt_before": ["a"]}, {"interrupt_after": ["a"]}])
@pytest.mark.parametrize("nested", [False, True])
def test_a_static_breakpoint_needs_input(start, where, nested):
    nodes = ("a", saying("A")), ("b", saying("B"))
    nodes, where = ([("outer", chain(*nodes, **where))], {}) if nested else (nodes, where)
    assert replay(start(chain(*nodes, checkpointer=InMemorySaver(), **where))).status == "needs_input"


@each_way
def test_a_node_that_finished_beside_an_interrupt_does_not_hold_up_the_resumed_run(start):
    graph = (
        StateGraph(MessagesState).add_node("talk", saying("Hi")).add_node("ask", lambda state: interrupt(1))
    )
    graph = graph.add_edge(START, "talk").add_edge(START, "ask").compile(checkpointer=InMemorySaver())
    assert replay(start(graph)).status == "needs_input"
    assert replay(start(graph, Command(resume={"messages": []}))).status == "succeeded"


@pytest.mark.parametrize("modes", ["values", "messages", "tasks", "debug", ["values", "messages", "tasks"]])
@pytest.mark.parametrize("where", [{}, {"interrupt_before": ["writer"]}])
def test_modes_that_hide_a_breakpoint_say_which_to_ask_for(modes, where):
    for stream in (
        streaming(modes)(shop(checkpointer=InMemorySaver(), **where)),
        events(shop(checkpointer=InMemorySaver(), **where), stream_mode=modes),
    ):
        view = replay(stream)
        assert ending(view) == ("incomplete", "no_result")
        assert '"updates"' in view.error.message


@pytest.mark.parametrize("modes", ["values", "tasks"])
def test_those_modes_still_show_a_call_of_interrupt(modes):
    graph = chain(("ask", lambda state: interrupt({"args": "SECRET"})), checkpointer=InMemorySaver())
    assert replay(streaming(modes)(graph)).error.message == "The graph is waiting for input."


def test_a_drained_graph_is_cancelled():
    control = RunControl()
    graph = chain(("drain", lambda state: control.request_drain()), ("talk", saying("Hi")))
    assert replay(everything(graph, control=control)).status == "cancelled"


@each_way
def test_parallel_answers_are_not_mixed(start):
    turn = threading.Barrier(2, timeout=20).wait
    graph = StateGraph(MessagesState)
    for name in "ab":
        graph.add_node(name, saying(name, "1", "2", between_words=turn)).add_edge(START, name)
    assert sorted(replay(start(graph.compile())).text.split("\n\n")) == ["a12", "b12"]


@each_way
def test_a_node_that_copies_its_models_answer_does_not_repeat_it(start):
    def copy(state):
        return {"messages": [AIMessage(Scripted(words=["Hi"]).invoke("PROMPT").text)]}

    assert replay(start(chain(("outer", chain(("copy", copy)))))).text == "Hi"


@each_way
def test_a_history_under_any_key_is_not_the_answer(start):
    history = [{"role": "assistant", "content": "EARLIER"}, {"type": "tool", "content": 5}]
    graph = chain(("keep", lambda state: {"other": [*history, AIMessage("Hi")]}), state=State)
    view = replay(start(graph, {"other": history}), strict=True)
    assert view.status == "succeeded"
    assert view.text == "Hi" or start in (WAYS["default"], WAYS["no tasks"])  # these do not show the input


@each_full_way
@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_the_prebuilt_agent_runs_each_call_in_a_node_of_its_own(start):
    models = iter([Scripted(words=[], calls=["search", "stock"]), Scripted(words=["Hi"])])
    tools = ToolNode([search, stock], handle_tool_errors=True)
    view = replay(start(create_react_agent(lambda state, runtime: next(models), tools)), strict=True)
    assert (view.status, view.text) == ("succeeded", "Hi")
    assert [stage.kind for stage in view.stages] == ["node", "node", "tool", "node", "tool", "node"]


@each_way
def test_each_send_is_a_stage(start):
    graph = StateGraph(State).add_node("work", lambda name: {"names": [name]})
    graph.add_conditional_edges(START, lambda state: [Send("work", name) for name in "abc"])
    view = replay(start(graph.compile(), {}))
    assert (view.status, rows(view)) == ("succeeded", [("work", "node", "done")] * 3)


@each_way
def test_a_handoff_to_the_parent_graph_is_no_failure(start):
    triage = chain(("route", lambda state: Command(goto="sales", graph=Command.PARENT)))
    graph = StateGraph(MessagesState).add_node("triage", triage).add_node("sales", saying("Hi"))
    view = replay(start(graph.add_edge(START, "triage").compile()))
    assert (view.status, {stage.status for stage in view.stages}) == ("succeeded", {"done"})


@each_way
def test_retried_and_cached_nodes_succeed(start):
    outcomes = iter([ConnectionError(), None])

    def flaky(state):
        if error := next(outcomes):
            raise error
        return {"names": ["lamp"]}

    policies = {"retry_policy": RetryPolicy(initial_interval=0, jitter=False), "cache_policy": CachePolicy()}
    graph = StateGraph(State).add_node(flaky, **policies).add_edge(START, "flaky")
    graph = graph.compile(cache=InMemoryCache())
    for _ in range(2):
        assert replay(start(graph, {})).result == {"names": ["lamp"]}


@each_way
def test_the_functional_api(start):
    @task
    def find(query):
        return {"found": Scripted(words=[query]).invoke("PROMPT").text}

    @entrypoint()
    def workflow(query):
        return {"names": [find(query).result()["found"]]}

    view = replay(start(workflow, "lamp"))
    assert (view.status, view.result["names"]) == ("succeeded", ["lamp"])
    assert len(view.result) == 1 or [warning.code for warning in view.warnings] == ["partial_result"]
    assert sorted(stage.label for stage in view.stages) == ["find", "workflow"]


@each_way
def test_an_entrypoints_only_state_is_not_its_input(start):
    workflow = entrypoint()(lambda state: saying("Hi")(state))
    assert replay(start(workflow)).result == {"messages": [{"type": "ai", "content": "Hi"}]}


def test_the_events_of_a_plain_runnable():
    view = replay((Scripted(words=["Hi"]) | (lambda message: message.text)).astream_events("PROMPT"))
    assert (view.status, view.text, view.result) == ("succeeded", "Hi", "Hi")


async def test_no_cut_or_exception_succeeds():
    assert_no_cut_or_exception_succeeds(list(everything(shop())))
    assert_no_cut_or_exception_succeeds(list(WAYS["default"](shop())))
    assert_no_cut_or_exception_succeeds([event async for event in events(shop())])


async def test_events_that_return_before_the_roots_end_do_not_succeed():
    whole = [event async for event in events(shop())]
    assert {replay(whole[:count]).status for count in range(len(whole))} == {"incomplete"}


def test_a_stream_that_its_owner_closes_does_not_succeed():
    stream = WAYS["default"](shop())
    for view in watch(stream):
        if view.stages:
            stream.close()
    assert ending(view) == ("incomplete", "no_result")


def test_leaving_the_loop_runs_no_further_node():
    ran = []
    views = watch(everything(chain(("first", saying("Hi")), ("second", ran.append))))
    view = next(view for view in views if view.stages)
    views.close()
    assert (view.status, ran) == ("running", [])


@pytest.mark.parametrize("how", ["leaving", "cancelling"])
@pytest.mark.parametrize("way", ["astream", "events"])
async def test_stopping_cancels_the_node(how, way):
    endless = Endless()

    async def work(state):
        await Scripted(words=["slow"]).ainvoke("PROMPT")
        await endless.work()

    await endless.assert_stopped_by(how, WAYS[way](chain(("work", work))))
