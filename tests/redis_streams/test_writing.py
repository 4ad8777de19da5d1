import json
import select
import socket
import threading
import time
from contextlib import suppress

import pytest

from progress_adapters import DeliveryError, Emitter, watch
from progress_adapters.stores.redis_streams.store import EVENTS, STATE
from tests.redis_streams.processes import RedisServer
from tests.support import free_port, wait_until


def final(url):
    return list(watch(url))[-1]


def write(url, run_id, text="hi", **options):
    with Emitter(url, run_id=run_id, **options) as emit:
        emit.text(text)
        emit.result("ok")


def test_the_stored_format(server):
    write(server.url, "a", timings=False)
    client = server.client
    indexes = {f"agent-progress:{{index}}:{name}" for name in ("all", "ids", "counters", "status:succeeded")}
    assert {key.decode() for key in client.scan_iter()} == {EVENTS + "a", STATE + "a", *indexes}
    assert {client.ttl(key) for key in client.scan_iter()} == {-1}
    assert [fields for _, fields in client.xrange(EVENTS + "a")] == [
        {b"n": b"1", b"event": b'{"event":"text","data":{"delta":"hi"}}'},
        {b"n": b"2", b"event": b'{"event":"result","data":"ok"}', b"last": b"1"},
    ]
    state = client.hgetall(STATE + "a")
    assert int(state.pop(b"heard_at")) == pytest.approx(time.time() * 1000, abs=60_000)
    record = json.loads(state.pop(b"record"))
    assert state == {b"count": b"2", f"writer:{record.pop('owner')}".encode(): b"2"}
    summary = {"run_id": "a", "status": "succeeded", "dialect": "native"}
    assert record == {"summary": summary, "closed": "whole", "silence": 30}


def test_a_write_whose_reply_was_lost_is_not_applied_twice(server):
    lost = []

    def forward(listener):
        """Passes all on, but hangs up in place of the first reply to the text."""
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    def serve(worker):
        with suppress(OSError), worker, socket.create_connection(("127.0.0.1", server.port)) as redis:
            while True:
                for ready in select.select([worker, redis], [], [])[0]:
                    if not (piece := ready.recv(65536)):
                        return
                    (redis if ready is worker else worker).sendall(piece)
                    if b"only-once" in piece and not lost:
                        lost.append(redis.recv(65536))
                        return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = threading.Thread(target=forward, args=(listener,), daemon=True)
        proxy.start()
        write(f"redis://127.0.0.1:{listener.getsockname()[1]}", "a", "only-once")
        listener.shutdown(socket.SHUT_RDWR)
    view = final(server.url + "?run=a")
    assert lost == [b":1\r\n"]
    assert (view.status, view.text, view.counts.applied) == ("succeeded", "only-once", 2)


def test_a_redis_that_stays_away_is_an_error():
    port = free_port()
    with pytest.raises(DeliveryError, match=f"Redis at 127.0.0.1:{port}/0 cannot be reached") as raised:
        write(f"redis://:hunter2@127.0.0.1:{port}/0?wait=0.3", "a")
    assert "hunter2" not in str(raised.value)


def test_the_backlog_is_bounded_and_the_run_then_fails(server):
    def flood():
        with Emitter(server.url + "?backlog_bytes=1000", run_id="a") as emit:
            server.kill()
            try:
                for _ in range(100):
                    emit.text("x" * 100)
            finally:
                server.start()

    with pytest.raises(DeliveryError, match="backlog_bytes"):
        flood()
    view = final(server.url + "?run=a")
    assert (view.status, view.error.remote_code) == ("failed", "delivery_failed")
    assert 0 < len(view.text) <= 1000


def test_events_that_redis_forgot_are_reported_to_both_sides(tmp_path):
    def work(server):
        with Emitter(server.url, run_id="a") as emit:
            emit.text("first")
            wait_until(lambda: server.client.xlen(EVENTS + "a"))
            emit.text("second")  # its being stored shows that the first was confirmed
            wait_until(lambda: server.client.xlen(EVENTS + "a") == 2)
            server.kill()
            server.start()
            emit.result("ok")

    with RedisServer(tmp_path) as forgetful:
        with pytest.raises(DeliveryError, match="has lost events"):
            work(forgetful)
        view = final(forgetful.url + "?run=a")
    assert (view.status, view.error.code) == ("incomplete", "lost_data")


def test_ended_runs_expire_and_leave_the_index(server):
    write(server.url + "?keep=0.2", "old")
    write(server.url + "?keep=100", "kept")
    wait_until(lambda: not server.client.exists(EVENTS + "old", STATE + "old"))
    write(server.url + "?keep=100", "new")
    assert server.client.zrange("agent-progress:{index}:all", 0, -1) == [b"kept", b"new"]
    assert all(0 < server.client.ttl(kind + "kept") <= 100 for kind in (EVENTS, STATE))


@pytest.mark.parametrize(("query", "run_id"), [("", None), ("?run=a*", None), ("?run=a", "b")])
def test_an_emitter_names_one_run(query, run_id):
    with pytest.raises(ValueError, match="name one run"):
        Emitter(f"redis://127.0.0.1:{free_port()}/0{query}", run_id=run_id)
