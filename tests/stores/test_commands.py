"""`runs`, `stop` and `answer`, and the other commands and the relay on SQLite."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from click.testing import CliRunner

from progress_adapters import Emitter
from progress_adapters.cli import answer, runs, stop
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.stores.summary import Selection
from progress_adapters.watching.feed import Settings
from progress_adapters.web.store_runs import StoreRuns
from tests.redis_streams.processes import RelayServer
from tests.stores.runs import final, state_when, write
from tests.support import command


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


def call(name, *arguments):
    done = CliRunner().invoke(
        {"runs": runs, "stop": stop, "answer": answer}[name], arguments, catch_exceptions=False
    )
    return done.exit_code, done.output


def asking(url, answer_type):
    with Emitter(url, run_id="a") as emit:
        emit.result([emit.ask("Well?", answer_type=answer_type, timeout=30)])


def test_the_history_as_a_table_and_as_json(url):
    write(url, "plain \x1b[31m", timings=False)
    with Emitter(url, run_id="dear") as emit:
        emit.add_usage(input_tokens=1200, cost_usd=0.25)
        emit.error("No.")
    heading, dear, plain, *_ = command("runs", url).stdout.decode().splitlines()
    assert heading.split()[:4] == ["RUN", "STATUS", "STARTED", "TOOK"]
    assert dear.split()[:2] + dear.split()[-3:] == ["dear", "failed", "1,200", "-", "$0.2500"]
    assert "\x1b" not in plain
    assert plain.index("succeeded") == heading.index("STATUS")
    fields = {"run_id", "status", "started_at", "ended_at", "usage"}
    view = final(url + "?run=dear").model_dump(mode="json", include=fields)
    [listed] = json.loads(call("runs", url, "-f", "json", "--status", "failed")[1])
    assert listed.items() >= view.items()
    assert json.loads(call("runs", url, "-f", "json", "--limit", "1")[1]) == [listed]


def test_old_runs_are_removed(url):
    write(url, "a")
    assert call("runs", url, "--remove-older-than", "1h") == (0, "Removed 0 runs.\n")
    assert call("runs", url, "--remove-older-than", "0s") == (0, "Removed 1 run.\n")
    assert call("runs", url) == (0, "No runs.\n")


@pytest.mark.parametrize(
    ("answer_type", "typed", "meant"),
    [
        (bool, "yes", True),
        (bool, "false", False),
        (str, "42", "42"),
        (str, '"quoted"', "quoted"),
        (int, "-3", -3),
        (Literal["yes", "later"], "yes", "yes"),
        (dict[str, int], '{"n": 1}', {"n": 1}),
    ],
)
def test_an_answer_is_read_as_its_question_needs(url, store, answer_type, typed, meant):
    with ThreadPoolExecutor() as pool:
        pool.submit(asking, url, answer_type)
        state_when(store, "a", lambda state: state.questions)
        assert call("answer", url + "?run=a", typed)[0] == 0
    assert final(url + "?run=a").result == [meant]


def test_a_wrong_answer_and_then_a_stop(url, store):
    run = url + "?run=a"
    with ThreadPoolExecutor() as pool:
        worker = pool.submit(asking, url, bool)
        state_when(store, "a", lambda state: state.questions)
        code, said = call("answer", run, "maybe")
        assert (code, "one of the choices: Yes, No" in said) == (1, True)
        code, said = call("answer", run, "yes", "--stage", "other")
        assert (code, "question-1" in said) == (1, True)
        assert call("stop", run) == (0, 'Asked the run "a" to stop.\n')
    assert isinstance(worker.exception(), StoppedError)
    assert call("stop", run) == (0, 'The run "a" has ended already (cancelled).\n')
    assert call("answer", run, "yes")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["runs", "mysql://host/db"], 2, "starts with sqlite:///"),
        (["runs", "{url}-typo"], 2, "does not exist"),
        (["runs", "{url}", "--remove-older-than", "30"], 2, "such as 30d"),
        (["stop", "{url}"], 2, "add ?run=ID"),
        (["answer", "{url}?run=a*", "1"], 2, "add ?run=ID"),
        (["stop", "{url}?run=b"], 1, 'has no run "b"'),
        (["answer", "{url}?run=b", "1"], 1, 'has no run "b"'),
    ],
)
def test_a_wrong_call_names_its_cause(url, arguments, code, words):
    write(url, "a")
    actual, said = call(*(argument.format(url=url) for argument in arguments))
    assert (actual, words in said) == (code, True)


@pytest.mark.slow
def test_a_relay_may_start_before_the_file_exists(url):
    with RelayServer(url) as relay:
        write(url, "a")
        assert final(f"{relay.url}/runs/a/events").status == "succeeded"
    assert command("check", url + "?run=a").returncode == 0


async def test_a_relay_gives_verdicts_and_passes_on_control(url, store):
    relay = StoreRuns(url, Settings())
    async with relay.serving():
        worker = asyncio.create_task(asyncio.to_thread(asking, url, int))
        await asyncio.to_thread(state_when, store, "a", lambda state: state.questions)
        await relay.answer("a", "question-1", 5)
        await worker
        assert not await relay.stop("a")
        assert await relay.summaries(Selection(), 50) == store.summaries() != []
