"""The native protocol, against the loop that people write by hand."""

import asyncio
import json
import random
import uuid
from collections import deque
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import httpx
from httpx_sse import EventSource
from pydantic import BaseModel

from progress_adapters import watch
from progress_core import Tracker
from progress_core.json_values import dump
from tests.benchmarks.measure import at_least, at_most, in_chunks, ratio
from tests.support import sse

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


def watched(source):
    (view,) = deque(watch(source), maxlen=1)
    assert view.status == "succeeded"
    return view.text


async def awaited(chunks):
    for chunk in chunks:
        yield chunk


async def watched_in_a_loop(chunks):
    return watched(awaited(chunks))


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


def lines_by_hand(path):
    seen, stages, deltas = set(), {}, []
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            event = json.loads(line)
            if event["id"] in seen:
                continue
            seen.add(event["id"])
            if event["event"] == "text":
                deltas.append(Text.model_validate(event["data"]).delta)
            elif event["event"] == "progress":
                progress = Progress.model_validate(event["data"])
                stages[progress.stage] = progress
    return "".join(deltas)


def frame_by_frame(data):
    return [frame + b"\n\n" for frame in data.split(b"\n\n")[:-1]]


def against_the_loop(work, target, our_way, their_way, source):
    assert our_way(source) == their_way(source)
    rate = ratio(partial(their_way, source), partial(our_way, source))
    return at_least(f"{work}: rate against the loop by hand", target, rate)


def rows():
    bits = random.Random(1).getrandbits
    numbered, with_uuids = stream(), stream(make_id=lambda _: uuid.UUID(int=bits(128)))
    for ids, data, in_4_kb in ("whole-number", numbered, 1.3), ("UUID", with_uuids, 1):
        work = f"`Tracker.feed`, {ids} ids"
        yield against_the_loop(f"{work}, one frame a chunk", 1, ours, by_hand, frame_by_frame(data))
        yield against_the_loop(f"{work}, 4 kB chunks", in_4_kb, ours, by_hand, in_chunks(data))
    yield against_the_loop("`watch()`, one frame a chunk", 0.4, watched, by_hand, frame_by_frame(numbered))
    with TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        path.write_text("".join(dump(event.envelope()) + "\n" for event in Tracker().feed(numbered)), "utf-8")
        yield against_the_loop("`watch()` on a JSON Lines file", 0.7, watched, lines_by_hand, path)
    few = frame_by_frame(stream(3000))
    cost = ratio(lambda: asyncio.run(watched_in_a_loop(few)), lambda: watched(awaited(few)))
    yield at_most("`watch()` on an async source: time inside a running event loop against outside", 1.3, cost)
    chunks = in_chunks(numbered)
    cost = ratio(partial(ours, chunks, read_view=True), partial(ours, chunks))
    yield at_most("`view` read after every 4 kB chunk, 20 stages: time against never read", 1.3, cost)
    one_mb, four_mb = (
        frame_by_frame(sse(*[("text", {"delta": "x" * 50})] * count, ("result", 1)))
        for count in (20_000, 80_000)
    )
    cost = ratio(partial(watched, four_mb), partial(watched, one_mb), rounds=5)
    yield at_most("`watch()` on 50-byte deltas, one at a time: time for 4 MB against 1 MB", 5, cost)
