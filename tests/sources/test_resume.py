import json
import stat
import subprocess
import sys

import httpx2
import pytest

from progress_adapters import awatch, watch
from tests.support import COMMAND, ROOT, command

RETRY = b"retry: 0\n\n"
FRAMES = [
    f"id: {number}\r\nevent: {name}\r\ndata: {data}\r\n\r\n".encode()
    for number, (name, data) in enumerate(
        [
            ("progress", '{"stage":"q","status":"running"}'),
            ("text", '{"delta":"哈"}'),
            ("text", '{"delta":"哈"}'),
            ("progress", '{"stage":"q","status":"done"}'),
            ("result", '["茶"]'),
        ],
        1,
    )
]
STREAM = b"".join(FRAMES)


def dropping_at(offset, *, honours_cursor=True):
    def handler(call):
        call.begin()
        if (cursor := call.headers["last-event-id"]) is None:
            call.send(RETRY + STREAM[:offset])
        else:
            call.send(b"".join(FRAMES[int(cursor) :]) if honours_cursor else STREAM)

    return handler


def final(url, **options):
    return list(watch(url, **options))[-1]


@pytest.mark.parametrize("honours_cursor", [True, False], ids=["cursor honoured", "replayed from the start"])
async def test_a_run_dropped_at_any_byte_resumes_to_the_same_end(serve, honours_cursor):
    server = serve(None)
    async with httpx2.AsyncClient() as client:
        for offset in range(len(FRAMES[0]), len(STREAM)):
            server.handler = dropping_at(offset, honours_cursor=honours_cursor)
            view = [view async for view in awatch(server.url, client=client, strict=True)][-1]
            assert (view.result, view.text, view.counts.applied) == (["茶"], "哈哈", 5), offset
            assert (view.stages[0].status, view.stages[0].attempt) == ("done", 1)
            assert not (honours_cursor and view.counts.duplicate)


def test_the_cursor_is_kept_across_drops_and_needs_no_data(serve):
    answers = iter([RETRY + FRAMES[0] + "id: 七\n\nid: torn\n".encode(), b"", b": hi\n\n", FRAMES[-1]])
    server = serve(lambda call: call.reply(next(answers)))
    assert final(server.url).status == "succeeded"
    assert [call.headers["last-event-id"].encode("latin1").decode() for call in server.calls[1:]] == [
        "七"
    ] * 3


def test_tries_that_bring_something_do_not_count(serve):
    server = serve(
        lambda call: call.reply(
            RETRY + (FRAMES[len(server.calls) // 4] if len(server.calls) % 4 == 1 else b"")
        )
    )
    assert final(server.url).status == "succeeded"
    assert len(server.calls) == 17


@pytest.mark.parametrize(
    ("later", "calls", "words"),
    [
        ({"data": FRAMES[0]}, 6, "5 tries"),
        ({"status": 503}, 6, "503"),
        ({"status": 404}, 2, "404"),
        ({"status": 429, "retry_after": "3600"}, 2, "Retry after 3600 s"),
        ({"status": 204}, 2, "ended before a result"),
    ],
)
def test_giving_up_is_incomplete(serve, later, calls, words):
    server = serve(
        lambda call: call.reply(**later) if len(server.calls) > 1 else call.reply(RETRY + FRAMES[0])
    )
    view = final(server.url)
    assert (view.error.code, view.stages[0].status, len(server.calls)) == ("no_result", "unfinished", calls)
    assert words in view.error.message


def test_a_stream_without_ids_is_not_resumed(serve):
    server = serve(lambda call: call.reply(b'event: text\ndata: {"delta":"a"}\n\n'))
    assert (final(server.url).status, len(server.calls)) == ("incomplete", 1)


def test_silence_counts_as_a_drop(serve):
    def handler(call):
        dropping_at(len(FRAMES[0]))(call)
        call.hold()

    assert final(serve(handler).url, idle_timeout=1).status == "succeeded"


def test_the_wait_is_the_servers_and_is_shown(serve):
    answers = iter([b"retry: 700\n\n" + FRAMES[0], b"", STREAM])
    printed = command("watch", serve(lambda call: call.reply(next(answers))).url).stdout.decode()
    assert "Reconnecting in 0.7 s (try 1 of 5)" in printed
    assert "Reconnecting in 1.4 s (try 2 of 5)" in printed


def test_a_recording_of_a_resumed_run_replays_to_the_same_view(serve, tmp_path):
    url, path = serve(dropping_at(len(STREAM) // 2, honours_cursor=False)).url, tmp_path / "run.sse"
    live = command("watch", url, "--format", "json", "--record", path)
    assert json.loads(live.stdout)["counts"]["duplicate"] == 2
    assert command("watch", path, "--format", "json").stdout == live.stdout
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


SERVER = f"""
from tests.sources.servers import Server
print(Server(lambda call: (call.begin(), call.send({RETRY + FRAMES[0]!r}), call.hold())).url, flush=True)
import time; time.sleep(60)
"""


def test_a_killed_server_gives_incomplete(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", SERVER], stdout=subprocess.PIPE, text=True, cwd=ROOT
    ) as server:
        arguments = ["watch", server.stdout.readline().strip(), "--record", tmp_path / "run.sse"]
        with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as watcher:
            first_line, recorded = watcher.stdout.readline(), (tmp_path / "run.sse").read_bytes()
            server.kill()
            rest = watcher.stdout.read()
    assert (first_line, recorded) == ("#1 q: running\n", RETRY + FRAMES[0])
    assert watcher.returncode == 3
    assert "refused" in rest
    assert "The outcome is unknown. Watch the URL again" in rest
