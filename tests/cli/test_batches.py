"""`run --jobs`: the file, the queue, the caps, and what is said and kept of a batch."""

import json
import re
import subprocess

import pytest

from tests.cli.agents import claude, codex, result
from tests.coding_agents import lines as say
from tests.dialects.streams import as_lines
from tests.support import COMMAND, command, wait_until

pytestmark = pytest.mark.slow

STREAMS = {
    "ok": claude(result()),  # 1,050 tokens and $0.25
    "bad": claude(result("No credit", is_error=True)),
    "denied": claude(result(permission_denials=[{"tool_name": "Bash", "tool_use_id": "1"}])),
    "step": as_lines(say.oc_step(say.oc_call("read", {}), reason="tool-calls")),  # 15 tokens and $0.25
    "free": codex(),
    "unpriced": as_lines(say.pi(["Done."])),
}


@pytest.fixture
def folder(tmp_path):
    for name, stream in STREAMS.items():
        (tmp_path / name).write_bytes(stream)
    return tmp_path


def batch(folder, jobs, *options):
    (folder / "jobs.txt").write_text("".join(f"{name}={script}\n" for name, script in jobs.items()))
    return command("run", "--jobs", "jobs.txt", *options, cwd=folder)


def views(done):
    return {view["run_id"]: view for view in map(json.loads, done.stdout.splitlines())}


def statuses(done):
    return {name: view["status"] for name, view in views(done).items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_jobs_file_is_read_as_editors_save_it(folder, encoding):
    text = "# tonight\r\n\r\n  café = cat ok \r\nb=A=1 cat 'ok' # it’s fine\r\nc=if true; then cat ok; fi"
    (folder / "jobs.txt").write_bytes(text.encode(encoding))
    done = command("run", "--jobs", "jobs.txt", "-f", "json", cwd=folder)
    assert statuses(done) == dict.fromkeys(["café", "b", "c"], "succeeded")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"claude -p 'x=SECRET'", "line 2 is not NAME=COMMAND"),
        (b"cat SECRET --fast=true", "line 2 is not NAME=COMMAND"),
        (b"b=timeout 5m no-such-agent", "cannot start no-such-agent"),
        (b"a=true", "line 2: two jobs are named a"),
        (b"b=no-such-agent SECRET", "line 2 (b): cannot start no-such-agent"),
        (b"b=cd . && KEY=SECRET no-such-agent", "cannot start no-such-agent"),
        (b"b=./ok", "cannot start ./ok"),
        (b'b="cat SECRET"', "quotes round the whole command"),
        (b"API_KEY=SECRET cat ok", "starts with a variable"),
        (b"b=cat 'SECRET", "line 2 (b): the shell cannot parse it"),
        ("b=cat “SECRET”".encode(), "typographic quote"),
        (b"b=cat caf\xe9", "line 2 is not UTF-8"),
        (b"b=cat \\", "line 2 ends in a backslash"),
    ],
)
def test_a_bad_job_is_named_before_any_starts(folder, line, words):
    (folder / "jobs.txt").write_bytes(b"a=touch started\n" + line)
    done = command("run", "--jobs", "jobs.txt", cwd=folder)
    assert (done.returncode, (folder / "started").exists()) == (2, False)
    assert words in done.stderr.decode()
    assert b"SECRET" not in done.stderr


def test_two_hundred_jobs_four_at_a_time(folder):
    streams = {150: "bad", 20: "denied", 199: "denied"}
    jobs = {f"j{n}": f"echo + >> log; cat {streams.get(n, 'ok')}; echo - >> log" for n in range(200)}
    done = batch(folder, jobs, "--parallel", 4, "-o", "markdown=report.md", "-o", "html=report.html")
    running = most = 0
    for mark in (folder / "log").read_text().split():
        running += 1 if mark == "+" else -1
        most = max(most, running)
    assert (done.returncode, most <= 4) == (1, True)
    assert done.stdout.decode().splitlines()[-3:] == [
        "200 runs: 1 failed, 199 succeeded",
        "[j150] Failed: No credit",
        "[j20, j199] Warning: permission_denied: The agent was denied permission to use Bash.",
    ]
    rows = re.findall(r"^\| `(j\d+)` .*\|(.*)\|$", (folder / "report.md").read_text("utf-8"), re.MULTILINE)
    assert (len(rows), rows[0][0], rows[1]) == (200, "j150", ("j20", " `permission_denied` "))
    assert re.search(r'"runs": ?\[\{"id": ?"(\w+)"', (folder / "report.html").read_text("utf-8"))[1] == "j150"


@pytest.mark.parametrize("cap", [["--max-cost", 0.6], ["--max-tokens", 2000]], ids=["cost", "tokens"])
def test_a_cap_stops_what_runs_and_starts_no_more(folder, cap):
    jobs = {
        "slow": "cat step; touch began; exec sleep 100",
        "a": "until [ -e began ]; do sleep 0.05; done; cat ok",
        "b": "cat ok",
        "never": "touch started",
    }
    done = batch(folder, jobs, "--parallel", 2, "-f", "json", *cap)
    assert statuses(done) == {"slow": "cancelled", "a": "succeeded", "b": "succeeded", "never": "cancelled"}
    for name, verb in ("slow", "Stopped"), ("never", "Not started"):
        assert re.fullmatch(f"{verb}: .* passed {cap[0]} {cap[1]}.", views(done)[name]["error"]["message"])
    assert (done.returncode, (folder / "started").exists()) == (5, False)


def test_a_command_that_has_ended_its_run_may_finish_but_begin_no_other(folder):
    jobs = {"a": "cat ok; sleep 0.5; touch finished; cat step; exec sleep 100"}
    done = batch(folder, jobs, "--max-cost", 0.1, "-f", "json")
    assert statuses(done) == {"a": "succeeded", "a (2)": "cancelled"}
    assert (folder / "finished").exists()


def test_jobs_that_never_start_share_a_line_and_bury_no_failure(folder):
    jobs = {"first": "cat bad"} | {f"j{n}": "cat ok" for n in range(150)}
    log = batch(folder, jobs, "--parallel", 1, "--max-cost", 0.1).stdout.decode().splitlines()
    assert log[-2:] == [
        "[first] Failed: No credit",
        "[j0, j1, j2, j3, j4 and 145 more] Cancelled: Not started: the cost of $0.25 passed --max-cost 0.1.",
    ]
    assert len(log) < 10


@pytest.mark.parametrize(
    ("script", "who"),
    [("head -1 free", "codex"), ("cat unpriced", "a"), ("true || cursor-agent -p", "cursor")],
    ids=["by its first line", "by its usage", "by its command"],
)
def test_a_cap_that_cannot_hold_is_said_at_once(folder, script, who):
    arguments = [*COMMAND, "run", "--max-cost", "1", "--job", f"a={script}; exec sleep 100"]
    with subprocess.Popen(
        arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as watcher:
        said = watcher.stderr.readline().decode()
        watcher.terminate()
    assert said == f"--max-cost cannot hold {who}, which reports no cost.\n"


def test_agents_that_a_cap_cannot_hold_share_one_notice(folder):
    done = batch(folder, {"a": "true || copilot -p", "b": "true || codex exec"}, "--max-cost", 1)
    assert done.stderr.startswith(b"--max-cost cannot hold codex or copilot, which reports no cost.\n")


def test_a_job_is_kept_under_its_whole_name(folder):
    batch(folder, {"web/api": "cat ok ok", "py3.11": "cat ok"}, "--keep", "runs.db?run=n-*")
    listed = command("runs", "runs.db", cwd=folder).stdout.decode()
    assert sorted(re.findall(r"^n-\S+", listed, re.MULTILINE)) == ["n-py3.11", "n-web-api", "n-web-api-2"]


def test_each_job_has_the_whole_timeout(folder):
    done = batch(
        folder, {"a": "exec sleep 100", "b": "cat ok"}, "--parallel", 1, "--timeout", "0.05m", "-f", "json"
    )
    assert statuses(done) == {"a": "incomplete", "b": "succeeded"}
    assert "within 3 s" in views(done)["a"]["error"]["message"]


def test_each_job_is_recorded_in_a_file_of_its_own(folder):
    jobs = {"a/b": "cat ok", "A-b": "cat bad", "c": "cat ok; exit 3"}
    done = batch(folder, jobs, "--record", "night", "-f", "json")
    assert sorted(path.name for path in (folder / "night").iterdir()) == [
        "A-b-2.jsonl",
        "a-b.jsonl",
        "c.jsonl",
    ]
    replayed = command("watch", "night", "-f", "json", cwd=folder)
    assert sorted(statuses(replayed).values()) == sorted(statuses(done).values())
    again = batch(folder, jobs, "--record", "night")
    assert (again.returncode, b"exists already" in again.stderr) == (2, True)


def test_a_kept_batch_is_listed_reported_and_stopped_by_its_prefix(folder):
    store = "runs.db?run=night-*"
    (folder / "jobs.txt").write_text(
        "a=cat ok\nb=cat bad\nslow=cat step; exec sleep 100\nnever=touch started\n"
    )

    def listed():
        done = command("runs", store, "-f", "json", cwd=folder)
        return {run["run_id"]: run["status"] for run in json.loads(done.stdout or "[]")}

    arguments = [*COMMAND, "run", "--jobs", "jobs.txt", "--parallel", "1", "--keep", store]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL) as watcher:
        try:
            expected = {
                "night-a": "succeeded",
                "night-b": "failed",
                "night-slow": "running",
                "night-never": "idle",
            }
            wait_until(lambda: listed() == expected, 60)
            assert command("stop", store, cwd=folder).stdout == b"Asked 2 runs to stop.\n"
            report = command("watch", store, "-f", "markdown", cwd=folder)
            assert watcher.wait(60) == report.returncode == 1
        finally:
            watcher.terminate()
    assert not (folder / "started").exists()
    assert report.stdout.decode().startswith("## ✘ Failed · 4 runs: 1 failed, 2 cancelled, 1 succeeded")
    table = command("runs", "runs.db", cwd=folder).stdout.decode()
    assert re.search(r"night-a .* \$0.2500 +claude-code +opus +s1\n", table)
    assert "$0.7500" in table.splitlines()[-1]
    assert b"Total of 4 runs" in command("runs", store, "--limit", 1, cwd=folder).stdout
    nothing = command("watch", "runs.db?run=day-*", "-f", "markdown", cwd=folder)
    assert (nothing.returncode, b"no run that matches" in nothing.stdout) == (3, True)
