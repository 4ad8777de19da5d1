import signal
import socket
import subprocess

import pytest

from progress_adapters.web.server import demo_server, listen
from tests.cli.agents import codex
from tests.support import FIXTURES, command, sse, wait_until
from tests.web.serving import ERROR, RESULT, RUNNING, client_of, frames, lines, serve_command, statuses


def test_it_bridges_a_post_in_another_dialect():
    with (
        demo_server() as agent,
        serve_command(f"{agent}/stream?paced=0", "-d", '{"input": "one two"}') as (_, url),
    ):
        bridged = command("watch", f"{url}/runs/1/events", "-f", "json")
    assert bridged.returncode == 0
    assert b'"dialect":"native"' in bridged.stdout
    assert b'"result":"Your input has 2 words."' in bridged.stdout


def test_the_rules_and_the_token_come_from_the_options():
    arguments = [FIXTURES / "unknown-event.sse", "--strict", "--allow-origin", "HTTP://App.example:80/"]
    with (
        serve_command(*arguments, env={"AGENT_PROGRESS_TOKEN": "s3cret"}) as (_, url),
        client_of(url) as client,
    ):
        assert client.get("/runs").status_code == 401
        client.headers.update({"authorization": "Bearer s3cret", "origin": "http://app.example"})
        wait_until(lambda: statuses(client) == {"1": "failed"})


def test_ctrl_c_closes_the_streams_and_ends_no_run():
    with serve_command("-", stdin=subprocess.PIPE) as (process, url), client_of(url) as client:
        process.stdin.write(sse(RUNNING))
        process.stdin.flush()
        with client.stream("GET", "/runs/1/events") as response:
            events = frames(response)
            assert next(events)["event"] == "progress"
            process.send_signal(signal.SIGINT)
            assert list(events) == []
        assert process.wait(30) == 130


def test_a_request_that_is_cut_short_gives_no_traceback():
    with serve_command() as (process, url), client_of(url) as client:
        address = ("127.0.0.1", client.base_url.port)
        with socket.create_connection(address) as leaving, socket.create_connection(address) as stalling:
            for connection in (leaving, stalling):
                connection.sendall(b"POST /stream HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
            leaving.close()
            assert statuses(client) == {}
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host", "0.0.0.0"], "needs --token"),
        (["--token", ""], "--token takes"),
        (["--allow-origin", "localhost:5173"], "--allow-origin takes"),
        (["missing.sse"], "Cannot read missing.sse"),
    ],
)
def test_a_wrong_call_is_refused(arguments, words):
    done = command("serve", "--port", 0, *arguments)
    assert done.returncode == 2
    assert words in done.stderr.decode()


def test_a_port_in_use_is_named():
    with listen("127.0.0.1", 0) as taken:
        done = command("serve", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert done.stderr.decode().endswith("Address already in use.\n")


def test_a_folder_is_served_with_links_that_name_no_directory_and_do_not_depend_on_the_order(tmp_path):
    (tmp_path / "slow.jsonl").write_text(lines(*[("job", RUNNING)] * 3000, ("job", ERROR), ("own", RESULT)))
    (tmp_path / "quick.jsonl").write_text(lines(("job", RESULT)))
    (tmp_path / "two.jsonl").write_bytes(codex() + codex()[:-9])
    expected = {"job (slow.jsonl)": "failed", "job (quick.jsonl)": "succeeded", "own": "succeeded"}
    expected |= {"two.jsonl": "succeeded", "two.jsonl (2)": "incomplete"}
    with serve_command(tmp_path) as (_, url), client_of(url) as client:
        wait_until(lambda: statuses(client) == expected)
        assert client.get("/runs/own (slow.jsonl)/view").json()["run_id"] == "own"
        assert tmp_path.name not in client.get("/page/runs").text
