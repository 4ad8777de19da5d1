"""Show a plan on the terminal, and leave its summary behind."""

import asyncio
import shutil
import sys
from collections.abc import Callable
from io import TextIOWrapper

from rich.console import Console
from textual import events
from textual.geometry import Size

from progress_adapters.renderers.plain import Plain
from progress_adapters.tui import terminal
from progress_adapters.tui.app import ProgressApp
from progress_adapters.tui.summary import print_summary
from progress_adapters.watching.session import Plan, Session
from progress_core import EndOfInput

_SIZE_POLL_SECONDS = 0.25


def launch(plan: Plan, *, stay: bool = False) -> Session:
    """Returns the last session, with every run ended. Any thread may call it, but not from an event loop."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.get_loop().run_until_complete(launch_async(plan, stay=stay))  # `run` would take SIGINT


async def launch_async(plan: Plan, *, stay: bool = False) -> Session:
    """`launch`, in the caller's event loop. If it is cancelled, it still leaves its summary."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with terminal.keyboard() as has_keys:
        if not has_keys:  # nobody could quit it
            return await _without_keys(plan)
        app, loop = ProgressApp(plan, stay=stay), asyncio.get_running_loop()

        def stop(number: int | None = None) -> None:
            app.session.cancel(number)  # at once, since the app may be on its way out
            loop.call_soon_threadsafe(app.call_later, app.stop, number)

        running = asyncio.create_task(_run(app, stop))
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            stop()
            await running
            raise
        finally:
            _leave_summary(app)
    return app.session


def _leave_summary(app: ProgressApp) -> None:
    for feed in app.session.feeds:  # open only if the app was cut short
        feed.abort(EndOfInput(code="cancelled"))
    for printed, stream in zip(app.printed, (sys.stdout, sys.stderr), strict=True):
        print(printed.getvalue(), end="", file=stream, flush=True)
    print_summary(app.session, Console())


async def _run(app: ProgressApp, stop: Callable[[int], None]) -> None:
    async def poll_size() -> None:
        while not terminal.owns_signals():
            await asyncio.sleep(_SIZE_POLL_SECONDS)
            if app.is_running and (size := Size(*shutil.get_terminal_size())) != app.size and size.area:
                app.post_message(events.Resize(size, size))

    loop, polling = asyncio.get_running_loop(), asyncio.create_task(poll_size())
    task_factory = loop.get_task_factory()  # Textual leaves its own behind
    try:
        with terminal.screen(), terminal.signals(stop):
            await app.run_async()
    finally:
        polling.cancel()
        loop.set_task_factory(task_factory)


async def _without_keys(plan: Plan) -> Session:
    session = Session(plan, Plain(sys.stdout))
    with terminal.signals(session.cancel):
        await session.follow()
    return session
