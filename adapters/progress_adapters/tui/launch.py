"""Show a plan on the terminal, and leave its summary behind."""

import asyncio
import shutil
import sys
from io import TextIOWrapper

from rich.console import Console
from textual import events
from textual.geometry import Size

from progress_adapters.renderers.plain import Plain
from progress_adapters.tui import terminal
from progress_adapters.tui.app import ProgressApp
from progress_adapters.tui.summary import print_summary
from progress_adapters.watching.session import Plan, Session

_SIZE_POLL_SECONDS = 0.25


def launch(plan: Plan, *, stay: bool = False) -> Session:
    """Returns the last session, with every run ended. Any thread may call it, but not from an event loop."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with terminal.keyboard() as has_keys:
        if not has_keys:  # nobody could quit it
            return _without_keys(plan)
        app = ProgressApp(plan, stay=stay)
        with terminal.screen(), asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:

            def stop(number: int) -> None:
                app.session.cancel(number)  # at once, since the app may be on its way out
                runner.get_loop().call_soon_threadsafe(app.call_later, app.stop, number)

            with terminal.signals(stop):
                runner.run(_run(app))
    for feed in app.session.feeds:  # open only if the app was cut short
        app.cancelled_here.update(run for run, _ in feed.abandon())
    for printed, stream in zip(app.printed, (sys.stdout, sys.stderr), strict=True):
        print(printed.getvalue(), end="", file=stream, flush=True)
    print_summary(app.session, app.cancelled_here, Console())
    return app.session


async def _run(app: ProgressApp) -> None:
    async def poll_size() -> None:
        while not terminal.owns_signals():
            await asyncio.sleep(_SIZE_POLL_SECONDS)
            if app.is_running and (size := Size(*shutil.get_terminal_size())) != app.size and size.area:
                app.post_message(events.Resize(size, size))

    polling = asyncio.create_task(poll_size())
    try:
        await app.run_async()
    finally:
        polling.cancel()


def _without_keys(plan: Plan) -> Session:
    session = Session(plan, Plain(sys.stdout))
    with terminal.signals(session.cancel):
        session.run()
    return session
