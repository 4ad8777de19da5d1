import io
import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_adapters.renderers.json_lines import Events, Json, Ndjson
from progress_adapters.renderers.plain import Plain
from progress_adapters.sources.iterables import Items
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan, Session
from progress_core import Limits
from tests.core.strategies import RUNS
from tests.support import FIXTURES, command, sse, view_of

RESULT = sse(("result", "ok"), first_id=10_000)


def printed(kind, items, **options):
    out, source = io.StringIO(), Items(items)
    source.may_wait = False
    Session(Plan([source], Settings(options=options)), kind(out)).run()
    return out.getvalue()


def stage(key, status, **fields):
    return "progress", {"stage": key, "status": status, **fields}


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on, and gives a ping to deliver."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def wait(seconds):
        now[0] += seconds
        return b": ping\n\n"

    return wait


OPTIONS = st.sampled_from(
    [{}, {"strict": True}, {"stages": ["b", "a"]}, {"result_type": int}, {"limits": Limits(events=5)}]
)


@given(RUNS, OPTIONS)
def test_watching_the_events_format_gives_the_same_run(envelopes, options):
    first = json.loads(printed(Json, envelopes, **options).splitlines()[0])
    again = json.loads(view_of(printed(Events, envelopes, **options)).model_dump_json())
    for field in "status", "stages", "text", "result", "error":
        assert again[field] == first[field]
    assert sorted(map(str, again["warnings"])) == sorted(map(str, first["warnings"]))
    assert again["counts"]["applied"] == sum(again["counts"].values())


def test_the_events_format_keeps_runs_apart():
    first = command("watch", "normal.sse", "minagent-cut.sse", "-f", "events", cwd=FIXTURES)
    views = map(json.loads, command("watch", "-", "-f", "json", stdin=first.stdout).stdout.splitlines())
    assert {view["run_id"]: view["status"] for view in views} == {
        "normal.sse": "succeeded",
        "minagent-cut.sse": "incomplete",
    }


def test_speed_replays_at_the_recorded_pace():
    lines = [{"id": n, "event": "text", "data": {"delta": "x"}, "at": 500 + 5 * n} for n in range(3)]
    stream = "".join(json.dumps(line) + "\n" for line in lines).encode()
    paced = command("watch", "-", "-f", "ndjson", "--speed", 10, stdin=stream).stdout.splitlines()
    assert [json.loads(line)["text"] for line in paced][:2] == ["x", "xx"]
    assert json.loads(paced[-1])["started_at"] == 500


def test_ndjson_is_limited_and_ends_with_the_json_line(wait):
    def one_second():
        for number in range(1000):
            yield sse(("text", {"delta": "x"}), first_id=number) + wait(0.001)
        yield wait(5)
        yield wait(5)
        yield RESULT

    lines = printed(Ndjson, one_second()).splitlines(keepends=True)
    assert 9 <= len(lines) <= 12
    assert len(set(lines)) == len(lines)
    assert lines[-1] == printed(Json, one_second())


@pytest.mark.parametrize("pause", [0.01, 0.1, 1])
def test_ndjson_is_linear_in_the_session(wait, pause):
    def session(steps):
        for number in range(steps):
            yield sse(stage(f"step {number}", "done"), first_id=number) + wait(pause)
        yield RESULT

    assert len(printed(Ndjson, session(2000))) < 13 * len(printed(Ndjson, session(200)))


def test_ndjson_never_holds_a_question_back(wait):
    def session():
        yield sse(("text", {"delta": "x" * 1_000_000})) + wait(1)
        yield sse(stage("ask", "running", question={"message": "Buy?"}), first_id=2) + wait(1)

    assert "Buy?" in printed(Ndjson, session())


@given(RUNS, OPTIONS)
def test_the_events_do_not_depend_on_how_the_input_was_cut(envelopes, options):
    lines = [json.dumps(envelope).encode() + b"\n" for envelope in envelopes]
    assert printed(Events, lines, **options) == printed(Events, [b"".join(lines)], **options)


def test_json_escapes_what_a_terminal_would_obey():
    line = printed(Json, [sse(("text", {"delta": "茶\x9b\u202e\u2028"}))])
    assert '"茶\\u009b\\u202e\\u2028"' in line


def test_plain_tells_parallel_stages_apart_and_repeats_failures():
    events = [
        stage("top", "running", label="Research"),
        *(stage(key, "running", label="search", parent="top") for key in "ab"),
        ("text", {"delta": "Succeeded: not\nreally"}),
        stage("a", "failed", detail="429"),
        ("error", {"message": "gave up", "code": "quota", "stage": "top"}),
    ]
    assert printed(Plain, [sse(*events)]).splitlines() == [
        "#1 Research: running",
        "#2 Research > search: running",
        "#3 Research > search: running",
        "| Succeeded: not",
        "| really",
        "#2 Research > search: failed - 429",
        "#1 Research: failed",
        "#3 Research > search: unfinished",
        "Failed stage: #1 Research",
        "Failed stage: #2 Research > search - 429",
        "Failed: gave up (quota)",
    ]


def test_plain_throttles_counters_but_keeps_the_last(wait):
    def counting():
        for done in range(101):
            yield sse(stage("a", "running", completed=done, total=100), first_id=done) + wait(0.05)
        yield wait(3)
        yield RESULT

    counters = [line for line in printed(Plain, counting()).splitlines() if "running" in line]
    assert (len(counters), counters[-1]) == (4, "#1 a: running, 100/100")


def test_plain_hints_at_a_wait_ever_more_rarely(wait):
    def waiting():
        yield sse(stage("a", "running"))
        yield from (wait(1) for _ in range(30))
        yield RESULT

    lines = printed(Plain, waiting()).splitlines()
    assert lines[1:4] == [f"Still waiting for {seconds} s" for seconds in (5, 10, 20)]
    assert lines[-1] == "Succeeded: result validated as JSON"


def test_plain_shows_a_stream_literally():
    hostile = "[/b]\x1b[2J\x1b]0;title\x07\u202e\r\x9b1m<b>"
    events = [
        stage("a", "failed", label=hostile, detail=hostile),
        ("text", {"delta": hostile}),
        (hostile[:8], {}),
    ]
    output = printed(Plain, [sse(*events, ("error", {"message": hostile + "\nSucceeded", "code": hostile}))])
    assert "| [/b]<b>\n" in output
    assert all(line.isprintable() and not line.startswith("Succeeded") for line in output.split("\n"))


def test_plain_survives_a_terminal_that_cannot_show_chinese():
    done = command("watch", FIXTURES / "normal.sse", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.stdout.rstrip().endswith(b"Succeeded: result validated as JSON")


def test_events_keep_a_run_that_had_none():
    told = command("watch", FIXTURES / "normal.sse", FIXTURES / "empty.sse", "--format", "events")
    assert command("watch", "-", stdin=told.stdout).returncode == told.returncode == 3
