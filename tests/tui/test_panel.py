"""The widget in other people's apps."""

import asyncio
import runpy

from textual.app import App
from textual.widget import Widget

from progress_adapters.tui import RunPanel
from tests.support import FIXTURES, ROOT, sse
from tests.tui.screens import Driven, stage, text


class Host(App):
    CSS = "RunPanel { border: round blue; padding: 1; }"

    def __init__(self):
        super().__init__()
        self.panel, self.endings = RunPanel(), []

    def compose(self):
        yield self.panel

    def on_run_panel_ended(self, event):
        self.endings.append((event.handle, event.view.status))


async def test_an_old_handle_cannot_touch_the_new_run():
    async with Host().run_test() as pilot:
        ui, panel = Driven(pilot), pilot.app.panel
        old = panel.start()
        old.feed(sse(stage("old stage", "running"), text("old text")))
        await ui.sees("old stage", "old text")
        new = panel.start(result_type=int)
        old.feed(sse(text("late"), ("result", 1), first_id=3))
        old.push({"event": "error", "data": {"message": "late"}})
        old.fail("late")
        old.close()
        old.cancel()
        new.push({"id": 1, "event": "text", "data": {"delta": "new text"}})
        await ui.sees("new text", "Running")
        assert "old " not in ui.text
        assert (old.alive, old.view.status, old.view.text, new.alive) == (
            False,
            "cancelled",
            "old text",
            True,
        )
        new.feed(sse(("result", 42), first_id=2))
        await ui.until(lambda: pilot.app.endings)
        await ui.sees("validated by int", "42")
        assert pilot.app.endings == [(new, "succeeded")]


async def test_a_handle_ends_its_run_in_three_ways():
    async with Host().run_test() as pilot:
        ui, panel = Driven(pilot), pilot.app.panel
        panel.start().close()
        await ui.sees("Result not completely returned")
        panel.start().fail("the socket broke")
        await ui.sees("✘ Failed", "the socket broke")
        panel.start().cancel()
        await ui.sees("■ Cancelled", "may still be working")


async def test_a_last_line_without_its_end_cannot_outvote_a_failure():
    async with Host().run_test() as pilot:
        handle = pilot.app.panel.start()
        handle.feed(b'{"id": 1, "event": "result", "data": 1}')
        handle.fail("the socket broke")
        assert (handle.view.status, handle.view.error.message) == ("failed", "the socket broke")


async def test_a_source_is_read_and_is_closed_when_replaced_or_removed():
    closed = []

    async def endless(name):
        try:
            yield sse(text(name))
            await asyncio.Event().wait()
        finally:
            closed.append(name)

    async with Host().run_test() as pilot:
        ui, panel = Driven(pilot), pilot.app.panel
        panel.start(endless("replaced"))
        await ui.sees("replaced")
        panel.start(FIXTURES / "normal.sse")
        await ui.sees("Succeeded")
        panel.start(endless("removed"))
        await ui.sees("removed")
        await panel.remove()
        await ui.until(lambda: closed == ["replaced", "removed"])


async def test_a_source_may_finish_closing_after_its_run_has_ended():
    closed = asyncio.Event()

    async def tidy():
        try:
            yield sse(("result", 1))
        finally:
            await asyncio.sleep(0.3)
            closed.set()

    async with Host().run_test() as pilot:
        pilot.app.panel.start(tidy())
        await Driven(pilot).until(closed.is_set)


async def test_the_chat_example_answers_and_stops():
    chat = runpy.run_path(str(ROOT / "docs/examples/chat_app.py"))["Chat"]
    async with chat().run_test(size=(110, 30)) as pilot:
        ui = Driven(pilot)
        await ui.press(*"hi", "enter")
        await ui.sees("✔ Succeeded", "agent: You asked: hi")
        await ui.press(*"more", "enter")
        pilot.app.query_one("Button").press()
        await ui.sees("you: more", "■ Cancelled", "agent: (cancelled)")
        assert pilot.app.query_one("Button").disabled


def test_the_panel_adds_only_start_to_a_widget():
    added = set(dir(RunPanel)) - set(dir(Widget))
    assert {name for name in added if not name.startswith(("_", "on_", "action_"))} == {"Ended", "start"}
