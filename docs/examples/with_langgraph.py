"""A LangGraph graph in the live view. Its model is a fake, so it needs no account."""

from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph

from progress_adapters import show

model = GenericFakeChatModel(messages=iter(["The brass lamp costs $19."]))


def search(state: MessagesState):
    return {"messages": [("system", "In stock: a brass lamp, $19.")]}


def answer(state: MessagesState):
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState).add_sequence([search, answer]).add_edge(START, "search").compile()

stream = graph.stream(
    {"messages": [("user", "Find me a lamp.")]},
    stream_mode=["updates", "values", "messages", "tasks"],
    subgraphs=True,
    version="v2",
)
view = show(stream)
raise SystemExit(view.status != "succeeded")
