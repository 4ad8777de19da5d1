"""The TUI's speed targets.

Frames are timed in the app itself. The rest drives the real command in a pseudo-terminal.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil

from progress_adapters.sources.iterables import Items
from progress_adapters.tui.app import ProgressApp
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan
from tests.support import COMMAND, sse
from tests.tui.terminal import Terminal

ROUNDS = 5
FRAMES = 100
WORDS = "The quick brown fox jumps over the lazy dog, and then it does so again. "
MARKDOWN = "## Notes\n\nThe **quick** fox in `fox.py`:\n\n- jumps\n- and *again*\n\n```\njump()\n```\n\n"


def progress(key, status, **fields):
    return "progress", {"stage": str(key), "status": status, **fields}


class Watched(ProgressApp):
    """The real app, fed by hand. It encodes each frame for a terminal, as a headless app would not."""

    def _follow(self):
        pass

    def _display(self, screen, renderable):
        if renderable is not None:
            renderable.render_segments(self.console)
            self.shown.set()


async def frame_seconds(stages, text_bytes, status, words=WORDS, more="more text "):
    """CPU time to fold a stage's end, a new stage and some text, read the view, and draw the screen."""
    app = Watched(Plan([Items([])], Settings(timings=True)), stay=True)
    app.shown, ids = asyncio.Event(), count()

    async def frame(*events):
        for name, data in events:
            app.session.feeds[0].take({"id": next(ids), "event": name, "data": data})
        app.shown.clear()
        app.paint(app.session)
        await app.shown.wait()

    async with app.run_test(size=(120, 40)) as pilot:
        await frame(
            *(progress(key, status) for key in range(stages)),
            ("text", {"delta": words * (text_bytes // len(words))}),
        )
        await pilot.pause()
        began = time.process_time()
        for number in range(FRAMES):
            # The small run stays at its ten stages, by trying them again.
            ended, started = ((stages + number + step) % (10 if stages == 10 else 10**9) for step in (-1, 0))
            await frame(progress(ended, "done"), progress(started, "running"), ("text", {"delta": more}))
        return (time.process_time() - began) / FRAMES


def frame_rows():
    cases = {"small": (10, 100, "done"), "done": (10_000, 10**6, "done"), "failed": (10_000, 10**6, "failed")}
    cases["short markdown"] = 10, 100, "done", MARKDOWN, "- **more** text\n"
    cases["markdown"] = 10, 10**6, "done", MARKDOWN, "- **more** text\n"
    rounds = [
        {name: asyncio.run(frame_seconds(*case)) for name, case in cases.items()} for _ in range(ROUNDS)
    ]
    for name, base, work in [
        ("done", "small", "10,000 stages and 1 MB of text, against 10 stages"),
        ("failed", "small", "10,000 stages that cannot fold and 1 MB of text, against 10 stages"),
        ("markdown", "short markdown", "1 MB of Markdown, against 100 bytes"),
    ]:
        ratio = statistics.median(each[name] / each[base] for each in rounds)
        cost = statistics.median(each[name] for each in rounds)
        yield f"A frame with {work}", "at most 2×", f"{ratio:.2f}× ({cost * 1000:.1f} ms)", ratio <= 2


def long_run(events, words=WORDS):
    """Of every ten events, two start and end a stage and eight are text."""
    for number in range(events // 10):
        yield progress(number, "running", label=f"Step {number}")
        yield from (("text", {"delta": word + " "}) for word in words.split()[:8])
        yield progress(number, "done")


def cpu_seconds(*arguments):
    before = os.times()
    with Terminal(*COMMAND, *arguments, emulate=False) as terminal:
        assert terminal.exit_code() == 0
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def file_row(folder, language, words):
    long, short = folder / "long.sse", folder / "short.sse"
    long.write_bytes(sse(*long_run(100_000, words), ("result", "ok")))
    short.write_bytes(sse(*long_run(10), ("result", "ok")))

    def net(name):
        return cpu_seconds("watch", long, "-f", name) - cpu_seconds("watch", short, "-f", name)

    rounds = [(net("tui"), net("json")) for _ in range(ROUNDS)]
    ratio = statistics.median(tui / plain_json for tui, plain_json in rounds)
    measured = f"{ratio:.2f}× ({statistics.median(tui for tui, _ in rounds):.2f} s)"
    return (
        f"A 100,000-event file in {language}, against `--format json`, start-up aside",
        "at most 2×",
        measured,
        ratio <= 2,
    )


def flood_row(folder):
    flood = folder / "flood.jsonl"
    with flood.open("w") as file:
        for number, (name, data) in enumerate(long_run(900_000)):
            print(json.dumps({"id": number, "event": name, "data": data}), file=file)
    waits = []
    with Terminal(*COMMAND, "watch", flood, emulate=False) as terminal:
        terminal.wait_for_bytes(b"Running")
        for _ in range(9):
            terminal.output.clear()
            began = time.monotonic()
            terminal.press("c")
            terminal.wait_for_bytes(b"no result to copy")
            waits.append(time.monotonic() - began)
            terminal.press("f")  # another message, so that the next one is drawn anew
            terminal.wait_for_bytes(b"No stage has failed")
        terminal.press("q")
        assert terminal.exit_code() == 5, "the flood ended too soon"
    wait = statistics.median(waits)
    measured = f"{wait * 1000:.0f} ms (at worst {max(waits) * 1000:.0f} ms)"
    return "From a key to its answer on the screen, during a flood", "at most 250 ms", measured, wait <= 0.25


def idle_row():
    stream = sse(*long_run(50), progress("a", "running"), *(progress(n, "running", parent="a") for n in "bc"))
    with Terminal(*COMMAND, "watch", "-", piped=True, emulate=False) as terminal:
        terminal.pipe(stream)
        terminal.wait_for_bytes(b"Running")
        time.sleep(1)
        process = psutil.Process(terminal.process.pid)
        share = process.cpu_percent(interval=10)
    return "An idle run, with three stages spinning", "under 5% of a core", f"{share:.1f}%", share < 5


def rows():
    yield from frame_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield file_row(Path(folder), "English", WORDS)
        yield file_row(Path(folder), "Chinese", "茶叶礼盒 评价最好， 保温杯 最耐用。 " * 2)
        yield flood_row(Path(folder))
    yield idle_row()
