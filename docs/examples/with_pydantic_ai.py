"""A Pydantic AI run in the live view, with a typed result. Its model is a fake, so it needs no account."""

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from progress_adapters import show


class Product(BaseModel):
    name: str
    price: float


def search(query: str) -> str:
    return "A brass lamp, $19."


model = TestModel(custom_output_args={"name": "brass lamp", "price": 19})
agent = Agent(model, tools=[search], output_type=Product)

view = show(agent.run_stream_events("Find me a lamp."), result_type=Product)
if view.result is not None:
    print(f"The {view.result.name} costs ${view.result.price:g}.")
raise SystemExit(view.status != "succeeded")
