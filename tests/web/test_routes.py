from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from progress_adapters import watch
from progress_adapters.sources.files import File
from progress_core import EndOfInput
from tests.support import FIXTURES, sse, view_of, wait_until
from tests.web.serving import DONE, RESULT, RUNNING, Tap, frames, lines, serving, statuses, tap_with


def resume(client, cursor, route="events"):
    return client.get(f"/runs/1/{route}", headers={"last-event-id": str(cursor)})


def test_every_fixture_comes_through_the_bridge_with_its_verdict():
    paths = [path for path in sorted(FIXTURES.glob("*.sse")) if path.with_suffix(".view.json").exists()]
    assert len(paths) > 30
    with serving(*(File(str(path)) for path in paths)) as client:
        wait_until(lambda: not {"idle", "running"} & set(statuses(client).values()))
        for path, run_id in zip(paths, statuses(client), strict=True):
            direct = view_of(path.read_bytes())
            address = f"/runs/{quote(run_id, safe='')}"
            bridged = view_of(client.get(f"{address}/events").content)
            for field in ("status", "text", "result", "error", "warnings", "model", "session_id"):
                assert getattr(bridged, field) == getattr(direct, field), path.name
            assert bridged.stages == direct.stages, path.name
            assert client.get(f"{address}/view").json()["status"] == direct.status


def test_views_and_events_arrive_while_the_run_goes_on():
    tap = Tap()
    with (
        serving(tap) as client,
        client.stream("GET", "/runs/1/views") as view_stream,
        client.stream("GET", "/runs/1/events") as event_stream,
    ):
        views, events = frames(view_stream), frames(event_stream)
        assert next(views)["data"]["status"] == "idle"
        tap.send(sse(RUNNING, first_id=70))
        assert next(events) == {"id": "1", "event": "progress", "data": RUNNING[1]}
        assert next(views)["data"]["stages"][0]["status"] == "running"
        tap.send(sse(RUNNING, DONE, RESULT, first_id=70))
        assert [(frame["id"], frame["event"]) for frame in events] == [("2", "progress"), ("3", "result")]
        last = list(views)[-1]
        assert last["data"] == client.get("/runs/1/view").json()
        assert last["data"]["result"] == RESULT[1]
        assert resume(client, last["id"], "views").status_code == 204


def test_events_carry_their_times_on_request():
    text = '{"id": 1, "event": "text", "data": {"delta": "a"}, "at": 5}\n'
    result = '{"id": 2, "event": "result", "data": 1, "at": 7.5}\n'
    with serving(tap_with(text, result)) as client:
        plain, timed = (list(frames(client.get(f"/runs/1/events{query}"))) for query in ("", "?times=1"))
    assert [frame.pop("at") for frame in timed] == ["5.0", "7.5"]
    assert timed == plain


def test_events_resume_from_every_cursor_and_stop_after_the_last():
    tap = Tap()
    tap.send(sse(*[("text", {"delta": letter * 30_000}) for letter in "abcdefg"], RESULT))
    with serving(tap) as client:
        whole = list(frames(client.get("/runs/1/events")))
        assert len(whole) == 8
        for cursor in range(8):
            assert list(frames(resume(client, cursor))) == whole[cursor:]
        assert [resume(client, cursor).status_code for cursor in (8, 9, "x", -1)] == [204, 204, 400, 400]


@pytest.mark.parametrize(("cursor", "expected"), [(2, ["3"]), (3, [])])
def test_a_cursor_may_lie_ahead_of_a_server_that_is_catching_up(cursor, expected):
    tap = Tap()
    with (
        serving(tap) as client,
        client.stream("GET", "/runs/1/events", headers={"last-event-id": str(cursor)}) as response,
    ):
        tap.send(sse(RUNNING), sse(DONE, first_id=2), sse(RESULT, first_id=3))
        assert [frame["id"] for frame in frames(response)] == expected


@pytest.mark.parametrize("stream", [b"", sse(RUNNING, DONE), sse(RUNNING, DONE, RESULT)[:-4]])
def test_an_incomplete_run_stays_incomplete_for_a_client_that_resumes(stream):
    tap = Tap()
    with serving(tap) as client, ThreadPoolExecutor() as pool:
        watched = pool.submit(lambda: list(watch(f"{client.base_url}/runs/1/events", client=client))[-1])
        tap.send(stream, EndOfInput())
        assert watched.result().status == "incomplete"
        assert "resume" not in watched.result().error.message  # it was told to stop, and did not give up


def test_a_run_is_at_its_id_whatever_that_holds():
    ids = ["1", "a/events", "空 格?#%2F", "two\nlines", "/"]
    tap = Tap()
    tap.send(lines(("first", RUNNING), *((run_id, ("result", run_id)) for run_id in ids)))
    with serving(tap) as client:
        wait_until(lambda: list(statuses(client)) == ["first", *ids])
        for run_id in ids:
            assert client.get(f"/runs/{quote(run_id, safe='')}/view").json()["result"] == run_id
        assert client.get("/runs/other/events").status_code == 404


def test_an_early_viewer_keeps_its_address_and_no_two_runs_share_one():
    tap, other = Tap(), Tap()
    with serving(tap, other) as client:
        assert statuses(client) == {"tap": "idle", "tap (2)": "idle"}
        tap.send(lines(("job", RUNNING), ("..", RUNNING)))
        wait_until(lambda: "job" in statuses(client))
        other.send(lines(("job", RESULT)))
        expected = {"job (tap)": "running", ".. (tap)": "running", "job (tap (2))": "succeeded"}
        wait_until(lambda: statuses(client) == expected)
        assert client.get("/runs/tap/view").json()["run_id"] == "job"
        assert client.get("/runs/job/view").status_code == 404  # which source spoke first is chance


def test_a_retry_reads_one_run_again_under_a_new_id(tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text(lines(("a", RESULT), ("b", RUNNING), ("c", RUNNING)))
    with serving(File(str(path))) as client:
        wait_until(lambda: statuses(client).get("b") == "incomplete")
        path.write_text(lines(("a", RESULT), ("b", RUNNING), ("b", RESULT)))
        assert client.post("/page/runs/b/retry").json() == {"id": "b (2)"}
        assert [client.post(f"/page/runs/{run_id}/retry").status_code for run_id in "ac"] == [409, 404]
        expected = {"a": "succeeded", "b": "incomplete", "c": "incomplete", "b (2)": "succeeded"}
        assert statuses(client) == expected


def test_a_source_that_is_not_safe_to_repeat_is_never_read_again():
    tap = Tap()
    tap.repeat = "ask"
    tap.send(sse(RUNNING), EndOfInput())
    with serving(tap) as client:
        wait_until(lambda: statuses(client) == {"1": "incomplete"})
        assert client.post("/page/runs/1/retry").status_code == 409
