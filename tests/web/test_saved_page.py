import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import FIXTURES, command, sse
from tests.web.looking import (
    DESKTOP,
    HOSTILE,
    PHONE,
    expect_hostile_run_as_text,
    expect_status,
    shows_green,
    stage_statuses,
)
from tests.web.serving import DONE, RESULT, RUNNING

pytestmark = pytest.mark.slow


@pytest.fixture
def saved(visit, tmp_path):
    """Saves a command's page, and opens it with no network."""

    def save_and_open(*arguments, width=DESKTOP, **options):
        path = tmp_path / "run.html"
        path.write_bytes(command(*arguments, "-f", "html", **options).stdout)
        return visit(path.as_uri(), width=width, offline=True)

    return save_and_open


def test_the_file_shows_the_ending_and_each_step_before_it(saved):
    again = ("text", {"delta": "Second", "reset": True})
    page = saved("watch", "-", stdin=sse(RUNNING, ("text", {"delta": "First"}), DONE, RUNNING, again, RESULT))
    expect_status(page, "succeeded")
    for place, stages, text in [(5, ["running"], "Second"), (3, ["done"], "First"), (1, ["running"], "")]:
        page.get_by_role("slider").fill(str(place))
        expect_status(page, "running")
        assert (stage_statuses(page), page.text_content("#text")) == (stages, text)
        assert page.locator("#result").is_hidden()
        assert ("attempt 2" in page.inner_text("#stages")) == (place == 5)


def test_a_cut_run_replays_to_the_same_ending(saved):
    page = saved("watch", FIXTURES / "no-result.sse")
    ending = page.inner_text("#run")
    assert "Result not completely returned" in ending
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.get_by_role("button", name="Replay").click()
    page.clock.run_for(500)
    expect_status(page, "running")
    page.clock.run_for(5000)
    expect_status(page, "incomplete")
    assert page.inner_text("#run") == ending
    assert not shows_green(page)


def test_several_runs_share_a_file_and_declared_stages_are_replayed(saved):
    page = saved("watch", FIXTURES / "minagent.sse", "-", "--stages", "query,rank", stdin=sse(RUNNING))
    page.get_by_role("link", name="stdin").click()
    expect_status(page, "incomplete")
    page.get_by_role("slider").fill("3")
    assert stage_statuses(page) == ["running", "pending"]


def test_the_demo_says_that_it_is_made_up_and_takes_its_scripted_time(saved):
    page = saved("demo", "tool-failure")
    expect(page.locator("#note")).to_contain_text("made up")
    assert float(page.inner_text("#elapsed").removesuffix("s")) > 2


def test_a_file_has_its_own_times_or_none(saved, tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_bytes(sse(*[RUNNING] * 20_000, RESULT))  # long enough for the reading to take time
    assert saved("watch", path).locator("#elapsed, .track").evaluate_all("all => all.every(e => e.hidden)")
    path.write_text(
        '{"event": "text", "data": {"delta": "a"}, "at": 0}\n{"event": "result", "data": 1, "at": 75}'
    )
    expect(saved("watch", path).locator("#elapsed")).to_have_text("1m15s")


def test_the_address_names_the_run_and_an_unknown_one_shows_no_other(saved):
    page = saved("watch", "-", stdin=sse(RESULT))
    expect(page).to_have_url(re.compile("#run=stdin$"))
    page.evaluate("location.hash = 'run=other'")
    expect(page.get_by_role("alert")).to_have_text("This file has no run with this id.")
    expect(page.locator("#run")).to_be_hidden()
    page.get_by_role("link", name="stdin").click()
    expect_status(page, "succeeded")


def test_text_that_is_taken_back_is_replayed_and_not_stored_again(saved, tmp_path):
    kept = "😀 A long beginning. " * 2000
    resets = [("text", {"delta": f"{kept}😀 {n} 😀", "reset": True}) for n in range(50)]
    page = saved("watch", "-", stdin=sse(*resets, RESULT))
    for place in (50, 1, 12):
        page.get_by_role("slider").fill(str(place))
        assert page.text_content("#text") == f"{kept}😀 {place - 1} 😀"
    assert (tmp_path / "run.html").stat().st_size < 8 * len(kept)


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_hostile_text_stays_text_in_any_locale(width, saved):
    environment = {**os.environ, "PYTHONIOENCODING": "latin-1"}
    page = saved("watch", "-", stdin=HOSTILE, width=width, env=environment)
    expect_hostile_run_as_text(page)
    assert "\u202e" in page.text_content("#text")


def test_ten_thousand_stages_open_with_few_rows_and_hide_no_failure(saved):
    work = [
        ("progress", {"stage": f"s{n}", "status": "failed" if n == 5000 else "running"})
        for n in range(10_000)
    ]
    page = saved("watch", "-", stdin=sse(*work))
    expect(page.get_by_role("button", name="Show earlier stages (9,600)")).to_be_visible()
    assert (len(stage_statuses(page)), stage_statuses(page).count("failed")) == (400, 1)


def test_the_size_is_linear_in_the_run():
    def size(stages):
        work = [("progress", {"stage": f"s{n}", "status": "running"}) for n in range(stages)]
        stream = sse(*(event for step in work for event in (step, ("text", {"delta": "word "}))), RESULT)
        return len(command("watch", "-", "-f", "html", stdin=stream).stdout)

    assert size(4000) < 8.5 * size(500)


def test_the_format_needs_no_extra_and_serve_says_what_to_install():
    without = "import sys; sys.modules.update(starlette=None, sse_starlette=None, uvicorn=None); "
    call = [sys.executable, "-c", without + "from progress_adapters.cli import main; main()"]
    page = subprocess.run([*call, "watch", FIXTURES / "normal.sse", "-f", "html"], capture_output=True)
    assert (page.returncode, page.stdout[:15]) == (0, b"<!doctype html>")
    refusal = subprocess.run([*call, "serve"], capture_output=True)
    assert refusal.returncode == 2
    assert b'pip install ".[serve]"' in refusal.stderr
