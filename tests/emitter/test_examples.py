"""The examples in docs/examples, and the live view of a script."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from docs.examples.fastapi_agent import app
from progress_adapters import run_live
from progress_adapters.testing import assert_run, replay
from tests.emitter.serving import served
from tests.support import ROOT, command

EXAMPLES = ROOT / "docs" / "examples"
WAITS_FOREVER = """
import asyncio
from progress_adapters import run_live

async def work(emit):
    with emit.stage("Pondering"):
        await asyncio.Event().wait()

try:
    run_live(work)
except KeyboardInterrupt:
    print("The script was interrupted")
"""


def python(*arguments, stdin=b""):
    return subprocess.run([sys.executable, *arguments], input=stdin, capture_output=True, cwd=ROOT)


def on_a_terminal(*arguments, interrupt_at=None):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = b""
    with subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | {"TERM": "xterm"}, **streams
    ) as script:
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal, suppress(OSError):  # Linux's end of file
            while more := terminal.read(65536):
                shown += more
                if interrupt_at and interrupt_at in shown:
                    terminal.write(b"\x03")
                    interrupt_at = None
    assert script.returncode == 0, shown
    return shown


def test_the_fastapi_agent():
    with served(app) as url:
        watched = command("watch", f"{url}/search", "-d", '{"product": "lamp"}', "--format", "events")
        assert command("check", f"{url}/search", "-d", '{"product": "piano"}').returncode == 0
    keys = ["shops", "shops/North", "shops/South", "shops/West", "compare"]
    assert_run(
        replay(watched.stdout), stages=dict.fromkeys(keys, "done"), result={"shop": "South", "price": 19}
    )


def test_the_script_off_a_terminal():
    assert python(EXAMPLES / "live_script.py").stdout.decode().splitlines()[-2:] == [
        "Succeeded: result validated as JSON",
        "The script goes on with 150.",
    ]


def test_the_script_on_a_terminal():
    shown = on_a_terminal(EXAMPLES / "live_script.py")
    assert b"\x1b[?25l" in shown  # the cursor is hidden for the live view
    assert b"Counting words" in shown
    assert shown.endswith(b"The script goes on with 150.\r\n")


def test_ctrl_c_in_the_live_view_reaches_the_script():
    assert b"The script was interrupted" in on_a_terminal("-c", WAITS_FOREVER, interrupt_at=b"Pondering")


def test_the_live_view_raises_what_the_work_raised(capsys):
    def work(emit):
        with emit.stage("divide"):
            return 1 / 0

    with pytest.raises(ZeroDivisionError):
        run_live(work)
    assert "divide: failed" in capsys.readouterr().out


def test_the_rich_frontend():
    events = command("demo", "parallel", "--format", "events").stdout
    whole, cut = (python(EXAMPLES / "rich_frontend.py", stdin=sent) for sent in (events, events[:-9]))
    assert (whole.returncode, whole.stdout.splitlines()[-1]) == (0, b"Run: succeeded")
    assert (cut.returncode, cut.stdout.endswith(b"incomplete")) == (1, True)


def test_the_example_tests():
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLES / "test_agent.py")
    assert done.returncode == 0, done.stdout.decode()
