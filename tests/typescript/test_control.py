"""The client and a store's runs, against `agent-progress serve --allow-control`."""

import json
import subprocess

import pytest

from progress_adapters import Emitter, Runs
from tests.runs.works import asks, ended, question
from tests.support import FIXTURES, command, free_port, require
from tests.typescript.client import PACKAGE, as_json
from tests.web.serving import serve_command

pytestmark = pytest.mark.slow

FOLLOWER = """
const { watch } = await import(process.argv[1]);
const onOffline = (offline) => console.log(JSON.stringify(offline ? "offline" : "online"));
for await (const view of watch(process.argv[2], { onOffline })) {
  console.log(JSON.stringify([view.status, view.text]));
}
"""


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


def test_the_client_answers_one_run_and_stops_another(ask, store):
    runs = Runs(store)
    stage = question(runs, runs.start(asks, run_id="a/1"))
    runs.start(asks, run_id="b")
    token = {"headers": {"authorization": "Bearer open"}}
    with serve_command(store, "--allow-control", "--token", "open") as (_, url):
        answer = {"url": f"{url}/runs/a%2F1/events", "stage": stage, **token}
        misfit, taken, late = ask("answer", [answer | {"value": value} for value in ("yes", True, False)])
        stop = {"url": f"{url}/runs/b"}
        no_token, stopped, unknown = ask("stop", [stop, stop | token, {"url": f"{url}/runs/c", **token}])

    assert (taken, ended(runs, "a/1").result) == (None, {"lamp": True})
    assert (stopped, ended(runs, "b").status) == (None, "cancelled")
    assert "HTTP 422. The answer does not fit" in misfit
    assert ("HTTP 409" in late, "HTTP 401" in no_token, "HTTP 404" in unknown) == (True, True, True)


def test_a_paused_runs_question_is_read_and_its_answer_gives_the_next_run(ask, store):
    runs = Runs(store, on_answer=lambda emit, answer, state: [answer, state])
    ended(runs, runs.start(lambda emit: emit.pause("How many?", answer_type=int, state=1), run_id="a"))
    with serve_command(store, "--allow-control", "--token", "open") as (_, url):
        run = {"url": f"{url}/runs/a/events", "headers": {"authorization": "Bearer open"}}
        [views], [waiting] = ask("watch", [run]), ask("questions", [run])
        [next_id] = ask("answer", [run | {"stage": None, "value": 3}])
        [afterwards] = ask("questions", [run])
    assert (views[-1]["status"], views[-1]["error"]["message"]) == ("needs_input", "How many?")
    assert list(waiting["questions"].values()) == [{"message": "How many?", "schema": {"type": "integer"}}]
    assert (afterwards["next_run"], ended(runs, next_id).result) == (next_id, [3, 1])


def test_a_queued_run_is_followed_through_a_restart_of_its_server(node, store):
    port, module = free_port(), (PACKAGE / "src/index.ts").as_uri()
    Runs(store).queue("a")
    call = [
        require("node"),
        "--input-type=module",
        "-e",
        FOLLOWER,
        module,
        f"http://127.0.0.1:{port}/runs/a/events",
    ]
    with subprocess.Popen(call, stdout=subprocess.PIPE) as client:
        try:
            told = map(json.loads, client.stdout)
            assert (next(told), next(told)) == (["idle", ""], "offline")
            with serve_command(store, port=port):
                assert next(told) == "online"
            assert next(told) == "offline"
            with Emitter(store, run_id="a") as emit:
                emit.text("Done.")
                emit.result(1)
            with serve_command(store, port=port):
                assert list(told)[-1] == ["succeeded", "Done."]
        finally:
            client.kill()


def test_warnings_model_session_and_the_exact_error_reach_the_client(ask, store):
    names = "claude-code-session", "gemini-cli-denied", "codex-cut-while-retrying"
    for name in names:
        command("watch", FIXTURES / "dialects" / f"{name}.jsonl", "--keep", f"{store}?run={name}")
    with serve_command(store) as (_, url):
        watched = ask("watch", [{"url": f"{url}/runs/{name}/events"} for name in names])
    for name, views in zip(names, watched, strict=True):
        ours, kept = views[-1], as_json(Runs(store).view(name))
        facts = "status", "error", "warnings", "model", "session_id", "text", "result", "usage"
        assert [ours[fact] for fact in facts] == [kept[fact] for fact in facts]
    assert watched[0][-1]["session_id"]
    assert watched[1][-1]["warnings"]
