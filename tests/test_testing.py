import json

import httpx2
import pytest

from progress_adapters.testing import assert_run, assert_stored_view, cut, duplicated, rechunked, replay
from tests.support import FIXTURES, sse

STAGE = ("progress", {"stage": "query", "status": "done"})
GOOD = sse(STAGE, ("text", {"delta": "商品"}), ("result", {"found": 1}))
LINES = '{"id":1,"event":"text","data":{"delta":"商品"}}\n{"id":2,"event":"result","data":1}'.encode()
SHAPES = {
    "sse": GOOD,
    "crlf, with a long banner and a trailer": b"# " * 99
    + b"\n"
    + GOOD.replace(b"\n", b"\r\n")
    + b": bye\r\n",
    "lines, with no last line end": LINES,
    "lines, with crlf": LINES.replace(b"\n", b"\r\n") + b"\r\n",
}


def test_replay_takes_a_stream_in_any_form(tmp_path):
    (path := tmp_path / "run.sse").write_bytes(GOOD)
    events = [{"id": 1, "event": name, "data": data} for name, data in [("result", {"found": 1})]]
    responses = [httpx2.Response(200, content=GOOD), httpx2.Response(200, content=iter([GOOD]))]
    for stream in (GOOD, path, str(path), [GOOD[:9], GOOD[9:].decode()], events, *responses):
        assert replay(stream).result == {"found": 1}
    assert replay(GOOD, result_type=int).error.code == "invalid_result"


def test_replay_says_what_a_refusal_said():
    view = replay(httpx2.Response(422, json={"detail": "No product"}))
    assert (view.error.code, view.error.message) == ("http_status", 'HTTP 422: {"detail":"No product"}')


def test_replay_refuses_a_wrong_argument():
    with pytest.raises(FileNotFoundError):
        replay("missing.sse")
    with pytest.raises(ValueError, match="as bytes"):
        replay(GOOD.decode())


@pytest.mark.parametrize(
    "wrong",
    [
        {"status": "failed"},
        {"stages": {}},
        {"stages": {"query": "failed"}},
        {"text": ""},
        {"result": {"found": True}},
        {"result": {}},
        {"error": "no_result"},
        {"warnings": ["missing_id"]},
    ],
    ids=str,
)
def test_each_expectation_can_fail(wrong):
    right = {"stages": {"query": "done"}, "text": "商品", "result": {"found": 1.0}}
    assert_run(replay(GOOD), **right)
    with pytest.raises(AssertionError):
        assert_run(replay(GOOD), **right | wrong)


def test_a_warning_fails_unless_it_is_expected():
    view = replay(b"event: result\ndata: 1\n\n")
    assert_run(view, warnings=["missing_id"])
    with pytest.raises(AssertionError, match="Warning: missing_id: An event has no id"):
        assert_run(view)


def test_a_failure_shows_a_diff_and_the_cause():
    view = replay(sse(STAGE, ("error", {"message": "Closed", "code": "closed"})))
    assert_run(view, "failed", error="closed")
    assert_run(view, "failed", error="remote_error")
    with pytest.raises(AssertionError) as failure:
        assert_run(view)
    assert str(failure.value).splitlines()[4:] == [
        " {",
        '-  "status": "succeeded",',
        '+  "status": "failed",',
        '   "warnings": []',
        " }",
        "Error: Closed (closed)",
    ]


def test_a_view_is_stored_only_on_request(tmp_path, monkeypatch):
    path, view = tmp_path / "views" / "run.view.json", replay(FIXTURES / "normal.sse")
    monkeypatch.delenv("AGENT_PROGRESS_UPDATE", raising=False)
    with pytest.raises(AssertionError, match="AGENT_PROGRESS_UPDATE=1"):
        assert_stored_view(view, path)

    monkeypatch.setenv("AGENT_PROGRESS_UPDATE", "1")
    assert_stored_view(view, path)
    assert path.read_bytes() == (FIXTURES / "normal.view.json").read_bytes()
    with pytest.raises(AssertionError, match=r'\+  "status": "incomplete"'):
        assert_stored_view(replay(b""), path, update=False)

    path.write_text(json.dumps(json.loads(path.read_bytes())) + "\r\n", encoding="utf-8-sig")
    assert_stored_view(view, path, update=False)


@pytest.mark.parametrize("stream", SHAPES.values(), ids=SHAPES)
def test_variants_are_what_they_say(stream):
    whole = replay(stream)
    frames = whole.counts.applied
    assert [replay(variant.chunks).status for variant in cut(stream)] == ["incomplete"] * 2 * frames
    assert all(stream.startswith(b"".join(variant.chunks)) for variant in cut(stream))

    views = [replay(variant.chunks) for variant in duplicated(stream)]
    assert {(view.status, view.text) for view in views} == {("succeeded", whole.text)}
    assert [view.counts.duplicate for view in views] == [1] * (frames - 1) + [0, frames - 1, frames - 1]

    assert {b"".join(variant.chunks) for variant in rechunked(stream)} == {stream}
    assert len({variant.chunks for variant in rechunked(stream)}) == 7
    assert rechunked(stream) == rechunked(stream) != rechunked(stream, seed=1)


def test_no_variants_is_an_error_since_a_test_over_them_could_not_fail():
    with pytest.raises(ValueError, match="no frames"):
        cut(b"<html>")


def test_a_result_of_none_is_compared():
    assert_run(replay(b""), "incomplete", result=None)
    with pytest.raises(AssertionError, match='"result": null'):
        assert_run(replay(GOOD), result=None)


def test_one_run_cannot_stand_for_several():
    runs = [{"run": "a", "id": 1, "event": "result", "data": 1}, {"run": "b", "id": 1, "event": "error"}]
    with pytest.raises(ValueError, match="2 runs"):
        replay(runs)
    assert_run(replay(runs, run_id="b"), "failed")
