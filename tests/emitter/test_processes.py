"""Nothing is lost under a success when several processes take part."""

import pickle
import signal
import subprocess
import sys

import httpx2
import pytest

from progress_adapters import Emitter
from progress_adapters.testing import assert_run
from progress_core import Tracker
from tests.support import free_port, view_of, wait_until

pytestmark = pytest.mark.slow

FORKS = """
import os, sys
from progress_adapters import Emitter

with Emitter("-") as emit, emit.stage("all") as stage:
    if not (child := os.fork()):
        for call in (
            lambda: emit.text("lost"), lambda: emit.start("lost"), emit.stage("lost").__enter__, stage.update,
            stage.fail, lambda: emit.result("lost"), lambda: emit.follow([b""]), lambda: emit.ask("Lost?"),
        ):
            try:
                call()
            except RuntimeError as error:
                print(error, file=sys.stderr)
        sys.exit()  # through both blocks, which are the parent's to end
    assert os.waitpid(child, 0)[1] == 0
    emit.result(1)
"""

SHARE_A_PIPE = """
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from progress_adapters import Emitter

def say(letter):
    with open(1, "wb", closefd=False) as out, Emitter("-" if letter in "aceg" else out, part=letter) as part:
        for _ in range(10):
            part.text(letter * 200_000)

def in_threads(letters):
    with ThreadPoolExecutor() as pool:
        list(pool.map(say, letters))

with Emitter("-") as emit, ProcessPoolExecutor(4, get_context("fork")) as pool:
    list(pool.map(in_threads, ["ab", "cd", "ef", "gh"]))
    emit.result(1)
"""

SERVER = """
import asyncio, sys, uvicorn
from fastapi import FastAPI
from progress_adapters import ProgressResponse

async def work(emit, seconds):
    with emit.stage("query"):
        while not server.should_exit:
            await asyncio.sleep(0.02)
        await asyncio.sleep(seconds)
    return "whole"

app = FastAPI()
app.add_api_route("/", lambda seconds: ProgressResponse(work, float(seconds)))
server = uvicorn.Server(uvicorn.Config(app, port=int(sys.argv[1]), timeout_graceful_shutdown=4))
server.run()
"""


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, timeout=120)


def test_a_forked_child_is_told_to_open_a_part():
    done = python(FORKS)
    assert done.stderr.count(b"part=") == 8
    assert len(done.stdout.splitlines()) == 3
    assert_run(view_of(done.stdout, strict=True), stages={"all": "done"}, result=1)


def test_so_is_a_process_that_would_be_sent_an_emitter():
    with Emitter(Tracker()) as emit, emit.stage("all") as stage:
        for unsendable in (emit, stage):
            with pytest.raises(TypeError, match="part="):
                pickle.dumps(unsendable)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems cannot lock a pipe")
def test_parts_that_share_a_pipe_keep_their_lines_whole():
    view = view_of(python(SHARE_A_PIPE).stdout, strict=True)
    assert_run(view, result=1)
    assert [view.text.count(letter) for letter in "abcdefgh"] == [2_000_000] * 8


def test_a_live_run_finishes_within_the_servers_graceful_shutdown():
    def started(seconds):
        try:
            request = client.build_request("GET", f"http://127.0.0.1:{port}/?seconds={seconds}")
            return client.send(request, stream=True)
        except httpx2.ConnectError:
            return None

    port = free_port()
    with (
        subprocess.Popen([sys.executable, "-c", SERVER, str(port)], stderr=subprocess.DEVNULL) as server,
        httpx2.Client(trust_env=False, timeout=60) as client,
    ):
        try:
            short, endless = wait_until(lambda: started(1), 90), started(1000)
            server.send_signal(signal.SIGTERM)
            assert_run(view_of(short.read()), result="whole")
            with pytest.raises(httpx2.TransportError):
                endless.read()
            server.wait(60)
        finally:
            server.kill()
