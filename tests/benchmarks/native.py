"""The native protocol, against the loop that people write by hand."""

import json
import random
import uuid
from functools import partial
from typing import Literal

import httpx
from httpx_sse import EventSource
from pydantic import BaseModel

from progress_core import Tracker
from tests.benchmarks.measure import at_least, at_most, in_chunks, ratio

EVENTS = 100_000
WORDS = ["The ", "answer ", "is ", "being ", "written, ", "查询", "word ", "by ", "word.\n"]


def stream(count=EVENTS, *, stages=20, make_id=str):
    """95% text, 5% updates of the stages in turn, and then a result."""
    frames = []
    for number in range(1, count):
        if number % 20:
            name, data = "text", {"delta": WORDS[number % len(WORDS)]}
        else:
            step = number // 20
            name, data = "progress", {"stage": f"s{step % stages}", "status": "running", "completed": step}
        frames.append(
            f"id: {make_id(number)}\nevent: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n"
        )
    frames.append(f'id: {make_id(count)}\nevent: result\ndata: {{"ok": true}}\n\n')
    return "".join(frames).encode()


def ours(chunks, *, read_view=False):
    tracker = Tracker()
    for chunk in chunks:
        tracker.feed(chunk)
        if read_view:
            assert tracker.view.status != "failed"
    assert tracker.view.status == "succeeded"
    return tracker.view.text


class Text(BaseModel):
    delta: str


class Progress(BaseModel):
    stage: str
    status: Literal["pending", "running", "done", "failed", "unfinished"]
    completed: int | None = None


def by_hand(chunks):
    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=iter(chunks))
    seen, stages, deltas = set(), {}, []
    for event in EventSource(response).iter_sse():
        if event.id in seen:
            continue
        seen.add(event.id)
        data = json.loads(event.data)
        if event.event == "text":
            deltas.append(Text.model_validate(data).delta)
        elif event.event == "progress":
            progress = Progress.model_validate(data)
            stages[progress.stage] = progress
    return "".join(deltas)


def rows():
    bits = random.Random(1).getrandbits
    for ids, make_id, target in ("consecutive", str, 2), ("UUID", lambda _: uuid.UUID(int=bits(128)), 1):
        chunks = in_chunks(stream(make_id=make_id))
        assert ours(chunks) == by_hand(chunks)
        rate = ratio(partial(by_hand, chunks), partial(ours, chunks))
        yield at_least(f"100,000 native events with {ids} ids: rate against the loop by hand", target, rate)
    chunks = in_chunks(stream())
    cost = ratio(partial(ours, chunks, read_view=True), partial(ours, chunks))
    yield at_most("`view` read after every chunk, 20 stages: time against never read", 1.3, cost)
