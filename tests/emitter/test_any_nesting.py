"""Whatever a program does with stages, exceptions and cancellations, its stream is sound and true."""

import asyncio
import io
import json
from collections import Counter
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from progress_adapters import Emitter, PublicError
from progress_adapters.checking.report import Report
from progress_adapters.sources.iterables import Items
from progress_adapters.testing import replay
from progress_adapters.watching.feed import Settings

LEAVES = ["text", "update", "pause", "pause", "raise", "public", "cancel", "fail", "result", "error", "ask"]
NESTS = ["a", "a", "b", "a/b", "catch", "retry", "gather", "group", "abandon", "interrupt", "thread"]
steps = st.recursive(
    st.sampled_from(LEAVES).map(lambda kind: (kind, [])),
    lambda inner: st.tuples(st.sampled_from(NESTS), st.lists(inner, min_size=1, max_size=3)),
    max_leaves=20,
)


class Program:
    def __init__(self, emit):
        self.emit = emit
        self.completed = 0  # blocks that ran to their end
        self.gave_result = False

    async def each(self, body, stage):
        for step in body:
            await self.do(*step, stage)

    async def do(self, kind, body, stage):
        emit = self.emit
        match kind:
            case "text":
                emit.text("x")
            case "update" if stage:
                stage.update(completed=1)
                stage.update(completed=2)
            case "fail" if stage:
                stage.fail()
            case "pause":
                await asyncio.sleep(0)
            case "raise":
                raise OSError("hunter2")
            case "public":
                raise PublicError("Closed")
            case "cancel":
                asyncio.current_task().cancel()
                await asyncio.sleep(0)
            case "result":
                emit.result(1)
                self.gave_result = True
            case "error":
                emit.error("No")
            case "ask":
                emit.needs_input()
            case "a" | "b" | "a/b":
                with emit.stage(kind) as inner:
                    await self.each(body, inner)
                    self.completed += 1
            case "catch" | "retry":
                for _ in range(1 if kind == "catch" else 2):
                    with suppress(Exception):
                        await self.each(body, stage)
            case "gather":
                await asyncio.gather(*(self.do(*step, stage) for step in body))
            case "group":
                async with asyncio.TaskGroup() as group:
                    for step in body:
                        group.create_task(self.do(*step, stage))
            case "abandon" | "interrupt":
                task = asyncio.create_task(self.each(body, stage))
                task.add_done_callback(lambda task: task.cancelled() or task.exception())
                await asyncio.sleep(0)
                if kind == "interrupt":
                    task.cancel()
            case "thread":
                await asyncio.to_thread(asyncio.run, self.each(body, stage))


@settings(max_examples=300)
@given(st.lists(steps, min_size=1, max_size=4), st.booleans())
def test_check_passes_any_program(body, ends_well):
    wire = io.BytesIO()
    program = Program(Emitter(wire))

    async def main():
        with program.emit:
            await program.each([*body, *([("result", [])] if ends_well else [])], None)

    with suppress(Exception, asyncio.CancelledError):
        asyncio.run(main())

    report = Report(Items([wire.getvalue()]), Settings())
    report.make()
    assert report.problems == []
    assert b"hunter2" not in wire.getvalue()
    assert program.gave_result or replay(wire.getvalue()).status != "succeeded"

    # Beyond what check asks: each start has its one end, and only work that finished is done.
    events = [json.loads(line)["data"] for line in wire.getvalue().splitlines()[:-1]]
    starts = Counter(data["stage"] for data in events if "label" in data)
    ends = [data for data in events if data.get("status", "running") != "running"]
    assert starts == Counter(data["stage"] for data in ends)
    assert sum(data["status"] == "done" for data in ends) <= program.completed
