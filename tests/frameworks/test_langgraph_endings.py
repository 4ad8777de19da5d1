"""Every way in which a graph, or an agent with LangChain's middleware, ends or takes its text back."""

import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import TypedDict, get_type_hints

import httpx2
import pytest

from progress_adapters import watch
from progress_adapters.testing import replay
from tests.frameworks import providers
from tests.frameworks.agents_of_langchain import agent, call, count, ends, model
from tests.frameworks.graphs import (
    ALL_MODES,
    CHAT,
    THREAD,
    WAYS,
    chain,
    each_way,
    events,
    everything,
    streaming,
)
from tests.frameworks.looking import (
    FAILED,
    GOOD,
    LIMIT,
    RAISED,
    UNKNOWN,
    WAITS,
    Products,
    ending,
    last_view,
    rows,
)
from tests.support import require_module

# isort: split
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.types import Command, Overwrite, RetryPolicy, Send, interrupt

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent", "ignore:.*beta")

DOWN = ConnectionError("SECRET")
CALLS = [[call(key=str(number))] for number in range(30)]
NOW = {"max_retries": 1, "initial_delay": 0}
MAIL = "Write to ", "a@example.com"
REFUSAL = AIMessageChunk([{"type": "refusal", "refusal": "No."}])


class Notes(MessagesState):
    note: str


class Decides(BaseDecisionModel):
    """Finds every call risky, and every task small."""

    model: str = "m"

    @property
    def _provider(self):
        return "scripted"

    def _classify(self, state, questions):
        answers = {
            "noul": {"type": "noul", "noul": 1},
            "choice": {"type": "choice", "choice": "small", "probabilities": {}, "confidence": 1},
        }
        return ClassifierResponse(model="m", answers={key: answers[it.type] for key, it in questions.items()})


def says(*turn):
    return lambda state: {"messages": [model(list(turn)).invoke("PROMPT")]}


def grades(*turn):
    return lambda state: {"note": model(list(turn)).invoke("PROMPT").text}


def writes(*messages):
    return lambda state: {"messages": list(messages)}


def guard(change):
    return mw.after_model(lambda state, runtime: {"messages": change(state["messages"][-1])})


def moderation(exit_behavior):
    """OpenAI's middleware, with a service that flags every output."""
    flags = SimpleNamespace(model_dump=dict)
    verdict = SimpleNamespace(
        results=[SimpleNamespace(flagged=True, categories=flags, category_scores=flags)]
    )

    async def create(**request):
        return verdict

    return require_module("langchain_openai.middleware").OpenAIModerationMiddleware(
        check_input=False,
        exit_behavior=exit_behavior,
        violation_message="No.",
        client=SimpleNamespace(moderations=SimpleNamespace(create=lambda **request: verdict)),
        async_client=SimpleNamespace(moderations=SimpleNamespace(create=create)),
    )


def raises(*arguments):
    raise DOWN


@tool("count")
def broken() -> str:
    """Fail."""
    raise DOWN


@tool("count")
def delegate() -> str:
    """Ask another agent."""
    return agent("SECRET").invoke(CHAT)["messages"][-1].text


def handled(handler):
    graph = StateGraph(MessagesState).add_node("work", raises, error_handler=handler)
    return graph.add_node("other", says("Seven.")).add_edge(START, "work").compile()


def noting(inner):
    return chain(("a", lambda state: {"note": inner.invoke(state)["messages"][-1].text}), state=Notes)


def retried():
    writer = model(["SECRET", DOWN], "Seven.")
    policy = RetryPolicy(initial_interval=0, jitter=False)
    graph = StateGraph(MessagesState)
    graph.add_node("write", lambda state: {"messages": [writer.invoke("PROMPT")]}, retry_policy=policy)
    return graph.add_edge(START, "write").compile()


def fanned(*turns):
    graph = StateGraph(MessagesState).add_node("write", lambda turn: says(*turn)(None))
    graph.set_conditional_entry_point(lambda state: [Send("write", turn) for turn in turns])
    return graph.compile().with_config(max_concurrency=1)


# Each row: the graph, its ending, and its text.
MIDDLEWARE = {
    "ModelCallLimitMiddleware": (
        lambda: agent(*CALLS, using=mw.ModelCallLimitMiddleware(run_limit=2)),
        LIMIT,
        "",
    ),
    "ModelCallLimitMiddleware raises": (
        lambda: agent(*CALLS, using=mw.ModelCallLimitMiddleware(run_limit=2, exit_behavior="error")),
        LIMIT,
        "",
    ),
    "ModelCallLimitMiddleware is quoted": (
        lambda: agent(["Model call limits exceeded: run limit (2/2)", ends("stop")]),
        GOOD,
        "Model call limits exceeded: run limit (2/2)",
    ),
    "ToolCallLimitMiddleware": (
        lambda: agent(*CALLS, using=mw.ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")),
        LIMIT,
        "",
    ),
    "ToolCallLimitMiddleware for one tool": (
        lambda: agent(
            *CALLS, using=mw.ToolCallLimitMiddleware(tool_name="count", run_limit=1, exit_behavior="end")
        ),
        LIMIT,
        "",
    ),
    "ToolCallLimitMiddleware raises": (
        lambda: agent(*CALLS, using=mw.ToolCallLimitMiddleware(run_limit=1, exit_behavior="error")),
        LIMIT,
        "",
    ),
    "ToolCallLimitMiddleware goes on": (
        lambda: agent(*CALLS[:2], "Seven.", using=mw.ToolCallLimitMiddleware(run_limit=1)),
        GOOD,
        "Seven.",
    ),
    "ModelRetryMiddleware": (lambda: agent([DOWN], [DOWN], using=mw.ModelRetryMiddleware(**NOW)), FAILED, ""),
    "ModelRetryMiddleware recovers": (
        lambda: agent(["SECRET", DOWN], "Seven.", using=mw.ModelRetryMiddleware(**NOW)),
        GOOD,
        "Seven.",
    ),
    "ModelRetryMiddleware raises": (
        lambda: agent([DOWN], [DOWN], using=mw.ModelRetryMiddleware(**NOW, on_failure="error")),
        RAISED,
        "",
    ),
    "ModelFallbackMiddleware": (
        lambda: agent(["SECRET", DOWN], using=mw.ModelFallbackMiddleware(model("Seven."))),
        GOOD,
        "Seven.",
    ),
    "ModelFallbackMiddleware fails too": (
        lambda: agent(
            ["SECRET", DOWN],
            using=mw.ModelFallbackMiddleware(model(["Se", DOWN])),
        ),
        RAISED,
        None,
    ),
    "ModelRefusalMiddleware": (
        lambda: agent(["SECRET", REFUSAL], using=mw.ModelRefusalMiddleware()),
        RAISED,
        "",
    ),
    "ModelRefusalMiddleware falls back": (
        lambda: agent(
            ["SECRET", REFUSAL],
            using=[mw.ModelFallbackMiddleware(model("Seven.")), mw.ModelRefusalMiddleware()],
        ),
        GOOD,
        "Seven.",
    ),
    "PIIMiddleware": (
        lambda: agent(list(MAIL), using=mw.PIIMiddleware("email", apply_to_output=True)),
        GOOD,
        "Write to [REDACTED_EMAIL]",
    ),
    "PIIMiddleware blocks": (
        lambda: agent(list(MAIL), using=mw.PIIMiddleware("email", strategy="block", apply_to_output=True)),
        RAISED,
        "",
    ),
    "SummarizationMiddleware": (
        lambda: agent(
            ["Wait.", call()],
            "Seven.",
            using=mw.SummarizationMiddleware(
                model(*["SECRET"] * 3), trigger=("messages", 3), keep=("messages", 2)
            ),
        ),
        GOOD,
        "Wait.\n\nSeven.",
    ),
    "LLMToolEmulator": (
        lambda: agent(*CALLS[:1], "Seven.", using=mw.LLMToolEmulator(model=model("SECRET"))),
        GOOD,
        "Seven.",
    ),
    "LLMToolSelectorMiddleware": (
        lambda: agent(
            "Seven.",
            using=mw.LLMToolSelectorMiddleware(
                model=model(["SECRET", call("ToolSelectionResponse", tools=["count"])])
            ),
        ),
        GOOD,
        "Seven.",
    ),
    "ToolRetryMiddleware": (
        lambda: agent(*CALLS[:1], "Seven.", tools=[broken], using=mw.ToolRetryMiddleware(**NOW)),
        GOOD,
        "Seven.",
    ),
    "ToolErrorMiddleware": (
        lambda: agent(
            *CALLS[:1], "Seven.", tools=[broken], using=mw.ToolErrorMiddleware(lambda *given: "SECRET")
        ),
        GOOD,
        "Seven.",
    ),
    "TodoListMiddleware": (
        lambda: agent([call("write_todos", todos=[])], "Seven.", using=mw.TodoListMiddleware()),
        GOOD,
        "Seven.",
    ),
    "ContextEditingMiddleware": (
        lambda: agent(
            *CALLS[:2],
            "Seven.",
            using=mw.ContextEditingMiddleware(edits=[mw.ClearToolUsesEdit(trigger=1, keep=0)]),
        ),
        GOOD,
        "Seven.",
    ),
    "ToolSearchMiddleware": (
        lambda: agent([call()], "Seven.", using=mw.ToolSearchMiddleware()),
        GOOD,
        "Seven.",
    ),
    "FilesystemFileSearchMiddleware": (
        lambda: agent(
            [call("glob_search", pattern="none")],
            "Seven.",
            using=mw.FilesystemFileSearchMiddleware(root_path=str(Path(__file__).parent)),
        ),
        GOOD,
        "Seven.",
    ),
    "HumanInTheLoopMiddleware": (
        lambda: agent(
            [call(shelf="SECRET")],
            using=mw.HumanInTheLoopMiddleware({"count": True}),
            checkpointer=InMemorySaver(),
        ),
        WAITS,
        "",
    ),
    "AutoModeMiddleware": (
        lambda: agent([call()], "Seven.", using=mw.AutoModeMiddleware(tools=["count"], classifier=Decides())),
        GOOD,
        "Seven.",
    ),
    "ModelRouterMiddleware": (
        lambda: agent(
            using=mw.ModelRouterMiddleware(
                choices={"small": mw.ModelChoice(model=model(["Se", ends("length")]), criteria="PROMPT")},
                instructions="PROMPT",
                classifier=Decides(),
            )
        ),
        LIMIT,
        "Se",
    ),
    "ProviderToolSearchMiddleware": (
        lambda: create_agent(
            openai(providers.responses("Seven."), use_responses_api=True, streaming=True),
            [count],
            middleware=[mw.ProviderToolSearchMiddleware(searchable_tools=["count"])],
        ),
        GOOD,
        "Seven.",
    ),
    "ShellToolMiddleware": (
        lambda: agent([call("shell", command="echo OUTPUT")], "Seven.", using=mw.ShellToolMiddleware()),
        GOOD,
        "Seven.",
    ),
}
GRAPHS = {
    "moderation ends the run": (lambda: agent("SECRET", using=moderation("end")), FAILED, "No."),
    "moderation replaces": (lambda: agent("SECRET", using=moderation("replace")), GOOD, "No."),
    "moderation raises": (lambda: agent("SECRET", using=moderation("error")), RAISED, ""),
    "a guard rewrites": (
        lambda: agent("SECRET", using=guard(lambda it: [AIMessage("No.", id=it.id)])),
        GOOD,
        "No.",
    ),
    "a guard replaces": (
        lambda: agent("SECRET", using=guard(lambda it: [RemoveMessage(it.id), AIMessage("No.")])),
        GOOD,
        "No.",
    ),
    "a guard drops a call": (
        lambda: agent(*CALLS, using=guard(lambda it: [AIMessage("No.", id=it.id)])),
        FAILED,
        "No.",
    ),
    "a hook stops the work": (
        lambda: agent(
            using=mw.before_agent(can_jump_to=["end"])(
                lambda state, runtime: {"messages": [AIMessage("No.")], "jump_to": "end"}
            )
        ),
        FAILED,
        "No.",
    ),
    "a node overwrites": (
        lambda: chain(
            ("a", says("SECRET")), ("b", lambda state: {"messages": Overwrite([AIMessage("No.")])})
        ),
        GOOD,
        "No.",
    ),
    "no steps are left": (
        lambda: create_react_agent(model(*CALLS), [count]).with_config(recursion_limit=4),
        LIMIT,
        "",
    ),
    "a malformed call": (lambda: agent(["Wait.", call(raw="shelf=top")]), FAILED, "Wait."),
    "a call that nothing runs": (lambda: chain(("a", says("Wait.", call()))), WAITS, "Wait."),
    "a call that never came": (
        lambda: agent(["Wait.", ends("tool_calls")]),
        ("incomplete", "lost_data"),
        "Wait.",
    ),
    "a typed answer": (
        lambda: agent([call("Products", names=[])], response_format=ToolStrategy(Products)),
        GOOD,
        "",
    ),
    "a failed tool's output would be the answer": (
        lambda: agent(
            [call()],
            tools=[broken.model_copy(update={"return_direct": True})],
            using=mw.ToolRetryMiddleware(**NOW),
        ),
        FAILED,
        "",
    ),
    "a node named tools": (lambda: chain(("tools", says("Se", ends("length")))), LIMIT, "Se"),
    "reasoning in the text": (lambda: agent(["<think>SECRET</think>", "Seven."]), GOOD, "Seven."),
    "an answer in JSON": (lambda: agent([" ", '{"a"', ": 1}"]), GOOD, ' {"a": 1}'),
    "a refusal": (lambda: agent([REFUSAL, ends("stop")]), FAILED, ""),
    "a blocked prompt": (
        lambda: chain(
            ("a", writes(AIMessage("", response_metadata={"prompt_feedback": {"block_reason": "OTHER"}})))
        ),
        FAILED,
        "",
    ),
    "an unknown reason": (lambda: agent(["Se", ends("OTHER")]), UNKNOWN, "Se"),
    "one of Gemini's reasons": (lambda: agent(["Se", ends("MODEL_ARMOR")]), FAILED, "Se"),
    "a greeting after a cut": (
        lambda: chain(("a", says("Se", ends("length"))), ("b", writes(("ai", "Bye.")))),
        LIMIT,
        "Se\n\nBye.",
    ),
    "an error handler": (lambda: handled(lambda state: {"messages": [("ai", "Sorry.")]}), FAILED, "Sorry."),
    "an error handler asks a model": (lambda: handled(says("Seven.")), GOOD, "Seven."),
    "an error handler goes on": (lambda: handled(lambda state: Command(goto="other")), GOOD, "Seven."),
    "a node is retried": (retried, GOOD, "Seven."),
    "a router in the first edge": (
        lambda: (
            StateGraph(MessagesState)
            .add_node("a", says("Seven."))
            .set_conditional_entry_point(lambda state: model("a").invoke("PROMPT").text)
            .compile()
        ),
        GOOD,
        "Seven.",
    ),
    "a grader before": (
        lambda: chain(("a", grades("Fit")), ("b", says("Seven.")), state=Notes),
        GOOD,
        "Seven.",
    ),
    "a grader after": (
        lambda: chain(("a", says("Seven.")), ("b", grades("Fit")), state=Notes),
        GOOD,
        "Seven.",
    ),
    "a grader keeps its message aside": (
        lambda: chain(
            ("a", says("Seven.")),
            ("b", lambda state: {"note": model("SECRET").invoke("PROMPT")}),
            state=Notes,
        ),
        GOOD,
        "Seven.",
    ),
    "an agent as a grader": (
        lambda: chain(
            ("a", says("Seven.")),
            ("b", lambda state: {"note": str(len(agent("SECRET").invoke(CHAT)))}),
            state=Notes,
        ),
        GOOD,
        None,
    ),
    "an agent in a tool": (
        lambda: chain(("a", says(call())), ("act", ToolNode([delegate], name="act")), ("b", says("Seven."))),
        GOOD,
        "Seven.",
    ),
}
# The updates alone do not show a model's own stream, or which nodes ran together.
STREAMED = {
    "one branch is cut": (
        lambda: fanned(["Se", ends("length")], ["Two.", ends("stop")]),
        LIMIT,
        "Se\n\nTwo.",
    ),
    "a node keeps an agent's answer": (lambda: noting(agent("Seven.")), GOOD, "Seven."),
    "a node keeps an agent's cut answer": (lambda: noting(agent(["Se", ends("length")])), LIMIT, "Se"),
    "a node parses a cut reply": (
        lambda: chain(
            ("a", lambda state: {"note": grades("Se", ends("length"))(state)["note"].upper()}), state=Notes
        ),
        LIMIT,
        None,
    ),
    "a node wraps a cut reply": (
        lambda: chain(
            ("a", lambda state: writes(("ai", "> " + grades("Se", ends("length"))(state)["note"]))(state))
        ),
        LIMIT,
        "> Se",
    ),
    "retries end in the app's words": (
        lambda: agent(
            [DOWN], [DOWN], using=mw.ModelRetryMiddleware(**NOW, on_failure=lambda error: "Sorry.")
        ),
        FAILED,
        "Sorry.",
    ),
    "retries break off, and end in the app's words": (
        lambda: agent(
            *[["SECRET", DOWN]] * 2, using=mw.ModelRetryMiddleware(**NOW, on_failure=lambda error: "Sorry.")
        ),
        FAILED,
        "Sorry.",
    ),
}
TABLE = MIDDLEWARE | GRAPHS | STREAMED
CASES = [
    (name, way)
    for name in TABLE
    for way in ("stream", "events", "v3", "no tasks", "default")
    if not (name in STREAMED and way == "default")
    if not (name.startswith("ModelRefusal") and way == "v3")  # there LangChain hides the block from it
]


@pytest.mark.parametrize(("name", "way"), CASES)
def test_how_it_ends(name, way):
    build, expected, text = TABLE[name]
    view = replay(WAYS[way](build()))
    assert ending(view) == expected, view.error
    assert text is None or view.text == text
    assert {warning.code for warning in view.warnings} <= (
        {"partial_result"} if way in ("default", "no tasks") else set()
    )
    for private in "SECRET", "PROMPT", "EARLIER", "OUTPUT":
        assert private not in view.model_dump_json(exclude={"error"} if expected == RAISED else None)


def test_no_built_in_middleware_is_left_out():
    classes = {
        name
        for name, each in vars(mw).items()
        if inspect.isclass(each) and mw.AgentMiddleware in each.__mro__[1:]
    }
    assert classes == {name.split()[0] for name in MIDDLEWARE}


def openai(body, **options):
    client = httpx2.Client(transport=providers.transport(body))
    async_client = httpx2.AsyncClient(transport=providers.transport(body))
    where = {"base_url": "http://127.0.0.1/v1", "http_client": client, "http_async_client": async_client}
    return require_module("langchain_openai").ChatOpenAI(model="m", api_key="dummy", **where, **options)


PROVIDERS = {
    "chat": (providers.chat("Se", "ven."), GOOD),
    "chat with its reason twice": (providers.chat("Se", "ven.", reason=["stop", "stop"]), GOOD),
    "chat at its limit": (providers.chat("Se", "ven.", reason="length"), LIMIT),
    "chat filtered": (providers.chat("Se", "ven.", reason="content_filter"), FAILED),
    "chat refused": (providers.chat("Se", "ven.", refusal="No."), FAILED),
    "chat cut": (providers.chat("Se", "ven.", reason=None), None),
    "responses": (providers.responses("Se", "ven."), GOOD),
    "responses at its limit": (
        providers.responses("Se", "ven.", status="incomplete", reason="max_output_tokens"),
        LIMIT,
    ),
    "responses refused": (providers.responses("Se", "ven.", refusal="No."), FAILED),
    "responses cut": (providers.responses("Se", "ven.", status=None), None),
}


@pytest.mark.parametrize("way", ["stream", "events", "v3"])
@pytest.mark.parametrize("name", PROVIDERS)
def test_a_real_providers_reply(name, way):
    body, expected = PROVIDERS[name]
    view = replay(WAYS[way](create_agent(openai(body, use_responses_api=name.startswith("responses")))))
    assert ending(view) in ([expected] if expected else [UNKNOWN, RAISED]), view.error
    assert view.text == "Seven."


def test_a_cut_branch_warns_where_it_may_have_been_made_good():
    view = replay(WAYS["default"](fanned(["Se", ends("length")], ["Two.", ends("stop")])))
    assert [warning.code for warning in view.warnings] == ["partial_result"]


@each_way
def test_a_run_with_no_words_at_its_end_warns(start):
    direct = tool(count, return_direct=True)
    for graph in agent([ends("stop")]), agent([call()], tools=[direct]):
        view = replay(start(graph))
        assert (view.status, [warning.code for warning in view.warnings]) == ("succeeded", ["empty_result"])


def test_a_reply_that_a_hook_changes_in_place_is_replaced():
    change = mw.after_agent(lambda state, runtime: setattr(state["messages"][-1], "content", "No."))
    assert replay(everything(agent("SECRET", using=change))).text == "No."


def test_a_guard_that_raises_takes_the_reply_back():
    view = replay(everything(agent("Seven.", using=mw.after_model(raises))))
    assert (ending(view), view.text) == (RAISED, "")


@each_way
def test_an_earlier_turns_typed_answer_is_not_this_turns(start):
    graph = agent(
        [call("Products", names=["a"])],
        response_format=ToolStrategy(Products),
        checkpointer=InMemorySaver(),
        using=mw.before_agent(can_jump_to=["end"])(
            lambda state, runtime: {"jump_to": "end"} if state.get("structured_response") else None
        ),
    )
    assert replay(start(graph)).result == {"names": ["a"]}
    assert "names" not in str(replay(start(graph, {"messages": [("user", "More?")]})).result)


@pytest.mark.parametrize("way", ["stream", "events", "v3"])
def test_helpers_are_never_shown_if_the_stream_or_text_from_tells(way):
    class Draft(TypedDict):
        note: str

    graph = chain(("grade", grades("SECRET")), ("write", grades("Seven.")), state=Draft)
    assert {view.text for view in watch(WAYS[way](graph, {}), text_from=["write"])} == {"", "Seven."}
    assert {view.text for view in watch(WAYS[way](GRAPHS["an agent in a tool"][0]()))} == {"", "Seven."}
    named = chain(("a", agent("SECRET", name="critic")), ("b", agent("Seven.", name="clerk")))
    assert replay(WAYS[way](named), text_from=["clerk"]).text == "Seven."


def runs_its_own_tool(state):
    agent([call(key="inner")], "SECRET").invoke(CHAT)
    return {"messages": [{"role": "tool", "content": "OUTPUT", "tool_call_id": "1"}]}


def asks_aside(*given):
    model("SECRET").invoke("PROMPT")


NEVER_SENT = {
    "structured output": lambda: chain(("a", grades("\n", '{"why"', ': "SECRET"}')), ("b", says("Seven."))),
    "a model after the model": lambda: agent("Seven.", using=mw.after_model(asks_aside)),
    "a model before the agent": lambda: agent("Seven.", using=mw.before_agent(asks_aside)),
    "a tool without ToolNode": lambda: chain(
        ("a", says(call())), ("b", runs_its_own_tool), ("c", says("Seven."))
    ),
    "an example in the prompt": lambda: chain(
        ("a", lambda state: {"messages": [AIMessage("SECRET"), ("user", "PROMPT")]}), ("b", says("Seven."))
    ),
}


@each_way
@pytest.mark.parametrize("name", NEVER_SENT)
def test_text_that_is_plainly_no_answer_is_never_sent(start, name):
    views = list(watch(start(NEVER_SENT[name]())))
    assert (views[-1].status, {view.text for view in views} - {""}) == ("succeeded", {"Seven."})


@each_way
def test_the_result_is_the_graphs_output_schema(start):
    graph = StateGraph(Notes, output_schema=MessagesState)
    graph.add_node("a", lambda state: says("Seven.")(state) | {"note": "SECRET"}).add_edge(START, "a")
    assert replay(start(graph.compile())).result == {"messages": [{"type": "ai", "content": "Seven."}]}


def test_saved_parts_give_no_private_key_of_a_built_in_middleware():
    schemas = {each.state_schema for each in vars(mw).values() if hasattr(each, "state_schema")}
    hints = [pair for schema in schemas for pair in get_type_hints(schema, include_extras=True).items()]
    private = {key: "SECRET" for key, hint in hints if "output=True" in repr(hint)}
    assert "hitl_edited_tool_calls" in private
    assert replay([("updates", {"a": private | {"note": 1}})]).result == {"note": 1}


@each_way
@pytest.mark.parametrize(("reason", "expected"), [("stop", GOOD), ("length", LIMIT)])
def test_a_resumed_run_ends_by_the_reply_that_was_approved(start, reason, expected):
    if start in (WAYS["default"], WAYS["no tasks"]):
        start = streaming(["updates", "values"])  # nothing else shows a reply from before the pause
    review = lambda state: interrupt("Send it?") and None  # noqa: E731
    graph = chain(("a", says("Seven.", ends(reason))), ("b", review), checkpointer=InMemorySaver())
    assert replay(start(graph)).text == "Seven."
    view = replay(start(graph, Command(resume=True)), strict=True)
    assert (ending(view), view.text) == (expected, "")
    assert view.error or view.result == {"messages": [{"type": "ai", "content": "Seven."}]}


@each_way
@pytest.mark.parametrize("names", [["model"], ["clerk"]])
def test_text_from_hides_no_stand_in(start, names):
    limited = agent(*CALLS, using=mw.ModelCallLimitMiddleware(run_limit=1), name="clerk")
    assert ending(replay(start(limited), text_from=names)) == LIMIT


def test_a_name_in_text_from_that_never_speaks_warns():
    view = replay(everything(agent("Seven.")), text_from=["modle"])
    assert [warning.code for warning in view.warnings] == ["empty_result"]


def test_a_cut_reply_beside_the_conversation_warns():
    view = replay(everything(chain(("a", says("Seven.")), ("b", grades("Se", ends("length"))), state=Notes)))
    assert (view.text, [warning.code for warning in view.warnings]) == ("Seven.", ["partial_result"])


def test_text_from_is_a_list():
    with pytest.raises(TypeError, match="list of names"):
        watch([], text_from="write")


def test_no_list_of_messages_stays_in_the_result_without_tool_details():
    class Deep(MessagesState):
        deep: dict

    def keep(state):
        return {
            "deep": {
                "log": state["messages"],
                "first": state["messages"][0],
                "pairs": [("system", "PROMPT")],
                "roles": ["user", "x"],
            }
        }

    def graph():
        return chain(("a", agent([call()], "Seven.")), ("b", keep), state=Deep)

    cut = [{"type": "ai", "content": "Seven."}]
    deep = {"log": cut, "first": None, "pairs": [], "roles": ["user", "x"]}
    assert replay(everything(graph())).result == {"messages": cut, "deep": deep}
    assert "OUTPUT" in str(replay(everything(graph()), tool_details=True).result)


@pytest.mark.parametrize("way", ["stream", "v1", "v3", "events", "dispatched"])
def test_native_events_from_a_node_count(way):
    def work(state):
        write = get_stream_writer()
        if way == "dispatched":
            write = lambda event: dispatch_custom_event(event["event"], event["data"])  # noqa: E731
        for status in "running", "done":
            write({"event": "progress", "data": {"stage": "shops", "status": status, "completed": 3}})
        write({"event": "text", "data": {"delta": "Seven."}})
        write({"event": "usage", "data": {"input_tokens": 5, "cost_usd": 0.5}})
        write({"event": "mine", "data": "SECRET"})
        write({"event": "result", "data": {"count": 7}})

    graph, modes = chain(("work", work)), [*ALL_MODES, "custom"]
    stream = (
        WAYS[way](graph)
        if way == "v3"
        else events(graph, stream_mode=modes)
        if way in ("events", "dispatched")
        else streaming(modes, version="v1" if way == "v1" else "v2")(graph)
    )
    view = replay(stream, strict=True)
    assert (view.text, view.result, view.usage.input_tokens, view.usage.cost_usd) == (
        "Seven.",
        {"count": 7},
        5,
        0.5,
    )
    assert [stage.completed for stage in view.stages if stage.key == "shops"] == [3]


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"event": "error", "data": {"message": "No."}}, FAILED),
        ({"event": "stop", "data": {"reason": "truncated"}}, LIMIT),
    ],
)
def test_a_native_ending_from_a_node_counts(event, expected):
    graph = chain(("work", lambda state: get_stream_writer()(event)))
    assert ending(replay(streaming([*ALL_MODES, "custom"])(graph))) == expected


@pytest.mark.parametrize("extra", [[], ["checkpoints"], ["debug"]])
def test_a_saved_list_that_stops_early_is_no_success(extra):
    graph = agent([call()], "Seven.", checkpointer=InMemorySaver())
    whole = list(streaming([*ALL_MODES, *extra])(graph))
    assert replay(whole, strict=True).status == "succeeded"
    for length in range(len(whole)):
        view = replay(whole[:length])
        assert view.status != "succeeded" or view.text == "Seven.", length


def test_saved_pairs_that_stop_at_a_tools_output_are_no_success():
    whole = list(streaming(["messages", "updates"], version="v1")(agent([call()], "Seven.")))
    assert {replay(whole[:length]).status for length in range(len(whole))} <= {"incomplete", "needs_input"}


def test_checkpoints_show_any_list_that_stops_between_nodes():
    graph = chain(("a", says("One.")), ("b", says("Two.")), checkpointer=InMemorySaver())
    whole = list(streaming([*ALL_MODES, "checkpoints"])(graph))
    assert {replay(whole[:length]).status for length in range(len(whole))} == {"incomplete"}


async def test_the_async_form_of_v3():
    view = await last_view(agent([call()], "Seven.").astream_events(CHAT, THREAD, version="v3"))
    assert (ending(view), view.text) == (GOOD, "Seven.")
    assert ("count", "tool", "done") in rows(view)
