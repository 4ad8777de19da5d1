"""Draw a plan on whatever this process has: a notebook's cell, a terminal, or a plain stream."""

import asyncio
import sys

from progress_adapters.live.notebook import Notebook, kernel_shell
from progress_adapters.renderers import has_screen
from progress_adapters.renderers.plain import Plain
from progress_adapters.watching.session import Plan, Session


class _PlainKeepingRuns(Plain):
    needs_ended_runs = True  # the caller is given one of their views


async def present(plan: Plan, *, stay: bool) -> Session:
    """Returns once every run has ended. If it is cancelled, the runs are first shown as cancelled."""
    if has_terminal():
        from progress_adapters.tui.launch import launch_async

        return await launch_async(plan, stay=stay)
    shell = kernel_shell()
    session = Session(plan, Notebook(shell) if shell else _PlainKeepingRuns(sys.stdout))
    following = asyncio.create_task(session.follow())
    try:
        await asyncio.shield(following)
    except asyncio.CancelledError:
        session.cancel()
        await following
        raise
    return session


def has_terminal() -> bool:
    """Whether there is a screen to draw on, and a keyboard to read."""
    if kernel_shell() or not has_screen():
        return False
    from progress_adapters.tui.terminal import keyboard

    with keyboard() as has_keys:
        return has_keys
