"""Several jobs in the terminal view: the keys that stop them, the list, and the summary."""

from contextlib import asynccontextmanager

from rich.console import Console

from progress_adapters.tui.app import ProgressApp
from progress_adapters.tui.summary import print_summary
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan
from tests.tui.screens import Driven, Script, text


@asynccontextmanager
async def batch(count, parallel):
    jobs = [Script(f"job-{number}") for number in range(count)]
    for job in jobs:
        job.names_its_run = True
    app = ProgressApp(Plan(jobs, Settings(timings=True), parallel=parallel), stay=True)
    async with app.run_test(size=(100, 30)) as pilot:
        yield Driven(pilot), jobs


def statuses(ui):
    return [run.view.status for run in ui.app.session.runs]


async def test_x_stops_one_job_and_stopping_all_asks_first():
    async with batch(4, 2) as (ui, jobs):
        for job in jobs:
            job.send(text("At work"))
        await ui.sees("2 running", "Queued")
        await ui.press("x")
        await ui.until(lambda: statuses(ui) == ["cancelled", "running", "running", "idle"])
        for key, question in ("q", "Quit, and stop all jobs?"), ("X", "Stop all jobs?"):
            await ui.press(key)
            await ui.sees(question, "3 of 4 have not ended")
            await ui.press("n")
            await ui.loses(question)
        assert not ui.app.session.cancelled
        await ui.press("X", "y")
        await ui.until(lambda: statuses(ui) == ["cancelled"] * 4)
        assert jobs[3].reads == 0


async def test_running_jobs_and_failures_stay_in_sight_among_two_hundred():
    async with batch(200, 4) as (ui, jobs):
        for number, job in enumerate(jobs[:100]):
            job.send(("error", {"message": "No credit"}) if number == 7 else ("result", "Done."))
        await ui.sees(
            "1 failed",
            "job-7",
            "100 of 200 have ended",
            "No credit",
            *(f"job-{number}" for number in range(100, 105)),
        )
        await ui.press("q", "y")
        assert await ui.exit_code() == 1
    console = Console(width=100, record=True)
    print_summary(ui.app.session, console)
    closing = console.export_text().rpartition("Runs")[2].splitlines()
    assert "job-7" in closing[1]
    assert len(closing) < 12
    assert "and 94 more: Succeeded." in closing[-3]
