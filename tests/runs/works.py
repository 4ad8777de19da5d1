"""Work to start, and ways to wait for it."""

import asyncio
import time

from tests.support import wait_until


def asks(emit, product="lamp"):
    emit.text("Found one.")
    return {product: emit.ask(f"Buy the {product}?", answer_type=bool)}


async def asks_async(emit, product="lamp"):
    emit.text("Found one.")
    return {product: await emit.ask_async(f"Buy the {product}?", answer_type=bool)}


def endless(emit):
    with emit.stage("loop") as stage:
        while True:
            stage.update("still here")
            time.sleep(0.01)


async def endless_async(emit):
    with emit.stage("loop"):
        await asyncio.Future()


def ended(runs, run_id):
    return wait_until(lambda: (view := runs.view(run_id)).ended and view)


def running(runs, run_id):
    return wait_until(lambda: runs.view(run_id).stages)


def question(runs, run_id):
    """The key of the stage that asks."""
    return wait_until(lambda: next((stage.key for stage in runs.view(run_id).stages if stage.question), None))
