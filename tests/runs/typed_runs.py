"""Checked by mypy. An ignore that is not needed is an error, so each one marks a call that is refused."""

from typing import assert_type

from starlette.requests import Request
from starlette.responses import Response

from progress_adapters import Emitter, Runs
from progress_core import RunStatus


def work(emit: Emitter, product: str, count: int) -> str:
    return product * count


async def authorize(request: Request, run_id: str | None, action: str) -> bool:
    return action == "list"


async def uses(runs: Runs) -> None:
    assert_type(runs.start(work, "lamp", 2, run_id="a", result_type=str), str)
    assert_type(await runs.start_async(work, "lamp", 2), str)
    assert_type(runs.list("failed")[0].status, RunStatus)
    assert_type(runs.response("a"), Response)
    runs.app(authorize=authorize)

    runs.start(work, "lamp")  # type: ignore[arg-type]
    await runs.start_async(work, 2, "lamp")  # type: ignore[arg-type]
    runs.list("done")  # type: ignore[arg-type]
    runs.app(labels="ann")  # type: ignore
