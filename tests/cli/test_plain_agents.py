"""The `plain` format as the log of a coding agent, also in GitHub Actions."""

import sys
import time

import pytest

from progress_adapters.renderers.json_lines import Json
from progress_adapters.renderers.markdown import Markdown
from progress_adapters.renderers.plain import Plain
from tests.cli.agents import WORK, call, calls, claude, lines, rendered, result, says, session_over
from tests.support import sse


def test_a_call_is_one_line_and_the_upkeep_of_the_plan_is_none():
    assert rendered(Plain, claude(*WORK, result())).splitlines() == [
        "#1 Plan: running, 0/2",
        "#2 Plan > Test: running",
        "#3 Plan > Fix: pending",
        "#4 Bash (Run the tests): failed",
        "#2 Plan > Test: done",
        "#3 Plan > Fix: running",
        "#5 Edit (calc.py): done",
        "#3 Plan > Fix: done",
        "#1 Plan: done, 2/2",
        "| All fixed.",
        "Files changed: calc.py",
        "(1 stage failed along the way; tokens 1,000 in, 50 out; $0.2500; model opus; session s1)",
        "Succeeded",
    ]


def test_a_slow_call_is_shown_while_it_runs(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slowly():
        yield claude(calls("a", "Bash", command="make"))
        now[0] += 3
        yield b"\n"

    out = []
    renderer = Plain(sys.stdout)
    monkeypatch.setattr(renderer, "write", out.append)
    session_over(slowly(), renderer)
    assert out[:2] == ["#1 Bash (make): running\n", "#1 Bash (make): unfinished\n"]


def test_a_question_is_shown():
    asks = {"stage": "q", "status": "running", "question": {"message": "Buy it?", "schema": {}}}
    assert rendered(Plain, sse(("progress", asks))).startswith("#1 q: running\n| Buy it?\n")


def test_a_failed_run_repeats_only_its_last_failures():
    failures = [event for n in range(30) for event in call(str(n), "Bash", command="make", fails=True)]
    log = rendered(Plain, claude(*failures, result("No credit", is_error=True)))
    assert (log.count("Failed stage:"), "30 stages failed. The last 10:" in log) == (10, True)


@pytest.mark.parametrize(
    ("new", "then"),
    [
        ("one\ntwo\n", ["(taken back: the last 5 characters)"]),
        ("one\ntwo\nthirty", ["(taken back: the last 5 characters)", "| thirty"]),
        ("one\ntwo\nthree\nfour", ["| four"]),
        ("other", ["(the text starts again)", "| other"]),
    ],
)
def test_after_a_reset_only_what_differs_is_printed(new, then):
    log = rendered(
        Plain, sse(("text", {"delta": "one\ntwo\nthree"}), ("text", {"delta": new, "reset": True}))
    )
    assert log.splitlines()[:-2] == ["| one", "| two", "| three", *then]


def test_retractions_do_not_multiply_the_log():
    events = []
    for n in range(100):
        events += [says("wrong " * 50, uuid=f"w{n}"), says("right " * 50, uuid=f"r{n}", supersedes=[f"w{n}"])]
    stream = claude(*events)
    log = rendered(Plain, stream)
    assert (log.count("right"), len(log) < len(stream)) == (5000, True)


@pytest.fixture
def job_log(monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")

    def job_log(stream, kind=Plain):
        session_over([stream], kind(sys.stdout))
        return capsys.readouterr().out.splitlines()

    return job_log


def commands(log):
    return [line for line in log if line.lstrip().startswith("::") or "##[" in line]


def test_each_step_of_a_plan_is_a_group_and_the_answer_stays_in_sight(job_log):
    log = job_log(claude(*WORK, result()))
    assert commands(log) == ["::group::Test", "::endgroup::", "::group::Fix", "::endgroup::"]
    assert log[-6:-3] == ["::endgroup::", "Result:", "| All fixed."]


def test_long_progress_and_a_long_result_are_folded(job_log):
    reads = [event for n in range(30) for event in call(str(n), "Read", file_path="a.py")]
    log = job_log(claude(*reads, result("line\n" * 50)))
    assert commands(log) == [
        "::group::More progress",
        "::endgroup::",
        "::group::Result of iterable",
        "::endgroup::",
    ]
    assert (log.index("::group::More progress"), log[-1]) == (10, "Succeeded")


def test_a_bad_verdict_is_annotated(job_log):
    log = job_log(sse(("error", {"message": "100% gone\n::warning::"})))
    assert commands(log) == ["::error title=iterable%3A Failed::100%25 gone%0A::warning::"]


@pytest.mark.parametrize("kind", [Plain, Markdown, Json])
def test_no_line_of_a_stream_is_a_workflow_command(job_log, kind):
    order = "::add-mask::x ##[error]x\n  ::stop-commands::x\r::debug::x"
    events = [("progress", {"stage": "a", "label": order, "status": "failed"}), ("text", {"delta": order})]
    named = ({"run": "::x ##[y]", "id": n, "event": e, "data": data} for n, (e, data) in enumerate(events))
    log = job_log(lines(*named, {"run": "::x ##[y]", "id": 9, "event": "result", "data": order}), kind)
    assert (commands(log), "stop-commands" in "".join(log)) == ([], True)
