"""`show` for any source, and `run_live` for a function that runs in this process."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from signal import SIGTERM
from typing import Any, Unpack

from typing_extensions import TypeForm

from progress_adapters.display.notebook import Notebook, kernel_shell
from progress_adapters.emitter.work import BACKLOG_BYTES, Function, Work
from progress_adapters.renderers import has_screen
from progress_adapters.renderers.plain import Plain
from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.choosing import Watchable
from progress_adapters.sources.threads import iterated_in_thread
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
    if _needs_the_running_loop(source):
        raise RuntimeError("This source works in the event loop that show() would block. Use await ashow().")
    return _final_view(_present_blocking(_plan(source, options), stay=stay))


async def ashow(source: Watchable, *, stay: bool = False, **options: Unpack[WatchOptions[T]]) -> RunView[T]:
    """`show`, for async code. It reads the source in the caller's event loop."""
    return _final_view(await _present(_plan(source, options), stay=stay))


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
    session = _present_blocking(plan, stay=stay)
    if source.work.raised:
        raise source.work.raised
    view = _final_view(session)
    if session.cancelled and view.status == "cancelled":  # the script must not go on without its work
        raise KeyboardInterrupt
    return view


def has_terminal() -> bool:
    """Whether there is a screen to draw on, and a keyboard to read."""
    if kernel_shell() or not has_screen():
        return False
    from progress_adapters.tui.terminal import keyboard

    with keyboard() as has_keys:
        return has_keys


async def _present(plan: Plan, *, stay: bool) -> Session:
    """Returns once every run has ended. If it is cancelled, the runs are first shown as cancelled."""
    if has_terminal():
        from progress_adapters.tui.launch import launch_async

        return await launch_async(plan, stay=stay)
    shell = kernel_shell()
    session = Session(plan, Notebook(shell) if shell else Plain(sys.stdout))
    following = asyncio.create_task(session.follow())
    try:
        await asyncio.shield(following)
    except asyncio.CancelledError:
        session.cancel()
        await following
        raise
    return session


def _present_blocking(plan: Plan, *, stay: bool) -> Session:
    """A notebook's thread is running a loop already. An interrupt is raised once the runs are shown."""
    if _running_loop() is None:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(_present(plan, stay=stay))

    async def presented() -> AsyncGenerator[Session, None]:
        yield await _present(plan, stay=stay)

    with closing(iterated_in_thread(presented())) as sessions:
        return next(sessions)


def _needs_the_running_loop(source: object) -> bool:
    """Whether a source holds work that it began in this thread's loop, as `Runner.run_streamed` does."""
    loop = _running_loop()
    held = getattr(source, "__dict__", {}).values()
    return any(
        isinstance(each, asyncio.Task) and each.get_loop() is loop and not each.done() for each in held
    )


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _plan(source: Watchable, options: WatchOptions[Any]) -> Plan:
    feed = feed_for(source, {"timings": True, **options})
    return Plan([feed.source], feed.settings)


def _final_view(session: Session) -> RunView:
    if session.exit_code > _SIGNALLED and session.status == "cancelled":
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
