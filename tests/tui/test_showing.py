"""What the app shows, and when it leaves."""

import re

import pytest
from rich.cells import cell_len

from progress_adapters.sources.base import Notice
from progress_adapters.sources.demo import Demo
from progress_adapters.sources.scenarios import SCENARIOS, Products
from progress_adapters.watching import feed
from tests.support import sse
from tests.tui.screens import Script, stage, text

ENDINGS = {
    "normal": (0, "✔ Succeeded: result validated by Products", "Steel flask"),
    "tool-failure": (1, "✘ Failed", "商品服务不可用 (tool_failed)"),
    "invalid-result": (1, "✘ Failed", "products.0.price"),
    "truncated": (3, "⚠ Incomplete: Result not completely returned", "ended before a result", "is unknown"),
    "needs-input": (4, "? Needs input", "Pay $18.90 for the tea sampler?"),
    "cancelled": (5, "■ Cancelled", "An operator stopped it."),
}


@pytest.mark.parametrize("scenario", ENDINGS)
async def test_each_ending_has_its_word_and_symbol_and_only_success_a_result(watching, scenario):
    code, *phrases = ENDINGS[scenario]
    async with watching(Demo(scenario, paced=False), result_type=Products) as ui:
        await ui.sees(*phrases)
        assert ("Steel flask" in ui.text) == (code == 0)
        await ui.press("q")
        assert await ui.exit_code() == code
        assert not ui.app.session.cancelled
        assert "may still be working" not in ui.text


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_the_smallest_screen_has_the_stages_the_verdict_and_the_way_out(watching, scenario):
    word = ENDINGS.get(scenario, ENDINGS["normal"])[1].partition(":")[0]
    async with watching(Demo(scenario, paced=False), size=(40, 12), result_type=Products) as ui:
        await ui.sees(word, "Stages", "? help  q quit", "Tea sampler" if "✔" in word else "")


async def test_a_stage_shows_only_what_was_sent(watching):
    async with watching() as ui:
        ui.source.send(
            stage("both", "running", completed=1, total=4, detail="page 2"),
            stage("count", "running", completed=7),
            stage("total", "running", total=9),
            stage("retried", "failed"),
            stage("retried", "running"),
        )
        await ui.sees("▰▰▱▱▱▱▱▱▱▱  1/4  page 2", "attempt 2", "4 running")
        assert ui.text.count("▰▰▱") == ui.text.count("▱  ") == 1
        first = ui.line("both")
        await ui.until(lambda: re.findall(r"\S+s\b", ui.line("both")) != re.findall(r"\S+s\b", first))


async def test_the_timeline_shows_what_ran_in_parallel(watching):
    steps = [(0, "a", "running"), (0, "b", "running"), (5, "a", "done"), (5, "c", "running")]
    steps += [(10, "b", "done"), (10, "c", "done")]
    async with watching(size=(103, 20)) as ui:
        for number, (at, key, status) in enumerate(steps):
            ui.source.deliver({"id": number, "event": "progress", "data": stage(key, status)[1], "at": at})
        ui.source.deliver({"id": 9, "event": "result", "data": 1, "at": 10})
        await ui.sees("Succeeded", "✔ c")
        assert ui.line("✔ a").endswith(" 5.0s  " + "━" * 10)
        assert ui.line("✔ b").endswith("10.0s  " + "━" * 20)
        assert ui.line("✔ c").endswith(" 5.0s  " + " " * 10 + "━" * 10)


async def test_finished_work_makes_way_for_running_and_failed_work(watching):
    async with watching(size=(60, 14)) as ui:
        ui.source.send(
            stage("finished", "done"),
            stage("tucked away", "done", parent="finished"),
            stage("recovered", "done"),
            stage("broke", "failed", parent="recovered"),
            stage("slow", "running"),
            *(stage(f"step {number}", "done") for number in range(500)),
            stage("latest", "running"),
        )
        await ui.sees("finished ▸ 1", "└ ✘ broke", "slow", "earlier stages done", "step 499", "latest")
        assert "tucked away" not in ui.text


async def test_the_answer_follows_its_end_unless_scrolled(watching):
    async with watching(size=(40, 12)) as ui:
        ui.source.send(text("".join(f"line {number}\n" for number in range(50))))
        await ui.sees("line 49")
        await ui.press("home")
        ui.source.send(text("the end"), ("usage", {"cost_usd": 2}))
        await ui.sees("line 0", "$2.00")
        assert "the end" not in ui.text
        await ui.press("end")
        ui.source.send(text("\nand more"))
        await ui.sees("the end", "and more")
        ui.source.send(text("afresh", reset=True))
        await ui.sees("afresh")
        assert "line" not in ui.text


async def test_a_long_result_is_shown_from_its_start(watching):
    async with watching(size=(60, 14)) as ui:
        ui.source.send(text("Here:"), ("result", [{"row": f"r{number}"} for number in range(99)]))
        await ui.sees("Result  validated as JSON", "r0")
        await ui.press("end")
        await ui.sees("Result  validated as JSON", "r98")


async def test_a_resize_wraps_again_and_wide_characters_stay_aligned(watching):
    async with watching() as ui:
        labels = ["plain", "查询商品" * 20, "👩‍👩‍👧 family ❤️ 🎉" * 9]
        ui.source.send(*(stage(label, "running") for label in labels), text("字" * 30 + " END"))
        await ui.sees("字" * 30 + " END")
        await ui.pilot.resize_terminal(40, 12)
        await ui.sees(" " + "字" * 18 + "\n", "END")
        assert [cell_len(line) for line in ui.text.splitlines()[1:4]] == [38] * 3


async def test_the_small_print(watching, monkeypatch):
    monkeypatch.setattr(feed, "WAITING_HINT_SECONDS", 1)
    async with watching() as ui:
        usage = sse(("usage", {"input_tokens": 1200, "cost_usd": 0.5}))
        ui.source.deliver(usage + usage + sse(("surprise", {}), first_id=2))
        await ui.sees("tokens 1,200 in · $0.5000 · 1 duplicate dropped", "Warning: unknown_event")
        await ui.sees("Still waiting for")
        ui.source.deliver(Notice("Connection lost. Reconnecting"))
        await ui.sees("Connection lost. Reconnecting")
        ui.source.deliver(sse(text("back"), first_id=3))
        await ui.loses("Reconnecting")


@pytest.mark.parametrize("ending", ["result", "error"])
async def test_text_from_the_stream_stays_text(watching, ending):
    hostile = "[/][@click=app.quit]x\x1b[2J\x1b]0;t\x07\u202e\r\x9b1m!"
    shown = "[/][@click=app.quit]x!"
    async with watching(Script(hostile), Script(), size=(160, 30)) as ui:
        ui.source.send(stage("a", "failed", label=hostile, detail=hostile), text(hostile), (hostile[:21], {}))
        last = (
            {hostile: hostile, "rows": [{hostile: hostile}]} if ending == "result" else {"message": hostile}
        )
        await ui.press("up")
        ui.source.send((ending, last))
        await ui.until(lambda: ui.app.session.runs[0].ended and ui.text.count(shown) >= 8)
        assert ui.text.replace("\n", "").isprintable()


async def test_absurd_numbers_are_drawn(watching):
    async with watching() as ui:
        for number, at in enumerate([0, 1e11, 5]):
            data = {
                "stage": "ab"[number % 2],
                "status": "running",
                "completed": 1e308,
                "total": 1e-308 * number,
            }
            ui.source.deliver({"id": number, "event": "progress", "data": data, "at": at})
        await ui.sees("2 running")
        await ui.pilot.resize_terminal(4, 2)
        await ui.pilot.resize_terminal(100, 30)
        ui.source.deliver({"id": 5, "event": "result", "data": 1, "at": 1e11})
        await ui.sees("Succeeded")


async def test_it_leaves_when_the_run_ends(watching):
    async with watching(stay=False) as ui:
        ui.source.send(stage("a", "running"))
        await ui.sees("Running")
        await ui.press("z")  # a stray key is not moving around
        ui.source.send(("result", "ok"))
        assert await ui.exit_code() == 0


async def test_it_stays_for_a_user_who_has_been_moving_around(watching):
    async with watching(stay=False) as ui:
        ui.source.send(stage("a", "running"))
        await ui.sees("Running")
        await ui.press("down")
        ui.source.send(("result", "ok"))
        await ui.sees("Succeeded")
        await ui.loses("x cancel")
        assert not ui.app._exit


@pytest.mark.parametrize("size", [(120, 30), (70, 24)])
async def test_several_runs_are_listed_with_their_status_and_step(watching, size):
    first, second, third = Script("first"), Script("second"), Script("third")
    async with watching(first, second, third, size=size) as ui:
        first.send(stage("Reading", "running"), text("about one"))
        second.send(stage("Writing", "running"), text("about two"))
        third.send(stage("Paying", "running"), ("error", {"message": "no funds"}))
        await ui.sees("Runs  1 failed · 2 running", "Writing", "✘ third", "Failed: no funds", "about one")
        first.send(("result", 1))
        await ui.sees("✔ first", "about two")  # it moves on to a run that is still open
        await ui.press("up")
        await ui.sees("about one")
        await ui.press("f")
        await ui.cursor_on("✘ Paying")
        await ui.press("q")
        assert await ui.exit_code() == 1
