"""A FastAPI agent that asks three shops at once. The shops and their prices are made up.

uvicorn --app-dir docs/examples fastapi_agent:app
agent-progress watch http://localhost:8000/search -d '{"product": "lamp"}'
"""

import asyncio

from fastapi import FastAPI
from pydantic import BaseModel

from progress_adapters import Emitter, ProgressResponse, PublicError

PRICES = {"North": {"lamp": 24, "desk": 180}, "South": {"lamp": 19}, "West": {"lamp": 31, "desk": 165}}
PAGES = 4

app = FastAPI()


class Query(BaseModel):
    product: str


class Offer(BaseModel):
    shop: str
    price: int


@app.post("/search")
def search(query: Query) -> ProgressResponse:
    return ProgressResponse(find_cheapest, query.product, result_type=Offer)


async def find_cheapest(emit: Emitter, product: str) -> Offer:
    with emit.stage("shops", "Asking the shops"):
        answers = await asyncio.gather(*(ask(emit, shop, product) for shop in PRICES))
    with emit.stage("compare", "Comparing offers"):
        if not (offers := [offer for offer in answers if offer]):
            raise PublicError(f"No shop sells {product}.", code="not_found")
        best = min(offers, key=lambda offer: offer.price)
        emit.text(f"{best.shop} is cheapest, at {best.price}.")
    return best


async def ask(emit: Emitter, shop: str, product: str) -> Offer | None:
    with emit.stage(shop) as stage:
        for page in range(1, PAGES + 1):
            await asyncio.sleep(0.1)
            stage.update(completed=page, total=PAGES)
    return Offer(shop=shop, price=PRICES[shop][product]) if product in PRICES[shop] else None
