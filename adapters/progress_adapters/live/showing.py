"""`show` for any source, and `run_live` for a function that runs in this process."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from signal import SIGTERM
from typing import Any, Unpack

from typing_extensions import TypeForm

from progress_adapters.emitter.work import BACKLOG_BYTES, Function, Work
from progress_adapters.live.frontends import has_terminal, present
from progress_adapters.live.loops import needs_the_running_loop, run_blocking
from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.choosing import Watchable
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan, Session
from progress_adapters.watching.watch import WatchOptions, feed_for
from progress_core import RunView
from progress_core.view import ANY_JSON, T

_SIGNALLED = 128  # an exit code above this is that of a signal


def show(source: Watchable, *, stay: bool = False, **options: Unpack[WatchOptions[T]]) -> RunView[T]:
    """Draw a run as it goes, and return its final view. `source` and `options` are those of `watch`.

    A terminal gets the live view, a notebook one output that is updated, and anything else plain text.
    With `stay`, the terminal's view stays open until the user quits it. Of several runs, it returns the
    one that ended worst, or else the last.
    """
    if needs_the_running_loop(source):
        raise RuntimeError("This source works in the event loop that show() would block. Use await ashow().")
    return _final_view(run_blocking(present(_plan(source, options), stay=stay)))


async def ashow(source: Watchable, *, stay: bool = False, **options: Unpack[WatchOptions[T]]) -> RunView[T]:
    """`show`, for async code. It reads the source in the caller's event loop."""
    return _final_view(await present(_plan(source, options), stay=stay))


def run_live(
    work: Function, /, *arguments: Any, result_type: TypeForm[T] = ANY_JSON, stay: bool = False
) -> RunView[T]:
    """Call `work(emit, *arguments)`, draw its run as `show` would, and return the final view.

    `work` may be sync or async. What it returns is the result, and what it raises is raised here, once the
    view has closed. In a terminal, the user answers `emit.ask`. With `stay`, the view stays open until the
    user quits it.
    """
    name = getattr(work, "__name__", "work")
    source = _WorkSource(Work(work, arguments, result_type, can_ask=has_terminal()), name)
    plan = Plan([source], Settings(options={"result_type": result_type}, timings=True))
    session = run_blocking(present(plan, stay=stay))
    if source.work.raised:
        raise source.work.raised
    view = _final_view(session)
    if session.cancelled and view.status == "cancelled":  # the script must not go on without its work
        raise KeyboardInterrupt
    return view


def _plan(source: Watchable, options: WatchOptions[Any]) -> Plan:
    feed = feed_for(source, {"timings": True, **options})
    return Plan([feed.source], feed.settings)


def _final_view(session: Session) -> RunView:
    if session.exit_code > _SIGNALLED and any(run.cancelled_here for run in session.runs):
        # The view took a key or a signal that was meant for the script.
        raise (
            SystemExit(session.exit_code) if session.exit_code == _SIGNALLED + SIGTERM else KeyboardInterrupt
        )
    return session.feeds[0].verdict


class _WorkSource(Source):
    def __init__(self, work: Work, name: str) -> None:
        self.work = work
        self.name = name

    async def answer(self, run_id: str, stage: str, value: Any) -> None:
        self.work.answer(stage, value)

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        try:
            async with aclosing(self.work.chunks(BACKLOG_BYTES)) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            await self.work.stop()
