import asyncio
import subprocess
import sys
from contextlib import aclosing

import pytest

from progress_adapters import awatch, watch
from progress_core import parse_event
from tests.support import FIXTURES, sse, view_of, wait_until

NORMAL = FIXTURES / "normal.sse"
TEXT = {"id": 1, "event": "text", "data": {"delta": "so far"}}
RESULT = {"id": 2, "event": "result", "data": [1]}


async def last_of_both(make_source, **options):
    """`watch` works inside a running loop too, as in a notebook."""
    view = list(watch(make_source(), **options))[-1]
    assert [view async for view in awatch(make_source(), **options)][-1] == view
    assert asyncio.all_tasks() == {asyncio.current_task()}
    return view


@pytest.mark.parametrize("options", [{}, {"timeout": 30}], ids=["untimed", "timed"])
@pytest.mark.parametrize(
    "make_source",
    [
        lambda: NORMAL,
        lambda: str(NORMAL),
        NORMAL.read_bytes,
        lambda: NORMAL.open("rb"),
        lambda: NORMAL.read_text("utf-8").splitlines(keepends=True),
        lambda: map(bytearray, NORMAL.read_bytes().splitlines(keepends=True)),
    ],
    ids=["path", "str", "bytes", "file", "lines", "bytearrays"],
)
async def test_every_kind_of_source_gives_the_same_view(make_source, options):
    assert await last_of_both(make_source, **options) == view_of(NORMAL.read_bytes())


async def test_events_decoded_or_parsed():
    view = await last_of_both(lambda: [TEXT, parse_event(RESULT)], result_type=tuple[int])
    assert (view.text, view.result) == ("so far", (1,))


def raising():
    yield TEXT
    raise TimeoutError("the SDK gave up")


async def raising_async():
    for item in raising():
        yield item


@pytest.mark.parametrize("make_source", [raising, raising_async])
async def test_an_exception_from_the_iterable_fails_the_run(make_source):
    view = await last_of_both(make_source)
    assert (view.status, view.error.code, view.text) == ("failed", "local_error", "so far")
    assert view.error.message == "TimeoutError: the SDK gave up"


async def test_the_last_view_has_ended_whatever_happened(tmp_path):
    assert (await last_of_both(list)).error.code == "no_events"
    assert "No such file" in (await last_of_both(lambda: tmp_path / "missing")).error.message


async def test_a_silent_iterable_times_out():
    async def silent():
        yield TEXT
        await asyncio.sleep(60)

    assert (await last_of_both(silent, idle_timeout=0.2)).error.code == "timeout"


async def test_leaving_the_loop_closes_the_source(serve):
    left = []
    server = serve(
        lambda call: (call.begin(), call.send(sse(("text", {"delta": "a"}))), left.append(call.hold()))
    )
    async with aclosing(awatch(server.url)) as views:
        await anext(views)
    assert wait_until(lambda: left) == [True]

    def source():
        try:
            yield from [TEXT, RESULT]
        finally:
            left.append("closed")

    kept = source()
    for _ in watch(kept):
        break
    assert left[-1] == "closed"


def test_a_program_may_exit_in_the_middle_of_a_watch(serve):
    url = serve(lambda call: (call.begin(), call.send(sse(("text", {"delta": "a"}))), call.hold())).url
    program = f"from progress_adapters import watch; views = watch({url!r}); print(next(views).text)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=25)
    assert (done.stdout.split(), done.stderr) == ([b"a"], b"")


def test_a_wrong_argument_raises_at_the_call():
    with pytest.raises(TypeError, match="Cannot watch"):
        watch(5)
    with pytest.raises(TypeError, match="result_typo"):
        watch([], result_typo=int)
    with pytest.raises(ValueError, match="ftp"):
        watch("ftp://127.0.0.1/run")


def test_lines_without_their_ends_are_named_as_the_cause():
    *_, view = watch(NORMAL.read_text("utf-8").splitlines())
    assert "lost its line ends" in view.error.message


def test_an_event_that_is_fed_is_sent_to_push():
    with pytest.raises(TypeError, match="push"):
        view_of(TEXT)


@pytest.mark.parametrize(
    "source", [RESULT, bytearray(sse(("result", [1]))), memoryview(sse(("result", [1])))]
)
def test_a_dict_or_a_buffer_is_one_item(source):
    assert list(watch(source))[-1].result == [1]
