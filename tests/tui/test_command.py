"""The real command, in a pseudo-terminal."""

import re
import signal
import sys
from textwrap import dedent
from xml.etree import ElementTree

import psutil
import pytest

from tests.sources.servers import Server
from tests.support import COMMAND, FIXTURES, ROOT, command, sse, wait_until
from tests.tui.screens import stage, text
from tests.tui.terminal import Terminal

pytestmark = pytest.mark.slow

BEGUN = sse(stage("fetch", "running", label="Fetching 商品"), text("So far so good."))
COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:3[0-8]|4[0-8]|9\d|10\d)[;\d]*m")


def test_the_demo_plays_and_leaves_its_summary_with_the_verdict_last():
    with Terminal(*COMMAND, "demo") as terminal:
        assert terminal.exit_code() == 0
        assert terminal.restored
        assert b"Running" in terminal.output
        order = [
            "made up",
            "✔ Querying products",
            "Three gifts",
            "Steel flask 保温杯",
            "$0.0018",
            "✔ Succeeded",
        ]
        places = [terminal.scrollback.index(words) for words in order]
        assert places == sorted(places)
        assert "validated by Products" in terminal.scrollback.splitlines()[-1]
        assert COLOUR.search(terminal.output)
        assert not re.search(rb"[\[;][34]8;[25];", terminal.output), "only the terminal's own palette"


def test_keys_and_resizing_work_while_events_come_from_a_pipe():
    with Terminal(*COMMAND, "watch", "-", piped=True) as terminal:
        terminal.pipe(BEGUN)
        terminal.wait_for("Fetching 商品")
        for keys in "j", "\x1b[<65;5;4M":  # a key, and the mouse wheel
            terminal.press(keys)
            terminal.wait_for("▌")
            terminal.press("\x1b[27u")
            wait_until(lambda: "▌" not in terminal.text)
        terminal.resize(40, 12)
        terminal.wait_for("↑↓ move  x cancel  ? help  q quit")
        terminal.pipe(sse(("result", {"total": 3}), first_id=3))
        terminal.wait_for("Succeeded")
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert "total  3" in terminal.scrollback


@pytest.mark.parametrize(
    ("how", "code"), [("q", 5), ("\x03", 130), (signal.SIGINT, 130), (signal.SIGTERM, 143)], ids=repr
)
def test_stopping_restores_the_terminal_and_prints_the_summary(how, code):
    with Terminal(*COMMAND, "watch", "-", piped=True) as terminal:
        terminal.pipe(BEGUN)
        terminal.wait_for("So far so good.")
        (terminal.press if isinstance(how, str) else terminal.process.send_signal)(how)
        assert terminal.exit_code() == code
        assert terminal.restored
        for words in "◌ Fetching 商品", "So far so good.", "■ Cancelled", "the server may still be working":
            assert words in terminal.scrollback


def test_closing_the_terminal_ends_the_app_and_its_command():
    agent = f"import sys, time; sys.stdout.buffer.write({BEGUN!r}); sys.stdout.flush(); time.sleep(100)"
    with Terminal(*COMMAND, "run", "--", sys.executable, "-c", agent) as terminal:
        terminal.wait_for("So far so good.")
        [child] = psutil.Process(terminal.process.pid).children()
        terminal.hang_up()
        assert terminal.process.wait(30) == 129
        wait_until(lambda: not child.is_running())


def test_a_dropped_connection_shows_as_reconnecting():
    def handler(call):
        call.begin()
        call.send(b"retry: 60000\n\n" + BEGUN)

    server = Server(handler)
    try:
        with Terminal(*COMMAND, "watch", server.url, NO_PROXY="127.0.0.1") as terminal:
            terminal.wait_for("Reconnecting in")
            terminal.press("q")
            assert terminal.exit_code() == 5
    finally:
        server.stop()


def test_several_runs_end_with_a_recap_and_what_went_wrong_first():
    files = [FIXTURES / "minagent-cut.sse", FIXTURES / "normal.sse"]
    with Terminal(*COMMAND, "watch", *files) as terminal:
        assert terminal.exit_code() == 3
        heading, bad, good = terminal.scrollback.splitlines()[-3:]
        assert (heading[:4], good[0], bad[0]) == ("Runs", "✔", "⚠")


def test_no_color_has_none():
    with Terminal(*COMMAND, "watch", FIXTURES / "normal.sse", "--stay", NO_COLOR="1") as terminal:
        terminal.wait_for("✔ Succeeded")
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert not COLOUR.search(terminal.output)


@pytest.mark.parametrize("setting", [{"TERM": "dumb"}, {"controlling": False}], ids=str)
def test_without_a_screen_or_a_keyboard_it_is_plain(setting):
    with Terminal(*COMMAND, "watch", "-", "--stay", piped=True, **setting) as terminal:
        terminal.pipe(BEGUN + sse(("result", 1), first_id=3))
        assert terminal.exit_code() == 0
        assert b"\x1b" not in terminal.output
        assert terminal.output.endswith(b"Succeeded: result validated as JSON\r\n")


def test_a_script_may_launch_it_from_a_thread_and_loses_nothing_that_it_prints():
    script = f"""
        import signal, threading
        from progress_adapters.watching.feed import Settings
        from progress_adapters.watching.session import Plan
        from progress_adapters.sources.iterables import Items
        from progress_adapters.tui.launch import launch

        def events():
            print("said by the script")
            yield {BEGUN!r}
            threading.Event().wait()

        plan = Plan([Items(events())], Settings(timings=True))
        thread = threading.Thread(target=lambda: print("code", launch(plan).exit_code))
        thread.start()
        thread.join()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    """
    with Terminal(sys.executable, "-c", dedent(script)) as terminal:
        terminal.wait_for("So far so good.")
        terminal.resize(40, 12)
        terminal.wait_for("↑↓ move  x cancel  ? help  q quit")
        terminal.press("\x03")
        assert terminal.exit_code() == 0
        assert terminal.restored
        assert terminal.scrollback.startswith("said by the script")
        assert terminal.scrollback.endswith("code 130\n")


def test_plain_repeats_at_the_end_which_of_several_runs_went_wrong():
    done = command("demo", "several")
    assert done.returncode == 1
    assert done.stdout.decode().splitlines()[-5:-1] == [
        "5 runs: 1 failed, 1 incomplete, 1 needs input, 2 succeeded",
        "[demo tool-failure] Failed: The product service is unavailable 商品服务不可用 (tool_failed)",
        "[demo truncated] Incomplete: Result not completely returned. "
        "The stream ended before a result arrived.",
        "[demo needs-input] Needs input: Pay $18.90 for the tea sampler?",
    ]


def test_the_picture_is_made_from_the_app_and_loads_nothing(tmp_path):
    with Terminal(sys.executable, ROOT / "docs/tui_picture.py", tmp_path / "tui.svg") as terminal:
        assert terminal.exit_code() == 0
    for path in tmp_path / "tui.svg", ROOT / "docs/tui.svg":
        assert "Editbilling/dates.py" in "".join(
            "".join(ElementTree.parse(path).getroot().itertext()).split()
        )
        assert re.findall(r"\w+://[^\"]*", path.read_text()) == ["http://www.w3.org/2000/svg"]
