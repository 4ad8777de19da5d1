"""`ProgressResponse(stream)`: another stream's run, sent on whole."""

import asyncio
import io
import json

import httpx2
import pytest
from pydantic import BaseModel

from progress_adapters import ProgressResponse, PublicError
from progress_adapters.testing import assert_run, replay
from tests.emitter.test_follow import chat, message
from tests.support import FIXTURES, sse, view_of

STARTED = ("progress", {"stage": "query", "status": "running"})


async def relayed(stream, **options):
    return b"".join([chunk async for chunk in ProgressResponse(stream, **options).body_iterator])


def essence(view):
    stages = [(s.key, s.label, s.status, s.parent, s.attempt, s.kind, s.subject) for s in view.stages]
    warnings = [(warning.code, warning.count) for warning in view.warnings]
    return (
        view.status,
        view.error and view.error.code,
        stages,
        view.text,
        view.result,
        view.usage,
        view.model,
        view.session_id,
        warnings,
    )


@pytest.mark.parametrize(
    "path", sorted([*FIXTURES.glob("*.sse"), *FIXTURES.glob("*.jsonl")]), ids=lambda path: path.name
)
async def test_a_relayed_fixture_gives_the_same_run(path):
    direct = view_of(path.read_bytes())
    assert essence(view_of(await relayed([path.read_bytes()]))) == essence(direct)


async def test_a_cut_at_any_frame_is_incomplete():
    frames = message("It rains.").split(b"\n\n")[:-1]
    for count in range(len(frames) - 1):
        view = view_of(await relayed([frame + b"\n\n" for frame in frames[:count]]))
        assert view.status == "incomplete"


@pytest.mark.parametrize(
    ("error", "told"), [(OSError("hunter2"), "The cause is in its log."), (PublicError("Closed"), "Closed")]
)
async def test_an_exceptions_text_stays_in_the_log(error, told, caplog):
    async def stream():
        yield sse(STARTED, ("text", {"delta": "Half"}))
        raise error

    sent = await relayed(stream())
    assert_run(view := view_of(sent), "failed", text="Half")
    assert view.error.message.endswith(told)
    assert b"hunter2" not in sent
    assert str(error) in caplog.text


async def test_a_providers_error_does_too_but_a_native_one_is_sent(caplog):
    sent = await relayed([chat("", error={"message": "Bad key hunter2", "code": "invalid_api_key"})])
    assert_run(replay(sent), "failed", error="invalid_api_key")
    assert b"hunter2" not in sent
    assert "hunter2" in caplog.text
    assert view_of(await relayed([sse(("error", {"message": "Closed"}))])).error.message == "Closed"


class Offer(BaseModel):
    price: int


async def test_the_result_is_held_to_its_type():
    sent = await relayed([chat(json.dumps({"price": 19}))], result_type=Offer)
    assert view_of(sent, result_type=Offer).result == Offer(price=19)
    assert_run(replay(await relayed([chat("Cheap")], result_type=Offer)), "failed", error="invalid_result")


async def test_a_client_that_leaves_closes_the_stream():
    closed, left = [], asyncio.Event()

    async def stream():
        try:
            yield sse(STARTED)
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    async def receive():
        await left.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        if message.get("body"):
            left.set()

    await ProgressResponse(stream())({"type": "http", "method": "GET", "headers": []}, receive, send)
    assert closed == [True]


@pytest.mark.parametrize("wrong", [[None], [{"price": 1}], ["run.jsonl"], [[b""], "an argument"], [3]])
def test_what_is_no_stream_is_refused(wrong):
    with pytest.raises(TypeError, match=r"the function itself|Cannot watch"):
        ProgressResponse(*wrong)


@pytest.mark.parametrize(("method", "headers"), [("HEAD", {}), ("GET", {"last-event-id": "3"})])
async def test_a_stream_that_will_not_be_read_is_ended(method, headers):
    async def events():
        yield sse(STARTED)
        yield sse(STARTED)

    generator, file, task = events(), io.BytesIO(sse(STARTED)), asyncio.create_task(asyncio.sleep(600))
    await anext(generator)
    for stream in generator, file, task:
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(ProgressResponse(stream))) as client:
            await client.request(method, "http://localhost/", headers=headers)
    assert (generator.ag_frame, file.closed, task.cancelling()) == (None, True, 1)
