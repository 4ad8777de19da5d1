"""`show` and `ashow`, with a terminal and without."""

import asyncio
import signal
import sys
from textwrap import dedent

import pytest
from pydantic import BaseModel

from progress_adapters import ashow, run_live, show, watch
from tests.support import FIXTURES, sse
from tests.tui.screens import stage
from tests.tui.terminal import Terminal

ENDLESS = """
import asyncio
from progress_adapters import ashow, show

async def endless():
    try:
        yield {"id": 1, "event": "progress", "data": {"stage": "Pondering", "status": "running"}}
        await asyncio.Event().wait()
    finally:
        print("closed")

async def awaiting():
    view = await ashow(endless())
    assert asyncio.get_running_loop().get_task_factory() is None
    return view

async def blocking():
    return show(endless())

try:
    print("returned", CALL.status)
except KeyboardInterrupt:
    print("interrupted")
"""


class Total(BaseModel):
    total: int


async def adding():
    yield sse(stage("Adding", "done"), ("result", {"total": 3}))


def test_without_a_terminal_it_is_plain_and_the_result_is_typed(capsys):
    assert show(adding(), result_type=Total).result == Total(total=3)
    assert capsys.readouterr().out.splitlines()[-1] == "Succeeded: result validated by Total"


async def test_both_work_inside_a_running_loop():
    assert show(adding()).result == (await ashow(adding())).result == {"total": 3}
    assert run_live(lambda emit: 4).result == 4


def test_the_options_of_watch_apply():
    async def silent():
        await asyncio.Event().wait()
        yield

    assert show(silent(), timeout=0.05).error.code == "timeout"
    assert show([sse(("surprise", {}), ("result", 1))], strict=True).status == "failed"
    with pytest.raises(TypeError, match="strickt"):
        show(FIXTURES / "normal.sse", strickt=True)


def test_of_several_runs_it_returns_one_that_went_wrong():
    endings = {"a": ("result", 1), "b": ("error", {"message": "no"}), "c": ("result", 1)}
    view = show({"id": 1, "run": run, "event": name, "data": data} for run, (name, data) in endings.items())
    assert (view.run_id, view.status) == ("b", "failed")


def test_a_source_that_broke_between_runs_is_no_success():
    cut = b'{"id": 1, "run": "a", "event": "result", "data": 1}\n{"id": 1, "run": "b", "eve'
    assert show(cut).error == list(watch(cut))[-1].error
    assert show(cut).status == "incomplete"


async def test_a_source_that_works_in_the_running_loop_is_sent_to_ashow():
    class Started:
        def __init__(self):
            self.task = asyncio.create_task(asyncio.sleep(0.01, sse(("result", 1))))

        async def __aiter__(self):
            yield await self.task

    source = Started()
    with pytest.raises(RuntimeError, match="await ashow"):
        show(source)
    assert (await ashow(source)).result == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "how", "last"),
    [
        ("show(endless())", "q", "returned cancelled"),
        ("show(endless())", signal.SIGINT, "interrupted"),
        ("asyncio.run(awaiting())", "q", "returned cancelled"),
        ("asyncio.run(blocking())", "\x03", "interrupted"),
    ],
    ids=repr,
)
def test_leaving_the_live_view_closes_the_source(call, how, last):
    with Terminal(sys.executable, "-c", dedent(ENDLESS).replace("CALL", call)) as terminal:
        terminal.wait_for("Pondering")
        (terminal.press if isinstance(how, str) else terminal.process.send_signal)(how)
        assert terminal.exit_code() == 0
        assert terminal.restored
        assert terminal.scrollback.startswith("closed")
        assert "■ Cancelled" in terminal.scrollback
        assert terminal.scrollback.endswith(f"{last}\n")


def test_stages_and_allowed_warnings_may_be_iterators():
    events = [{"event": "progress", "data": {"stage": "a", "status": "done"}}, {"event": "result", "data": 1}]
    view = show(events, stages=iter(["a"]), allow=iter(["missing_id"]), strict=True)
    assert (view.status, [stage.key for stage in view.stages]) == ("succeeded", ["a"])


def test_a_named_dialect_is_used():
    assert show(FIXTURES / "normal.sse", dialect="anthropic").dialect == "anthropic"
