"""Kill a process at a random moment around its answer to a paused run, round after round."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from functools import cache
from typing import NamedTuple

from progress_adapters import Emitter, Runs
from tests.support import ROOT


class Outcome(NamedTuple):
    accepted: int  # answers that the store took
    started: int  # the runs that followed, once a process that lives had taken up the rest
    lost: int  # answers that `answer` confirmed, and that have no such run
    repeated: int  # answers for which on_answer was called twice
    cut_off: int  # runs whose process died between claiming them and calling on_answer


def kill_around_answers(url, folder, rounds):
    log = folder / "killing.log"
    program = [sys.executable, "-W", "ignore::DeprecationWarning", "-m", __name__, url, log, str(rounds)]
    subprocess.run(program, cwd=ROOT, check=True, timeout=240)
    survivor = _runs(url, log)
    survivor.shutdown(grace=None)
    runs = {run.run_id: run for run in survivor.list(labels={"test": "killing"}, limit=10 * rounds)}
    lines = Counter(tuple(line.split()) for line in log.read_text().splitlines())
    accepted = {run_id for run_id, run in runs.items() if run.next_run}
    started = {run_id for run_id in accepted if runs[runs[run_id].next_run].status != "idle"}
    assert len(runs) == rounds + len(accepted)
    return Outcome(
        accepted=len(accepted),
        started=len(started),
        lost=sum(what == "confirmed" and run_id not in started for what, run_id in lines),
        repeated=sum(count > 1 for count in lines.values()),
        cut_off=sum(("called", run_id) not in lines for run_id in started),
    )


@cache
def _opened(log):
    return os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def _note(log, *words):
    os.write(_opened(log), f"{' '.join(map(str, words))}\n".encode())


def _runs(url, log):
    _opened(log)  # now, so that a call of on_answer is noted by its first system call
    return Runs(url, on_answer=lambda emit, answer, run_id: _note(log, "called", run_id) or "done")


def _answer(url, log, run_id, kill_after):
    """Gives the seconds from the answer until its run has ended, if it lives that long."""
    with Emitter(url, run_id=run_id, labels={"test": "killing"}) as emit:
        emit.pause("Buy?", answer_type=bool, state=run_id)
    runs, began_at = _runs(url, log), time.monotonic()
    if kill_after is not None:
        threading.Timer(kill_after, os.kill, [os.getpid(), signal.SIGKILL]).start()
    runs.answer(run_id, None, True)
    _note(log, "confirmed", run_id)
    runs.shutdown(grace=None)
    return time.monotonic() - began_at


def _main(url, log, rounds):
    """Each round is a fork of this process, which has no connection. The first sets the pace."""
    import jsonschema  # noqa: F401

    chance, pace = random.Random(0), log + ".pace"
    Runs(url)
    for number in range(int(rounds)):
        share = chance.random()
        if not (child := os.fork()):
            if number:
                with open(pace) as file:
                    _answer(url, log, f"paused-{number}", share * float(file.read()))
            else:
                _note(pace, _answer(url, log, "paused-0", None))
            os._exit(0)
        os.waitpid(child, 0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
