import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from progress_adapters.sources.command import Command
from progress_adapters.sources.processes import Child
from tests.cli.agents import claude, codex, lines, result, says
from tests.support import COMMAND, command, sse, view_of, wait_until

pytestmark = pytest.mark.slow

TEXT = '{"id":1,"event":"text","data":{"delta":"so far"}}'
RESULT = '{"id":2,"event":"result","data":1}'
# It ignores SIGTERM, has a child, and tells both process ids as its text.
STUBBORN = """
import json, os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
print(json.dumps({"id": 1, "event": "text", "data": {"delta": f"{os.getpid()} {child.pid}"}}), flush=True)
"""


def run(program, *options, **more):
    done = command("run", "--format", "json", *options, "--", sys.executable, "-uc", program, **more)
    return json.loads(done.stdout), done


def assert_all_gone(view):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(alive(int(pid)) for pid in view["text"].split()), 5)


def test_standard_input_goes_to_the_command_and_its_errors_to_ours():
    program = r"import sys; print(input()); sys.stderr.write('\x1b[31m3 passed\nin 1s')"
    view, done = run(program, stdin=RESULT.encode())
    assert (view["status"], done.returncode, done.stderr) == ("succeeded", 0, b"| 3 passed\n| in 1s\n")


@pytest.mark.parametrize(
    ("death", "code", "words"),
    [
        ("sys.exit('no API key')", "local_error", "exited with code 1 before a result arrived"),
        ("print('no API key', file=sys.stderr); os.kill(os.getpid(), 9)", "local_error", "was killed"),
        ("print('no API key', file=sys.stderr)", "no_result", "exited with code 0"),
    ],
)
def test_with_details_the_error_has_the_last_lines_of_a_command_that_dies(death, code, words):
    view, _ = run(f"import os, sys; print({TEXT!r}); {death}", "--tool-details")
    assert (view["error"]["code"], view["text"]) == (code, "so far")
    assert words in view["error"]["message"]
    assert view["error"]["message"].endswith("no API key")


def test_standard_error_is_for_whoever_ran_the_command_and_is_saved_nowhere(tmp_path):
    outputs = [f"--output={name}={name}.out" for name in ("plain", "json", "events", "markdown", "html")]
    kept = "--record=run.out", "--keep=sqlite:///runs.db"
    done = command("run", *outputs, *kept, "--", "sh", "-xc", "PROMPT=between-us false", cwd=tmp_path)
    assert (done.returncode, b"between-us" in done.stdout, b"between-us" in done.stderr) == (1, False, True)
    saved = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert [name for name in saved if b"between-us" in saved[name]] == []
    assert all(b"exited with code 1" in saved[name] for name in saved if name.endswith(".out"))


def test_a_command_may_tidy_up_after_its_ending(tmp_path):
    program = "import time; print('id: 1\\nevent: result\\ndata: 1\\n'); time.sleep(0.3); open('tidy', 'w')"
    assert run(program, cwd=tmp_path)[1].returncode == 0
    assert (tmp_path / "tidy").exists()


def test_no_wait_stops_a_command_that_lingers():
    view, done = run(STUBBORN + f"print({RESULT!r}); time.sleep(100)", "--no-wait")
    assert (view["status"], done.returncode) == ("succeeded", 0)
    assert_all_gone(view)


@pytest.mark.parametrize(
    ("then", "options", "exit_code", "words"),
    [
        ("print('all done')", [], 0, "[a] Succeeded"),
        ("""time.sleep(1); print('{"run":"b","event":"error"}')""", [], 1, "[b] Failed"),
        ("sys.exit(7)", [], 1, "(2)] Failed: "),
        ("time.sleep(100)", ["--timeout", 3], 3, "did not end within 3 s"),
        ("print('x' * 999)", ["--limit", "frame_bytes=99"], 1, "frame_bytes"),
    ],
)
def test_a_batch_is_followed_between_its_runs(then, options, exit_code, words):
    program = f"""import sys, time; print('{{"run":"a","id":1,"event":"result","data":1}}'); {then}"""
    done = command("run", *options, "--", sys.executable, "-uc", program)
    assert (done.returncode, words in done.stdout.decode()) == (exit_code, True)


def test_a_child_that_holds_the_pipe_is_not_waited_for():
    view, _ = run(STUBBORN + "sys.exit(7)")
    assert "code 7" in view["error"]["message"]
    assert_all_gone(view)


def test_a_timeout_stops_the_command():
    view, done = run(STUBBORN + "time.sleep(100)", "--timeout", 4)
    assert (view["error"]["code"], done.returncode) == ("timeout", 3)
    assert_all_gone(view)


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_quitting_ends_the_command_and_its_children(number, exit_code):
    arguments = ["run", "--format", "ndjson", "--", sys.executable, "-c", STUBBORN + "time.sleep(100)"]
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as watcher:
        watcher.stdout.readline()
        watcher.send_signal(number)
        view = json.loads(watcher.stdout.read())
    assert (view["status"], watcher.returncode) == ("cancelled", exit_code)
    assert_all_gone(view)


def shell(script, *options, **more):
    return command("run", *options, "--", "sh", "-c", script, **more)


def prints(stream):
    return f"printf %s {shlex.quote(stream.decode())}"


@pytest.mark.parametrize(
    ("stream", "options"),
    [(codex(), []), (codex(), ["--no-wait"]), (sse(("result", 1)), [])],
    ids=["lines", "no wait", "sse"],
)
def test_a_command_that_fails_after_a_success_is_one_more_run_also_in_its_recording(
    stream, options, tmp_path
):
    script = f"{prints(stream)} && echo 1 test failed && echo ::error::x >&2 && exit 4"
    done = shell(script, "-f", "json", "--record", tmp_path / "run", *options)
    assert done.stderr.decode().splitlines() == ["| ::error::x", "| 1 test failed"]
    for each in done, command("watch", tmp_path / "run", "-f", "json"):
        first, more = map(json.loads, each.stdout.splitlines())
        assert (each.returncode, first["status"], more["status"]) == (1, "succeeded", "failed")
        assert more["error"]["message"] == "sh exited with code 4 after its run had ended."


def test_the_summary_the_job_log_and_the_store_tell_of_that_failure(tmp_path):
    github = os.environ | {"GITHUB_ACTIONS": "true"}
    options = "-o", "markdown=a.md", "--keep", "sqlite:///runs.db?run=ci"
    done = shell(f"{prints(codex())}; exit 4", *options, cwd=tmp_path, env=github)
    assert b"::error title=sh (2)%3A Failed::sh exited with code 4 after its run had ended.\n" in done.stdout
    assert (tmp_path / "a.md").read_text("utf-8").startswith("## ✘ Failed · 2 runs: 1 failed, 1 succeeded")
    assert command("watch", "sqlite:///runs.db?run=ci-sh-2", cwd=tmp_path).returncode == 1


def test_a_result_without_a_line_end_is_not_said_to_be_missing():
    done = shell(f"{prints(codex().rstrip())}; exit 4")
    assert done.stdout.endswith(b"[sh (2)] Failed: sh exited with code 4.\n")


def test_the_exit_code_of_a_run_that_did_not_succeed_is_its_own():
    done = shell(f"{prints(claude(result(subtype='error_max_turns')))}; exit 1")
    assert (done.returncode, done.stderr) == (3, b"")


def test_a_command_is_waited_for_and_the_user_is_told(tmp_path):
    os.mkfifo(tmp_path / "go")
    script = f"{prints(codex())} && cat go && {prints(claude(result()))}"
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*COMMAND, "run", "-f", "json", "sh", "-c", script], cwd=tmp_path, **pipes
    ) as watcher:
        assert watcher.stderr.readline().startswith(b"Waiting for sh to end.")
        (tmp_path / "go").write_text("")
        assert [json.loads(line)["dialect"] for line in watcher.stdout] == ["codex", "claude-code"]
    assert watcher.returncode == 0


@pytest.mark.parametrize(("options", "status"), [(["--timeout", "3"], "incomplete"), ([], "cancelled")])
def test_a_stopped_agent_reports_its_cost_and_leaves_no_tool_behind(options, status, tmp_path):
    program = f"""
import json, subprocess, sys, time
tool = subprocess.Popen(["sleep", "100"], start_new_session=True, stdout=subprocess.DEVNULL)
try:
    print({claude(says("PID")).decode()!r}.replace("PID", str(tool.pid)))
    time.sleep(100)
except KeyboardInterrupt:
    print({lines(result()).decode()!r})
"""
    arguments = [
        "run",
        "-f",
        "ndjson",
        "--record",
        tmp_path / "run",
        *options,
        "--",
        sys.executable,
        "-uc",
        program,
    ]
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as watcher:
        if not options:
            watcher.stdout.readline()
            watcher.terminate()
        view = json.loads(watcher.stdout.readlines()[-1])
    assert (view["status"], view["usage"]["cost_usd"]) == (status, 0.25)
    assert_all_gone(view)
    assert view_of((tmp_path / "run").read_bytes()).status == status


@pytest.mark.parametrize("detached", [True, False])
def test_what_a_command_left_running_is_left_alone(detached):
    program = f"""
import subprocess
server = subprocess.Popen(["sleep", "100"], start_new_session={detached})
print('{{"id":1,"event":"result","data":%d}}' % server.pid)
"""
    view, done = run(program)
    server = psutil.Process(view["result"])
    assert server.status() != psutil.STATUS_ZOMBIE
    server.kill()
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_grandchild_that_floods_standard_error_is_not_kept():
    resource = pytest.importorskip("resource")
    flood = "subprocess.Popen(['yes'], stdout=2, start_new_session=True)"  # it ends when the pipe closes
    view, done = run(
        f"import subprocess, time; {flood}; time.sleep(0.5); print({RESULT!r})",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29)),
    )
    assert (view["status"], done.returncode) == ("succeeded", 0)


def test_jobs_run_at_once_in_any_dialects_with_totals(tmp_path):
    os.mkfifo(tmp_path / "meeting")  # neither can pass it alone
    jobs = f"lint=cat meeting; {prints(codex())}", f"fix=: > meeting; {prints(claude(result()))}; exit 2"
    done = command("run", *(f"--job={job}" for job in jobs), cwd=tmp_path)
    log = done.stdout.decode().splitlines()
    assert {"[lint] Succeeded", "[fix] Succeeded"} <= set(log)
    assert "(in all: tokens 1,500 in, 55 out · $0.2500 for the 1 of 3 runs with a known cost)" in log
    assert (done.returncode, log[-1]) == (
        1,
        "[fix (2)] Failed: fix exited with code 2 after its run had ended.",
    )


def test_quitting_ends_every_job():
    script = """printf '{"id":1,"event":"text","data":{"delta":"%s"}}\\n' $$; sleep 100"""
    arguments = [*COMMAND, "run", "-f", "ndjson", "--job", f"a={script}", "--job", f"b={script}"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as watcher:
        begun = [json.loads(watcher.stdout.readline()) for _ in "ab"]
        watcher.send_signal(signal.SIGINT)
        ended = [json.loads(line) for line in watcher.stdout]
    assert {view["run_id"]: view["status"] for view in ended} == {"a": "cancelled", "b": "cancelled"}
    for view in begun:
        assert_all_gone(view)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Give a command"),
        (["--job", "a=true", "--", "true"], "not both"),
        (["--job", "a=true", "--job", "a=false"], "two jobs are named a"),
        (["--job", "claude -p 'x=secret'"], "number 1 is not NAME=COMMAND"),
    ],
)
def test_a_wrong_job_is_named(arguments, words):
    done = command("run", *arguments)
    assert (done.returncode, words in done.stderr.decode(), b"secret" in done.stderr) == (2, True, False)


async def test_output_that_waited_for_a_slow_reader_is_not_lost(monkeypatch):
    monkeypatch.setattr("progress_adapters.sources.command.GRACE_SECONDS", -1)  # as if it had passed
    source = Command([sys.executable, "-c", "print('x' * 60_000, end='')"], job="batch")
    between_runs = SimpleNamespace(settled=True, applied=1)
    start = Child.start

    async def start_and_dawdle(*arguments):
        child = await start(*arguments)
        await asyncio.to_thread(wait_until, lambda: child.exit_code is not None)
        return child

    monkeypatch.setattr(Child, "start", start_and_dawdle)
    assert b"".join([chunk async for chunk in source.read(between_runs)]) == b"x" * 60_000


def test_an_agent_that_prints_no_events_is_told_which_option_it_lacks(tmp_path):
    (tmp_path / "codex").write_text("#!/bin/sh\necho The answer, in words.\n")
    (tmp_path / "codex").chmod(0o700)
    error = json.loads(command("run", "-f", "json", tmp_path / "codex", "exec", "hi").stdout)["error"]
    assert (error["code"], "only with `--json`" in error["message"]) == ("no_events", True)


def test_output_that_comes_before_the_start_is_over_is_read(tmp_path):
    async def read():
        source = Command(["cat", str(tmp_path / "big")], job="cat")
        return b"".join([chunk async for chunk in source.read(SimpleNamespace(settled=False, applied=0))])

    async def read_in_a_busy_loop():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        reading = asyncio.create_task(read())
        while not reading.done():
            time.sleep(0.01)
            await asyncio.sleep(0)
        return reading.result()

    errors = []
    (tmp_path / "big").write_bytes(b"x" * 300_000)
    assert (asyncio.run(read_in_a_busy_loop()), errors) == (b"x" * 300_000, [])


FLOOD = """
import os
open("pid", "w").write(str(os.getpid()))
for number in range(1, 10**9):
    print('{"id":%d,"event":"text","data":{"delta":"%s"}}' % (number, "x" * 9000))
"""


@pytest.fixture
def flooding(tmp_path):
    """Starts `run` on an agent that never stops, with nobody reading. Gives it and the agent."""

    def start(*options):
        call = [*COMMAND, "run", "-f", "events", *options, sys.executable, "-uc", FLOOD]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        watcher = stack.enter_context(subprocess.Popen(call, cwd=tmp_path, process_group=0, **pipes))
        stack.callback(watcher.kill)
        pid = wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        return watcher, psutil.Process(int(pid))

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("how", "exit_code"), [("timeout", 3), ("store", 5), ("SIGINT", 130), ("SIGQUIT", 131)]
)
def test_a_reader_that_stalls_holds_up_no_stop(flooding, how, exit_code, tmp_path):
    store = f"sqlite:///{tmp_path}/runs.db?run=a"
    watcher, agent = flooding(*{"timeout": ["--timeout", "2"], "store": ["--keep", store]}.get(how, []))
    if how == "store":
        wait_until(lambda: command("stop", store).returncode == 0)
    elif how != "timeout":
        watcher.send_signal(getattr(signal, how))
    wait_until(lambda: not agent.is_running())
    *texts, ending = map(json.loads, watcher.stdout)
    assert [text["id"] for text in texts] == list(range(1, ending["id"]))
    assert watcher.wait() == exit_code


def test_ctrl_z_suspends_the_command_too(flooding):
    watcher, agent = flooding()
    watcher.send_signal(signal.SIGTSTP)
    wait_until(lambda: agent.status() == psutil.Process(watcher.pid).status() == psutil.STATUS_STOPPED)
    watcher.send_signal(signal.SIGCONT)
    wait_until(lambda: agent.status() != psutil.STATUS_STOPPED)
