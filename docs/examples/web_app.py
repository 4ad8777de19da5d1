"""A shop's agent for several users: a queue runs it, and its question outlives a restart.

export SHOP_USERS='{"ann": "a long password", "bob": "another one"}' PYTHONPATH=docs/examples
uvicorn web_app:app
huey_consumer web_app.queue

The price is made up, and nothing is bought.
"""

import base64
import json
import os
import secrets
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal, TypedDict
from uuid import UUID, uuid4, uuid5

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from huey import SqliteHuey
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from starlette.authentication import AuthCredentials, AuthenticationBackend, AuthenticationError, SimpleUser
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import HTTPConnection

from progress_adapters import Approvals, Emitter, Runs, StoppedError

os.umask(0o077)  # the checkpoints and the queue hold users' data

STORE = "sqlite:///runs.db"
USERS: dict[str, str] = json.loads(os.environ["SHOP_USERS"])
HOME = """<!doctype html>
<html lang="en">
<title>Shopper</title>
<form method="post">
  <button formaction="/orders/lamp?key={key}">Find a lamp</button>
  <button formaction="/orders/desk?key={key}">Find a desk</button>
</form>
<p><a href="/progress/">History</a>
"""


class Order(TypedDict, total=False):
    product: str
    price: int
    placed: bool


def quote(state: Order) -> Order:
    return {"price": 19}


def purchase(state: Order) -> Order:
    # LangGraph runs this node again from its start when it resumes, so buy only after the interrupt.
    return {"placed": interrupt(f"Buy the {state['product']} for ${state['price']}?")}


builder = StateGraph(Order).add_sequence([quote, purchase]).add_edge(START, "quote")
graph = builder.compile(checkpointer=SqliteSaver(sqlite3.connect("graph.db", check_same_thread=False)))


def config_of(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread}}


def shop(emit: Emitter, given: Any, thread: str) -> Any:
    stream = graph.stream(given, config_of(thread), stream_mode=["updates", "values", "tasks"], version="v2")
    view = emit.follow(stream, "order", "Ordering", steps=True)
    if waiting := Approvals(graph.get_state(config_of(thread))):
        waiting.pause(emit, thread=thread)
    return view.result


def carry_on(emit: Emitter, answer: Any, state: Any) -> Any:
    waiting = Approvals(graph.get_state(config_of(state["thread"])))
    return shop(emit, waiting.resume(answer, state), state["thread"])


runs = Runs(STORE, on_answer=carry_on)
queue = SqliteHuey(filename="queue.db")


@queue.task()
def job(run_id: str, product: str) -> None:
    if runs.summary(run_id).status == "idle":  # else it was stopped, or this job is a repeat
        with suppress(StoppedError), Emitter(STORE, run_id=run_id) as emit:
            emit.result(shop(emit, {"product": product}, thread=run_id))


class Login(AuthenticationBackend):
    """HTTP Basic, in the place of your own login. Beyond this machine it needs HTTPS."""

    async def authenticate(self, conn: HTTPConnection) -> tuple[AuthCredentials, SimpleUser]:
        sent = conn.headers.get("authorization", "").encode()
        for name, password in USERS.items():
            if secrets.compare_digest(sent, b"Basic " + base64.b64encode(f"{name}:{password}".encode())):
                return AuthCredentials(), SimpleUser(name)
        raise AuthenticationError


def ask_to_log_in(conn: HTTPConnection, error: Exception) -> Response:
    return Response(status_code=401, headers={"WWW-Authenticate": 'Basic realm="Shopper", charset="UTF-8"'})


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    await runs.shutdown_async(grace=20)


app = FastAPI(lifespan=lifespan)
app.add_middleware(AuthenticationMiddleware, backend=Login(), on_error=ask_to_log_in)
app.mount("/progress", runs.app(labels=lambda request: {"user": request.user.username}))


@app.get("/")
def home() -> HTMLResponse:
    headers = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}
    return HTMLResponse(HOME.format(key=uuid4()), headers=headers)


@app.post("/orders/{product}")
def order(request: Request, product: Literal["lamp", "desk"], key: UUID) -> RedirectResponse:
    if request.headers.get("sec-fetch-site") != "same-origin":  # another site's form sends the login too
        raise HTTPException(403, "Order from the shop's own page.")
    user = request.user.username
    run_id = uuid5(key, f"{user}:{product}").hex
    runs.queue(run_id, title=f"Find a {product}", labels={"user": user})
    job(run_id, product)
    return RedirectResponse(f"/progress/#run={run_id}", status_code=303)
