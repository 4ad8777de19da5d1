import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from progress_adapters import Emitter, watch
from progress_adapters.stores.redis_streams.store import EVENTS, STATE
from tests.redis_streams.processes import RedisServer, Worker
from tests.redis_streams.test_writing import final, write
from tests.support import command, free_port, wait_until

pytestmark = pytest.mark.slow


def test_a_run_stored_in_format_1_opens_whole(server):
    key = "agent-progress:v1:events:a"
    server.client.xadd(key, {"n": 1, "event": '{"event":"text","data":{"delta":"茶"},"at":5.0}'})
    server.client.xadd(key, {"n": 2, "event": '{"event":"result","data":[1],"at":6.5}', "last": 1})
    view = final(server.url + "?run=a")
    assert (view.run_id, view.status, view.text, view.result) == ("a", "succeeded", "茶", [1])
    assert (view.started_at, view.ended_at) == (5, 6.5)


def test_a_viewer_may_come_before_the_worker(server):
    run_id = 'a "run"/茶 & more'
    with ThreadPoolExecutor() as pool:
        viewer = pool.submit(final, f"{server.url}?run={quote(run_id)}")
        wait_until(lambda: server.client.info("clients")["blocked_clients"])
        write(server.url, run_id)
    assert (viewer.result().run_id, viewer.result().status) == (run_id, "succeeded")


def test_a_prefix_follows_runs_as_they_appear(server):
    write(server.url, "job-old")
    write(server.url + "?keep=0.001", "job-expired")
    write(server.url, "other")
    views = watch(server.url + "?run=job-*")
    seen = [next(views)]
    write(server.url, "job-new", "x" * 10)
    while (seen[-1].run_id, seen[-1].status) != ("job-new", "succeeded"):
        seen.append(next(views))
    views.close()
    assert {view.run_id: view.status for view in seen} == {"job-old": "succeeded", "job-new": "succeeded"}


def test_one_run_of_a_prefix_outlives_the_loss_of_another(server):
    write(server.url, "job-1")
    server.client.xtrim(EVENTS + "job-1", 1, approximate=False)
    views = watch(server.url + "?run=job-*", run_id="job-2", timeout=1)
    assert list(views)[-1].error.code == "timeout"


def test_a_viewer_and_a_worker_ride_out_a_restart_that_outlasts_the_silence(server):
    with Emitter(server.url + "?silence=0.4", run_id="a") as emit, ThreadPoolExecutor() as pool:
        emit.text("before ")
        views = watch(server.url + "?run=a")
        next(views)
        rest = pool.submit(list, views)
        server.kill()
        emit.text("during")
        time.sleep(1)
        server.start()
        emit.result("ok")
    view = rest.result()[-1]
    assert (view.status, view.text, view.counts.duplicate) == ("succeeded", "before during", 0)


def test_a_redis_that_stays_away_leaves_the_run_incomplete(server):
    with Worker(server.url + "?run=a") as worker:
        worker.say("hi\n")
        wait_until(lambda: server.client.xlen(EVENTS + "a") == 2)
        views = watch(server.url + "?run=a&wait=0.5")
        next(views)
        server.kill()
        view = list(views)[-1]
    assert (view.status, view.text) == ("incomplete", "hi\n")
    assert "cannot be reached" in view.error.message


def test_a_dead_worker_is_told_from_a_slow_one(server):
    url = server.url + "?silence=1&run="
    with Worker(url + "dead") as dead, Worker(url + "slow") as slow, ThreadPoolExecutor() as pool:
        wait_until(lambda: server.client.exists(EVENTS + "dead", EVENTS + "slow") == 2)
        patient = pool.submit(lambda: list(watch(url + "slow", idle_timeout=3))[-1])
        dead.kill()
        view = final(url + "dead")
        time.sleep(2)
        assert slow.finish() == 0
    assert (view.status, view.error.code, view.stages[0].status) == ("incomplete", "timeout", "unfinished")
    assert "silent for over 1 s" in view.error.message
    assert patient.result().status == "succeeded"


@pytest.mark.parametrize("gone", [[0], [1], [2], [0, 1, 2]], ids=["first", "middle", "last", "all"])
def test_a_run_with_events_missing_never_succeeds(server, gone):
    with Emitter(server.url, run_id="a") as emit:
        emit.text("a")
        emit.text("b")
        emit.result("ok")
    ids = [entry_id for entry_id, _ in server.client.xrange(EVENTS + "a")]
    server.client.xdel(EVENTS + "a", *(ids[index] for index in gone))
    view = final(server.url + "?run=a")
    assert (view.status, view.error.code, view.text) == ("incomplete", "lost_data", "ab"[: gone[0]])


def test_a_run_that_expires_under_its_viewer_says_so(server):
    with Worker(server.url + "?run=a") as worker:
        views = watch(server.url + "?run=a")
        next(views)
        worker.kill()
    server.client.delete(EVENTS + "a", STATE + "a")
    view = list(views)[-1]
    assert (view.status, view.error.code) == ("incomplete", "lost_data")
    assert "expired" in view.error.message


def test_a_run_that_never_appears_says_so(server):
    done = command("watch", server.url + "?run=a&wait=0.5")
    assert done.returncode == 3
    assert b"Waiting for a run to appear" in done.stdout
    assert b"did not appear within 0.5 s" in done.stdout


def test_a_recording_replays_to_the_same_view(server, tmp_path):
    write(server.url, "a")
    live = command("watch", server.url + "?run=a", "-f", "json", "--record", tmp_path / "a.jsonl")
    assert json.loads(live.stdout)["status"] == "succeeded"
    assert command("watch", tmp_path / "a.jsonl", "-f", "json").stdout == live.stdout
    assert command("check", server.url + "?run=a").returncode == 0


@pytest.mark.parametrize("verb", ["watch", "serve"])
@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("redis://:wrong-hunter@{open}/0?run=a", "refused: invalid username-password"),
        ("redis://{open}/0?run=a&password=wrong-hunter", "refused: invalid username-password"),
        ("redis://{open}/0?run=a", "refused"),
        ("redis://me:hunter@{closed}/0?run=a", "cannot be reached"),
        ("redis://:hunter/x@{closed}/0?run=a", "Percent-encode"),
        ("redis://:x#hunter@{closed}/0?run=a", "Percent-encode"),
        ("redis://{closed}/0?run=a&hunter", "takes only"),
        ("redis://{closed}/0?run=a&wait=hunter", "wait must be a number"),
    ],
)
def test_a_bad_url_names_its_cause_but_no_password(tmp_path, verb, url, words):
    with RedisServer(tmp_path, password="right-hunter") as locked:
        done = command(verb, url.format(open=f"127.0.0.1:{locked.port}", closed=f"127.0.0.1:{free_port()}"))
    printed = (done.stdout + done.stderr).decode()
    assert done.returncode in (1, 2)
    assert words in printed
    assert "hunter" not in printed


def test_the_right_password_opens_the_run(tmp_path):
    with RedisServer(tmp_path, password="p/w") as locked:
        url = f"redis://:p%2Fw@127.0.0.1:{locked.port}/1"
        write(url, "a")
        assert final(url + "?run=a").status == "succeeded"


def test_watching_needs_a_run():
    with pytest.raises(ValueError, match=r"\?run=ID"):
        watch(f"redis://127.0.0.1:{free_port()}/0")


def test_a_timeout_is_the_usual_end_of_watching_a_prefix(server):
    write(server.url, "job-1")
    done = command("watch", server.url + "?run=job-*", "--timeout", 3)
    assert (done.returncode, done.stderr) == (0, b"")
