"""`--keep`: what a store gives back, under which id, and what a stop or a failing store does."""

import json
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from progress_adapters import Emitter
from progress_adapters.stores import control
from progress_adapters.stores.errors import NotOpenError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import stored_so_far
from progress_core import Tracker
from progress_core.events import NOTE_KEY
from tests.redis_streams.processes import RedisServer
from tests.stores.runs import present_view, state_when, statuses, write
from tests.support import COMMAND, FIXTURES, command, sse, wait_until
from tests.test_fixtures import STREAMS

pytestmark = pytest.mark.slow

SAME = ["status", "error", "warnings", "stages", "text", "result", "usage", "model", "session_id"]
NORMAL = FIXTURES / "normal.sse"

# Works until its file exists. On SIGINT, it reports what it has cost.
AGENT = """
import json, os, sys, time

def send(number, event, data):
    print(f"id: {number}\\nevent: {event}\\ndata: {json.dumps(data)}\\n", flush=True)

try:
    send(1, "progress", {"stage": "work", "status": "running", "question": {"message": "Well?"}})
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.02)
    send(2, "result", "whole")
except KeyboardInterrupt:
    send(2, "usage", {"cost_usd": 0.5})
"""


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
def store(url):
    with open_store(url) as opened:
        yield opened


def agent(go):
    return [sys.executable, "-c", AGENT, str(go)]


@contextmanager
def started(*arguments):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def has_spoken(store, run_id):
    return state_when(store, run_id, lambda state: state.count)


def told_ids(stderr):
    return re.findall(r" as (\S+): agent-progress watch ", stderr.decode())


def essence(view):
    return {name: view[name] for name in SAME}


def status_without_notes(store, run_id):
    """As a reader of the first release has it, to which a note is a ping."""
    tracker = Tracker()
    for piece in stored_so_far(store, run_id):
        for line in piece.splitlines() if isinstance(piece, bytes) else ():
            if line:
                tracker.push({name: value for name, value in json.loads(line).items() if name != NOTE_KEY})
    tracker.close()
    return tracker.view.status


@pytest.mark.parametrize(
    "options",
    [
        ["--tool-details"],
        ["--strict"],
        ["--result-schema", "schema.json"],
        ["--stages", "search,other"],
        ["--limit", "events=4"],
    ],
    ids=" ".join,
)
def test_every_fixture_reads_from_the_store_as_it_did(url, store, tmp_path, options):
    (tmp_path / "schema.json").write_text('{"type": "object"}')
    paths = []
    for number, stream in enumerate(STREAMS):
        paths.append(f"{number}{stream.suffix}")
        (tmp_path / paths[-1]).symlink_to(stream)
    done = command("watch", *paths, "--keep", url, "-f", "json", "--timings", *options, cwd=tmp_path)
    views = [json.loads(line) for line in done.stdout.splitlines()]
    kept = {run_id: present_view(store, run_id) for run_id in told_ids(done.stderr)}
    assert len(kept) == len(views) >= len(STREAMS)

    unmatched = [essence(view.model_dump(mode="json")) for view in kept.values()]
    for view in views:
        assert essence(view) in unmatched, view["run_id"]
        unmatched.remove(essence(view))
    verdicts = {run_id: view.status for run_id, view in kept.items()}
    assert dict(statuses(store, limit=len(kept))) == verdicts
    assert {run_id: status_without_notes(store, run_id) for run_id in kept} == verdicts


def test_a_timeout_is_kept_with_its_cause(url, store, tmp_path):
    done = command(
        "run", "--keep", url, "--timeout", 1, "-f", "json", "--timings", *agent(tmp_path / "never")
    )
    [run_id] = told_ids(done.stderr)
    kept = command("watch", f"{url}?run={run_id}", "-f", "json")
    assert done.returncode == kept.returncode == 3
    assert essence(json.loads(kept.stdout)) == essence(json.loads(done.stdout))
    assert json.loads(kept.stdout)["error"]["code"] == "timeout"
    assert status_without_notes(store, run_id) == "incomplete"


def test_a_result_is_kept_as_its_model_made_it(url, store, tmp_path):
    (tmp_path / "shop.py").write_text(
        "import pydantic\nclass Order(pydantic.BaseModel):\n    count: int\n    colour: str = 'red'\n"
    )
    arguments = ["--keep", f"{url}?run=a", "--result-model", "shop:Order"]
    command("watch", "-", *arguments, stdin=sse(("result", {"count": "2"})), cwd=tmp_path)
    assert present_view(store, "a").result == {"count": 2, "colour": "red"}


def test_an_id_that_is_taken_loses_neither_run(url, store):
    write(url, "whole", text="the first")
    ids = ["whole", "parts", "free", "star*", "x" * 300]
    lines = "".join(
        json.dumps({"id": 1, "run": each, "event": "result", "data": each}) + "\n" for each in ids
    )
    with Emitter(url, run_id="parts", part="early"):
        state_when(store, "parts")
        told = told_ids(command("watch", "-", "--keep", url, stdin=lines.encode()).stderr)
    kept_as = {present_view(store, run_id).result: run_id for run_id in told}
    assert kept_as.keys() == set(ids)
    assert [each for each in ids if kept_as[each] == each] == ["free"]
    assert present_view(store, "whole").text == "the first"
    assert not present_view(store, "parts").ended


@pytest.mark.parametrize(
    ("query", "pattern"),
    [("", r"docs-\w{8} lint-\w{8}"), ("?run=7", "7-docs 7-lint"), ("?run=ci.*", r"ci\.docs ci\.lint")],
)
def test_jobs_are_kept_under_their_names(url, store, query, pattern):
    jobs = [f"--job={name}=cat {shlex.quote(str(NORMAL))}" for name in ("lint", "docs")]
    told = sorted(told_ids(command("run", "--keep", url + query, *jobs).stderr))
    assert re.fullmatch(pattern, " ".join(told))
    assert sorted(statuses(store)) == [(run_id, "succeeded") for run_id in told]


def test_a_stop_interrupts_one_job_and_the_other_goes_on(url, store, tmp_path):
    jobs = [f"--job={name}=exec {shlex.join(agent(tmp_path / name))}" for name in "ab"]
    with started("run", "--keep", f"{url}?run=7", *jobs) as process:
        has_spoken(store, "7-a")
        with pytest.raises(NotOpenError):  # nobody would take the answer
            control.answer(store, "7-a", "work", "yes")
        assert control.stop(store, "7-a")
        state_when(store, "7-a", lambda state: state.is_closed)
        (tmp_path / "b").touch()
        _, errors = process.communicate(timeout=30)
    assert process.returncode == 5
    assert "The run 7-a was stopped through the store." in errors
    assert sorted(statuses(store)) == [("7-a", "cancelled"), ("7-b", "succeeded")]
    assert present_view(store, "7-a").usage.cost_usd == 0.5


def test_a_command_that_has_said_nothing_can_be_stopped(url, store):
    with started("run", "--keep", f"{url}?run=a", "sleep", 60) as process:
        state_when(store, "a")
        control.stop(store, "a")
        assert process.wait(30) == 5
    assert present_view(store, "a").status == "cancelled"


def test_ctrl_c_is_kept_as_cancelled(url, store, tmp_path):
    with started("run", "--keep", f"{url}?run=a", *agent(tmp_path / "never")) as process:
        has_spoken(store, "a")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert statuses(store) == [("a", "cancelled")]


def test_a_file_is_read_no_faster_than_it_is_stored(url, store, tmp_path):
    (tmp_path / "long.sse").write_bytes(sse(*[("text", {"delta": "x" * 500})] * 8000, ("result", "ok")))
    done = command(
        "watch", tmp_path / "long.sse", "--keep", f"{url}?run=a&backlog_bytes=200000", "-f", "json"
    )
    assert b"not kept" not in done.stderr
    assert len(present_view(store, "a").text) == 500 * 8000


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("localhost:6379", "starts with sqlite:///"),
        ("sqlite:///nowhere/runs.db", "its folder does not exist"),
        ("sqlite:///notes.txt", "is not a database"),
    ],
)
def test_a_store_that_cannot_be_opened_starts_nothing(tmp_path, bad, cause):
    (tmp_path / "notes.txt").write_text("Buy a lamp.\n" * 100)
    done = command("run", "--keep", bad, "touch", "started", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "started").exists()) == (2, False)
    assert cause in done.stderr.decode()


def test_a_store_is_not_kept_in_itself(url):
    done = command("watch", f"{url}?run=*", "--keep", url)
    assert done.returncode == 2
    assert b"kept again" in done.stderr


def test_a_store_that_fails_later_changes_no_verdict_but_the_exit_code(tmp_path):
    with RedisServer(tmp_path) as server, open_store(server.url) as store:
        keep = ["--keep", f"{server.url}?run=a&wait=1"]
        with started("run", *keep, "-f", "json", *agent(tmp_path / "go")) as process:
            has_spoken(store, "a")
            server.kill()
            (tmp_path / "go").touch()
            output, errors = process.communicate(timeout=30)
        assert (process.returncode, json.loads(output)["result"]) == (6, "whole")
        assert "--keep: the run is not kept whole: " in errors
        assert command("run", *keep, "true").returncode == 2


def test_a_store_that_comes_back_gets_the_whole_run(tmp_path):
    durable = ["--appendonly", "yes", "--appendfsync", "always"]
    with RedisServer(tmp_path, *durable) as server, open_store(server.url) as store:
        with started("run", "--keep", f"{server.url}?run=a", *agent(tmp_path / "go")) as process:
            has_spoken(store, "a")
            server.kill()
            (tmp_path / "go").touch()
            assert any(line.startswith("Waiting up to 60 s") for line in process.stderr)
            server.start()
            assert process.wait(30) == 0
        assert wait_until(lambda: present_view(store, "a").result) == "whole"
