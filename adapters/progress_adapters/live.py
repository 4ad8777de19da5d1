"""The live view of a function that runs in this process."""

import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from signal import SIGTERM
from typing import Any

from progress_adapters.cli.showing import chosen_format
from progress_adapters.emitter.backlog import DEFAULT_BYTES
from progress_adapters.emitter.work import Function, Work
from progress_adapters.renderers.plain import Plain
from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan, Session
from progress_core import RunView


def run_live(work: Function, /, *arguments: Any, result_type: Any = None, stay: bool = False) -> RunView:
    """Call `work(emit, *arguments)`, show its run as the command would, and return the final view.

    `work` may be sync or async. What it returns is the result, and what it raises is raised here, once the
    view has closed. With `stay`, the view stays open until the user quits it.
    """
    source = _WorkSource(Work(work, arguments, result_type), getattr(work, "__name__", "work"))
    plan = Plan([source], Settings(options={"result_type": result_type}, timings=True))
    if chosen_format({"format": None}) == "tui":
        from progress_adapters.tui.launch import launch

        session = launch(plan, stay=stay)
    else:
        session = Session(plan, Plain(sys.stdout))
        session.run()
    if source.work.raised:
        raise source.work.raised
    view = session.runs[0].view
    if (
        session.cancelled and view.status == "cancelled"
    ):  # the view took the key or signal meant for the script
        raise SystemExit(session.exit_code) if session.exit_code == 128 + SIGTERM else KeyboardInterrupt
    return view


class _WorkSource(Source):
    def __init__(self, work: Work, name: str) -> None:
        self.work = work
        self.name = name

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        try:
            async with aclosing(self.work.chunks(DEFAULT_BYTES)) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            await self.work.stop()
