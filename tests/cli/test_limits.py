"""Input past each limit ends the real command clearly, within 1 GiB of memory."""

import json
import subprocess
import zlib
from contextlib import suppress
from itertools import chain, repeat

import pytest

from tests.sources.conftest import serve  # noqa: F401
from tests.support import COMMAND, sse

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource", reason="capping memory needs Unix")

START = sse(("text", {"delta": "kept"}))
MEGABYTE = b"x" * 2**20


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


def watch_capped(source, chunks, tmp_path):
    """Feeds the chunks until the command stops reading. Gives its exit code and its views."""
    out, errors = tmp_path / "out", tmp_path / "errors"
    with out.open("wb") as stdout, errors.open("wb") as stderr:
        arguments = [*COMMAND, "watch", source, "--format", "json"]
        pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr, "bufsize": 0}
        with subprocess.Popen(arguments, preexec_fn=cap_memory, **pipes) as child, suppress(BrokenPipeError):
            child.stdin.writelines(chunks)
    assert errors.read_text() == ""
    return child.returncode, [json.loads(line) for line in out.read_bytes().splitlines()]


def line(event, data, **fields):
    return json.dumps({"event": event, "data": data, **fields}).encode() + b"\n"


def stage(number, **fields):
    return sse(("progress", {"stage": str(number), "status": "running", **fields}), first_id=number)


# Each is far past its limit, but ends, so that a limit that is not kept fails the test and does not hang it.
FLOODS = {
    "line before any frame": ("frame_bytes", lambda: repeat(MEGABYTE, 2000)),
    "banner": ("frame_bytes", lambda: repeat(b"hello\n" * 10**5, 2000)),
    "line": ("frame_bytes", lambda: chain([START, b"data: "], repeat(MEGABYTE, 2000))),
    "frame": ("frame_bytes", lambda: chain([START], repeat(b"data: x\n" * 10**5, 2000))),
    "nesting of stages": ("depth", lambda: (stage(n, parent=str(n - 1)) for n in range(1, 10**4))),
    "stages": ("stages", lambda: map(stage, range(1, 10**6))),
    "runs": ("open_runs", lambda: (line("text", {"delta": "a"}, run=str(n)) for n in range(10**5))),
    "unknown lines": ("bad_frames", lambda: repeat(b"{}\n" * 10**4, 1000)),
    "bad frames": ("bad_frames", lambda: chain([START], repeat(b"event: text\ndata: {\n\n" * 10**4, 1000))),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_meets_its_limit(flood, tmp_path):
    limit, chunks = FLOODS[flood]
    code, views = watch_capped("-", chunks(), tmp_path)
    assert code == 1
    assert {view["error"]["code"] for view in views} == {"limit_exceeded"}
    assert f"--limit {limit}=" in views[0]["error"]["message"]


def test_a_gzip_bomb(serve, tmp_path):  # noqa: F811
    packer = zlib.compressobj(wbits=31)
    start = packer.compress(START + b"data: ") + packer.flush(zlib.Z_FULL_FLUSH)
    megabyte = packer.compress(MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)
    server = serve(lambda call: call.reply(start + megabyte * 4096, content_encoding="gzip"))
    code, [view] = watch_capped(server.url, [], tmp_path)
    assert (code, view["error"]["code"], view["text"]) == (1, "limit_exceeded", "kept")


@pytest.mark.parametrize("closed", [True, False])
def test_deep_json(tmp_path, closed):
    deep = b"[" * 10**6 + b"]" * 10**6 * closed
    code, [view] = watch_capped("-", [START, b"id: 2\nevent: result\ndata: ", deep, b"\n\n"], tmp_path)
    assert (code, view["error"]["code"], view["text"]) == (1, "invalid_result", "kept")
    assert "nests over 128" in view["error"]["message"]


def test_an_id_of_5000_digits(tmp_path):
    digits = b"9" * 5000
    frames = b'id: %b\nevent: text\ndata: {"delta":"a"}\n\n' % digits
    code, [view] = watch_capped("-", [frames * 2, sse(("result", 1))], tmp_path)
    assert (code, view["text"], view["counts"]["duplicate"]) == (0, "a", 1)
    lines = [line("text", {"delta": "a"}, id=1), b'{"id":%b,"event":"text","data":{"delta":"b"}}\n' % digits]
    code, [view] = watch_capped("-", lines, tmp_path)
    assert (code, view["text"]) == (3, "a")
    assert "number that is too long" in view["warnings"][0]["message"]
