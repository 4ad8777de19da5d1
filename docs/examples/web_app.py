"""An agent on a web page. Its runs survive a reload, obey Stop, ask a question and stay in a history.

uvicorn --app-dir docs/examples web_app:app

The shops and their prices are made up.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel

from progress_adapters import Emitter, Runs

PRICES = {"North": 24, "South": 19, "West": 31}
HOME = """<!doctype html>
<title>Shopper</title>
<form method="post">
  <button formaction="/orders/lamp">Find a lamp</button>
  <button formaction="/orders/desk">Find a desk</button>
</form>
<p><a href="/progress/">History</a>
"""


class Order(BaseModel):
    shop: str
    price: int
    placed: bool


async def buy(emit: Emitter, product: str) -> Order:
    with emit.stage("shops", f"Looking for a {product}") as stage:
        for count, shop in enumerate(PRICES):
            stage.update(f"Asking {shop}", completed=count, total=len(PRICES))
            await asyncio.sleep(1)
        stage.update(f"{len(PRICES)} offers", completed=len(PRICES))
    shop = min(PRICES, key=lambda name: PRICES[name])
    emit.text(f"**{shop}** is cheapest.")
    approved = await emit.ask_async(f"Buy the {product} for ${PRICES[shop]}?", answer_type=bool, timeout=600)
    if approved:
        with emit.stage("order", "Placing the order"):
            await asyncio.sleep(0.5)
    return Order(shop=shop, price=PRICES[shop], placed=approved)


runs = Runs("sqlite:///runs.db")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    await runs.shutdown_async()


def authorize(request: Request, run_id: str | None, action: str) -> bool:
    """Only a browser on this machine. In your app, check who is logged in and whose run it is."""
    is_local = request.client is not None and request.client.host in ("127.0.0.1", "::1")
    return is_local and request.url.hostname in ("localhost", "127.0.0.1", "::1")


app = FastAPI(lifespan=lifespan)
app.mount("/progress", runs.app(authorize=authorize))


@app.post("/orders/{product}")
async def order(product: Literal["lamp", "desk"]) -> RedirectResponse:
    run_id = f"{product}-{secrets.token_hex(6)}"
    await runs.start_async(buy, product, run_id=run_id, result_type=Order)
    return RedirectResponse(f"/progress/#run={run_id}", status_code=303)


@app.get("/")
def home() -> HTMLResponse:
    return HTMLResponse(HOME)
