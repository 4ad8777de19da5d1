"""Workers, relays and the store are killed at random moments, while stops and answers race with results."""

import itertools
import random
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import httpx2
import pytest

from progress_adapters.stores import control
from progress_adapters.stores.errors import NotOpenError, StoreError
from progress_adapters.stores.opening import open_store
from progress_core import Tracker
from tests.redis_streams.processes import Process, RedisServer, RelayServer
from tests.stores.runs import final, present_view, state_when

ROUNDS = 7
RUNS_IN_A_ROUND = 4
WHOLE_TEXT = "0 1 2 3 4 " * 3
PATIENCE_SECONDS = 90

# Does a run for each id on its input, and logs each answer that it acts on.
WORKER = """
import contextlib, sys, threading, time
from progress_adapters import Emitter
from progress_adapters.emitter.errors import StoppedError

url, log = sys.argv[1], open(sys.argv[2], "ab", buffering=0)

def speak(emit):
    with emit.stage("speak"):
        for word in range(5):
            emit.text(f"{word} ")
            time.sleep(0.03)

def work(run_id):
    with contextlib.suppress(StoppedError), Emitter(url, run_id=run_id) as emit:
        answers = []
        for _ in range(2):
            speak(emit)
            answers.append(emit.ask("Which number?", answer_type=int))
            log.write(f"{run_id} {answers[-1]}\\n".encode())
        speak(emit)
        emit.result(answers)

print("ready", flush=True)
for line in sys.stdin:
    threading.Thread(target=work, args=[line.strip()]).start()
"""


class Worker(Process):
    def __init__(self, url, log):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__(sys.executable, "-c", WORKER, url, log, text=True, bufsize=1, **pipes)
        self.was_killed = False
        assert self.process.stdout.readline() == "ready\n"


@dataclass
class Run:
    id: str
    worker: Worker
    is_stopped: bool
    accepted: list[tuple[str, int]] = field(default_factory=list)  # a question's stage, and its answer
    in_doubt: list[int] = field(default_factory=list)  # answers whose sender never learned their fate
    viewers: list[Future] = field(default_factory=list)
    meddlers: list[Future] = field(default_factory=list)


class Deployment(ExitStack):
    """A store, two workers and two relays. Whatever is killed is started again."""

    def __init__(self, kind, folder):
        super().__init__()
        self.log = folder / "answers.log"
        self._kind, self._folder = kind, folder

    def start(self):
        self.redis = None
        if self._kind == "redis":
            durable = ["--appendonly", "yes", "--appendfsync", "always"]
            self.redis = self.enter_context(RedisServer(self._folder, *durable))
        self.url = self.redis.url if self.redis else f"sqlite:///{self._folder}/runs.db"
        self.store = self.enter_context(open_store(self.url))
        self.workers = [self._new_worker() for _ in range(2)]
        self.relays = [self._new_relay() for _ in range(2)]

    def crash(self, victim, number):
        if victim == "store" and self.redis:
            self.redis.kill()
            time.sleep(0.3)
            self.redis.start()
            return
        # SQLite has no server, so its death is that of every process that holds the file but this one.
        workers = {"worker": [number], "store": [0, 1]}.get(victim, [])
        relays = {"relay": [number], "store": [0, 1]}.get(victim, [])
        for process in [self.workers[n] for n in workers] + [self.relays[n] for n in relays]:
            process.was_killed = True
            process.kill()
        for n in workers:
            self.workers[n] = self._new_worker()
        for n in relays:
            self.relays[n] = self._new_relay()

    def _new_worker(self):
        return self.enter_context(Worker(f"{self.url}?silence=4", self.log))

    def _new_relay(self):
        return self.enter_context(RelayServer(self.url))


def until_out_of_patience():
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.1)
    raise TimeoutError("the run never ended")


def view_through_relays(deployment, run, first):
    """As a browser behind a load balancer does: on any break, resume at the other relay."""
    tracker, turns = Tracker(), itertools.count(first)
    with httpx2.Client(trust_env=False, verify=False, timeout=PATIENCE_SECONDS) as http:
        for _ in until_out_of_patience():
            url = f"{deployment.relays[next(turns) % 2].url}/runs/{run.id}/events"
            headers = {"Last-Event-ID": last} if (last := tracker.reconnect()) else {}
            with suppress(httpx2.TransportError), http.stream("GET", url, headers=headers) as response:
                if response.is_success:
                    for chunk in response.iter_bytes():
                        tracker.feed(chunk)
                    tracker.close()
                    break
    return tracker.view


def view_directly(deployment, run):
    for _ in until_out_of_patience():
        view = final(f"{deployment.url}?run={run.id}")
        if not (view.error and view.error.code == "connection"):  # Redis was away before the watch began
            break
    return view


def keep_answering(store, run, numbers):
    for _ in until_out_of_patience():
        if all(viewer.done() for viewer in run.viewers):
            return
        number = next(numbers)
        try:
            stage, _ = control.open_question(store, run.id, None)
            control.answer(store, run.id, stage, number)
            run.accepted.append((stage, number))
        except NotOpenError:
            pass
        except StoreError:
            run.in_doubt.append(number)


def stop_after(seconds, store, run):
    time.sleep(seconds)
    with suppress(StoreError):
        control.stop(store, run.id)


def check(run, deployment):
    """Gives the verdict."""
    late = present_view(deployment.store, run.id)
    for view in [viewer.result() for viewer in run.viewers]:
        assert (view.status, view.text, view.result) == (late.status, late.text, late.result), run
        assert [(s.key, s.status) for s in view.stages] == [(s.key, s.status) for s in late.stages], run
    assert deployment.store.states([run.id])[run.id].listed.status == late.status
    assert WHOLE_TEXT.startswith(late.text)

    logged = map(str.split, deployment.log.read_text().splitlines())
    applied = [int(number) for run_id, number in logged if run_id == run.id]
    accepted = dict(run.accepted)
    assert len(accepted) == len(run.accepted), "a question took two answers"
    assert len(set(applied)) == len(applied), "an answer was applied twice"
    for place, number in enumerate(applied, 1):
        assert number == accepted.get(f"question-{place}") or number in run.in_doubt

    if late.status == "succeeded":
        assert (late.text, late.result) == (WHOLE_TEXT, applied)
    elif late.status == "cancelled":
        assert run.is_stopped
    else:
        assert (late.status, run.worker.was_killed) == ("incomplete", True)
    return late.status


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "seed"), [("sqlite", 1), ("redis", 2)])
def test_every_viewer_gets_the_same_verdict_and_no_answer_is_applied_twice(kind, seed, tmp_path):
    chance, numbers, runs = random.Random(seed), itertools.count(), []
    victims = list(itertools.islice(itertools.cycle(["worker", "store", "relay"]), ROUNDS - 1))
    chance.shuffle(victims)
    with ThreadPoolExecutor(6 * ROUNDS * RUNS_IN_A_ROUND) as pool, Deployment(kind, tmp_path) as deployment:
        deployment.start()
        store = deployment.store
        for victim in [*victims, None]:
            for _ in range(RUNS_IN_A_ROUND):
                run = Run(f"run-{len(runs)}", chance.choice(deployment.workers), chance.random() < 0.4)
                runs.append(run)
                print(run.id, file=run.worker.process.stdin)
                state_when(store, run.id)
                run.viewers += [pool.submit(view_through_relays, deployment, run, n) for n in range(2)]
                run.viewers.append(pool.submit(view_directly, deployment, run))
                run.meddlers += [pool.submit(keep_answering, store, run, numbers) for _ in range(2)]
                if run.is_stopped:  # a run takes about 0.7 s
                    run.meddlers.append(pool.submit(stop_after, chance.uniform(0, 0.9), store, run))
            time.sleep(chance.uniform(0, 0.9))
            if victim:
                deployment.crash(victim, chance.randrange(2))
        for run in runs:
            for meddler in run.meddlers:
                meddler.result()
        verdicts = {check(run, deployment) for run in runs}
    assert verdicts == {"succeeded", "cancelled", "incomplete"}
