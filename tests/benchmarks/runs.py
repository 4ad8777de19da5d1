"""What paused questions cost, and what becomes of answers when their process is killed."""

import os
import tempfile
import threading
from pathlib import Path

from progress_adapters import Emitter, Runs
from tests.runs.killing import kill_around_answers
from tests.support import wait_until

PAUSED, KILLS = 10_000, 100


def held():
    return threading.active_count(), len(os.listdir("/dev/fd"))


def pause(url, count):
    """Gives what the process holds once its link to the store has closed."""
    runs = Runs(url)
    for _ in range(count):
        with Emitter(url, run_id=os.urandom(8).hex()) as emit:
            emit.pause("Buy?", answer_type=bool)
    assert len(runs.list(waiting=True, limit=count)) == count
    wait_until(lambda: all(thread.name != "store link" for thread in threading.enumerate()))
    threading.Event().wait(1)  # the listener ends a moment later
    return held()


def rows():
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/paused.db"
        one, many = pause(url, 1), pause(url, PAUSED)
        threads, files = (after - before for before, after in zip(one, many, strict=True))
        measured = f"{threads} threads, {files} open files"
        yield f"{PAUSED:,} paused questions on SQLite, beyond one", "none", measured, max(threads, files) <= 0

        kills = kill_around_answers(f"sqlite:///{folder}/killed.db", Path(folder), KILLS)
        yield (
            f"{KILLS} rounds of killing the process around `answer`",
            "each accepted answer starts one run",
            f"{kills.accepted} accepted, {kills.started} runs, {kills.repeated} repeated; "
            f"{kills.cut_off} `incomplete` before `on_answer` was called",
            kills.started == kills.accepted and not (kills.lost or kills.repeated or kills.cut_off),
        )
