"""A LangGraph graph that interrupts for approval, and is resumed with the answer, all in one run.

python docs/examples/langgraph_approval.py
"""

from typing import TypedDict
from uuid import uuid4

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from progress_adapters import Approvals, Emitter, run_live


class Order(TypedDict, total=False):
    product: str
    price: int
    placed: bool


def quote(order: Order):
    return {"price": 19}


def purchase(order: Order):
    return {"placed": interrupt(f"Buy the {order['product']} for ${order['price']}?")}


builder = StateGraph(Order).add_sequence([quote, purchase]).add_edge(START, "quote")
graph = builder.compile(checkpointer=InMemorySaver())


def buy(emit: Emitter, product: str):
    config = {"configurable": {"thread_id": str(uuid4())}}
    given = {"product": product}
    while True:
        stream = graph.stream(given, config, stream_mode=["updates", "values", "tasks"], version="v2")
        view = emit.follow(stream, "order", "Ordering", steps=True)
        if not (waiting := Approvals(graph.get_state(config))):
            return view.result
        given = waiting.ask(emit, timeout=600)


if __name__ == "__main__":
    run_live(buy, "lamp")
