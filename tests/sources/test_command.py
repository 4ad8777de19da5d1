import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import COMMAND, command, wait_until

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


def test_standard_input_goes_to_the_command_and_its_errors_stay_off_the_screen():
    view, done = run("import sys; sys.stderr.write('noise' * 100000); print(input())", stdin=RESULT.encode())
    assert (view["status"], done.returncode, done.stderr) == ("succeeded", 0, b"")


@pytest.mark.parametrize(
    ("death", "code", "words"),
    [
        ("sys.exit('no API key')", "local_error", "exited with code 1 before a result arrived"),
        ("print('no API key', file=sys.stderr); os.kill(os.getpid(), 9)", "local_error", "was killed"),
        ("print('no API key', file=sys.stderr)", "no_result", "exited with code 0"),
    ],
)
def test_a_command_that_dies_shows_its_last_lines(death, code, words):
    view, _ = run(f"import os, sys; print({TEXT!r}); {death}")
    assert (view["error"]["code"], view["text"]) == (code, "so far")
    assert words in view["error"]["message"]
    assert view["error"]["message"].endswith("no API key")


def test_a_command_may_tidy_up_after_its_ending(tmp_path):
    program = "import time; print('id: 1\\nevent: result\\ndata: 1\\n'); time.sleep(0.3); open('tidy', 'w')"
    assert run(program, cwd=tmp_path)[1].returncode == 0
    assert (tmp_path / "tidy").exists()


def test_a_command_that_lingers_is_stopped():
    view, done = run(STUBBORN + f"print({RESULT!r}); time.sleep(100)")
    assert (done.returncode, b"was stopped" in done.stderr) == (0, True)
    assert_all_gone(view)


@pytest.mark.parametrize(
    ("then", "options", "exit_code", "words"),
    [
        ("print('all done', file=sys.stderr)", [], 0, ""),
        ("""time.sleep(3.5); print('{"run":"b","event":"error"}')""", [], 1, ""),
        ("sys.exit('no database')", [], 3, "no database"),
        ("time.sleep(100)", ["--timeout", 3], 3, "within 3 s"),
        ("print('x' * 999)", ["--limit", "frame_bytes=99"], 3, "frame_bytes"),
    ],
)
def test_a_batch_is_followed_between_its_runs(then, options, exit_code, words):
    program = f"""import sys, time; print('{{"run":"a","id":1,"event":"result","data":1}}'); {then}"""
    done = command("run", *options, "--", sys.executable, "-uc", program)
    assert (done.returncode, bool(done.stderr)) == (exit_code, bool(words))
    assert words in done.stderr.decode()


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
