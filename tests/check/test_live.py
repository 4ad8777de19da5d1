"""Faults that only a connection shows, behind a real nginx too."""

import asyncio
import json
import signal
import subprocess

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import Response, StreamingResponse

from progress_adapters import ProgressResponse
from tests.emitter.serving import served
from tests.nginx import nginx
from tests.support import COMMAND, command, sse, wait_until

STEPS, PAUSE = 8, 0.2
TEXT, RESULT = ("text", {"delta": "x"}), ("result", 1)

app = FastAPI()
held = []


@app.get("/emitter")
def with_the_emitter():
    async def work(emit):
        for _ in range(STEPS):
            emit.text("x")
            await asyncio.sleep(PAUSE)
        return 1

    return ProgressResponse(work)


@app.get("/by-hand")
def without_its_headers():
    async def frames():
        for number in range(STEPS):
            yield sse(TEXT, first_id=number)
            await asyncio.sleep(PAUSE)
        yield sse(RESULT, first_id=STEPS)

    return StreamingResponse(frames(), media_type="text/event-stream")


@app.get("/held")
def never_closed(ended: bool):
    async def frames():
        yield sse(RESULT, TEXT) if ended else sse(TEXT)
        while True:
            await asyncio.sleep(0.05)
            held.append(ended)
            yield b": ping\n\n"

    return StreamingResponse(frames(), media_type="text/event-stream")


@app.api_route("/echo", methods=["PUT"])
async def echo(request: Request):
    status = int(request.headers.get("x-status", 200))
    body = await request.body() if status == 200 else request.headers["authorization"]
    return Response(body, status, media_type=request.headers.get("x-type"))


@pytest.fixture(scope="module")
def direct():
    with served(app) as url:
        yield url


@pytest.fixture(scope="module")
def proxied(direct, tmp_path_factory):
    servers = f"server {{ listen 127.0.0.1:8080; location / {{ proxy_pass {direct}; }} }}"
    with nginx(tmp_path_factory.mktemp("nginx"), servers) as url:
        yield url


def codes(*arguments):
    done = command("check", *arguments, "--format", "json")
    found = [problem["code"] for problem in json.loads(done.stdout)["problems"]]
    assert done.returncode == bool(found)
    return found


def test_buffering_is_caught_behind_nginx_and_only_there(direct, proxied):
    assert codes(f"{proxied}/by-hand") == ["buffered"]
    assert codes(f"{direct}/by-hand") == []


def test_the_emitters_headers_get_through_nginx(proxied):
    assert codes(f"{proxied}/emitter") == []


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        (sse(RESULT), "Text/Event-Stream; charset=utf-8", []),
        (sse(RESULT), "application/json", ["content_type"]),
        (b'{"id": 1, "event": "result", "data": 1}', "application/x-ndjson", []),
        (b'{"id": 1, "event": "result", "data": 1}', "text/event-stream", ["content_type"]),
    ],
)
def test_the_content_type_must_match_the_framing(direct, body, content_type, expected):
    assert (
        codes(f"{direct}/echo", "-X", "PUT", "-H", f"X-Type: {content_type}", "-d", body.decode()) == expected
    )


def test_a_refusal_is_reported_without_the_credentials(direct):
    headers = ["-H", "X-Status: 401", "-H", "Authorization: Bearer hunter2"]
    done = command("check", f"{direct}/echo", "-X", "PUT", *headers)
    assert done.stdout.startswith(b"Stream: http_status: ")
    assert b"hunter2" not in done.stdout


def test_a_server_that_never_closes_is_read_a_little_past_the_ending(direct):
    assert codes(f"{direct}/held?ended=1") == ["after_ending"]


def test_a_run_that_never_ends(direct):
    url = f"{direct}/held?ended=0"
    with subprocess.Popen([*COMMAND, "check", url], stdout=subprocess.PIPE) as check:
        wait_until(lambda: False in held)
        check.send_signal(signal.SIGINT)
        assert check.stdout.read().endswith(b"before the interruption.\n")
    assert check.returncode == 130
    assert codes(url, "--timeout", "0.5") == ["timeout"]
