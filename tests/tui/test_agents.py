"""A coding agent's run, on the screen and in the summary."""

from io import StringIO

import pytest
from rich.console import Console

from progress_adapters.sources.files import File
from progress_adapters.tui.summary import print_summary
from tests.support import FIXTURES
from tests.tui.screens import Script, stage

SESSION = str(FIXTURES / "dialects/claude-code-session.jsonl")


def summary(ui):
    console = Console(file=StringIO(), width=100)
    print_summary(ui.app.session, console)
    return console.file.getvalue()


def call(number, status="done", label="Read", **fields):
    return stage(f"call {number}", status, label=label, kind="tool", subject=f"src/{number}.py", **fields)


def plan(steps, done):
    yield stage("plan", "running", label="Plan", kind="plan", completed=done, total=steps)
    for step in range(steps):
        status = "done" if step < done else "running" if step == done else "pending"
        yield stage(f"Step {step}.", status, parent="plan")


async def test_a_session_shows_its_plan_its_subjects_and_how_to_resume_it(watching):
    async with watching(File(SESSION), size=(100, 44)) as ui:
        await ui.sees("Succeeded", "4/4")
        for shown in ui.text, summary(ui):
            squeezed = " ".join(shown.split())
            for words in "└ ✔ Run the whole suite", "✔ Edit billing/dates.py", "✘ Bash Run the invoice tests":
                assert words in squeezed
            for words in "model claude-sonnet-4-6", "session 7c1e4b52-9a3d-4f60-8b17-2d5e0c9a41f3":
                assert words in shown
            assert "TodoWrite" not in shown
            assert "✘" not in shown.partition("Answer")[2]
        assert "Files changed: billing/dates.py, billing/renewals.py" in summary(ui)
        assert summary(ui).splitlines()[-1].startswith("✔ Succeeded")


@pytest.mark.parametrize("steps", [4, 30])
async def test_among_200_calls_the_plan_and_the_latest_calls_stay_in_sight(watching, steps):
    async with watching(size=(100, 24)) as ui:
        calls = [
            call(n, "failed", "Bash", detail="Exit code 1") if n % 10 == 0 else call(n) for n in range(199)
        ]
        ui.source.send(*plan(steps, 2), *calls, call(199, "running"), ("usage", {"input_tokens": 9000}))
        await ui.sees(f"2/{steps}", "earlier calls, ", "Read ×", "src/195.py", "tokens 9,000 in")
        assert "Step 2. › Read src/199.py" in ui.line("Running")
        assert ui.text.count("Step 2.") == 2
        await ui.press("f")
        await ui.cursor_on("✘ Bash  src/0.py")
        await ui.press("slash", *"src/77", "enter")
        await ui.cursor_on("src/77.py")


async def test_a_call_that_keeps_the_plan_shows_only_if_it_fails(watching):
    async with watching() as ui:
        ui.source.send(call(1, "running", "TodoWrite"), call(2), stage("inner", "running", parent="call 1"))
        await ui.sees("src/2.py", "inner")
        assert "TodoWrite" not in ui.text
        ui.source.send(call(1, "failed", "TodoWrite"))
        await ui.sees("✘ TodoWrite")


async def test_a_success_keeps_a_long_reason_away_from_its_verdict(watching):
    async with watching() as ui:
        ui.source.send(call(1, "failed", detail="long " * 30 + "reason"), call(2, "failed", detail="brief"))
        ui.source.send(("result", 1))
        await ui.sees("Succeeded", "2 stages failed along the way")
        assert "✘" not in ui.text.partition("Succeeded")[2]
        assert "reason" in summary(ui).partition("Result")[0]
        assert summary(ui).count("brief") == 1


@pytest.mark.parametrize("size", [(120, 30), (80, 30)])
async def test_jobs_are_listed_with_their_costs_and_a_total(watching, size):
    lint, fix = Script("lint"), Script("fix")
    async with watching(lint, fix, size=size) as ui:
        lint.send(("usage", {"input_tokens": 1000, "cost_usd": 1.25}), ("result", 1))
        fix.send(("usage", {"input_tokens": 500, "cost_usd": 2}), call(1, "running"))
        await ui.sees("$1.25", "$2.00", "tokens 1,500 in", "$3.25", "Read src/1.py")
        fix.send(("result", 1))
        await ui.sees("2 succeeded")
        total, first, second = summary(ui).splitlines()[-3:]
        assert (total.strip(), first[-5:], second[-5:]) == (
            "Total: tokens 1,500 in · $3.25",
            "$1.25",
            "$2.00",
        )


async def test_a_long_path_in_the_list_keeps_its_end(watching):
    async with watching(*(Script(f"/a/deep/folder/of/recordings/{name}.jsonl") for name in "xy")) as ui:
        await ui.sees("…/", "/y.jsonl")
