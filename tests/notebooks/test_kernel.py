"""Views, `show` and `run_live` in a real Jupyter kernel."""

from textwrap import dedent

import pytest

from tests.support import FIXTURES, require_module

require_module("ipykernel")
manager = require_module("jupyter_client.manager")

pytestmark = pytest.mark.slow

PRELUDE = f"""
import asyncio, threading, time
from progress_adapters import ashow, run_live, show, watch

NORMAL = {str(FIXTURES / "normal.sse")!r}
closed = []

def begun(label):
    return {{"id": 1, "event": "progress", "data": {{"stage": label, "status": "running"}}}}

async def endless():
    try:
        yield begun("Pondering")
        await asyncio.Event().wait()
    finally:
        closed.append(True)

async def endless_work(emit):
    try:
        with emit.stage("Pondering"):
            await asyncio.Event().wait()
    finally:
        closed.append(True)
"""


class Kernel:
    def __init__(self, process, client):
        self._process, self._client = process, client

    def run(self, code, interrupt_at=None):
        """A cell's outputs, as pairs of a message's type and its content."""
        outputs, interrupted = [], False

        def hear(message):
            nonlocal interrupted
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append((message["msg_type"], message["content"]))
                if interrupt_at and not interrupted and interrupt_at in str(message["content"]):
                    interrupted = True
                    self._process.interrupt_kernel()

        self._client.execute_interactive(dedent(code), output_hook=hear, timeout=60, stop_on_error=False)
        return outputs

    def value(self, expression):
        [(_, content)] = self.run(expression)
        return content["data"]["text/plain"]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        process, client = manager.start_new_kernel(startup_timeout=90)
    try:
        kernel = Kernel(process, client)
        assert kernel.run(PRELUDE) == []
        yield kernel
    finally:
        client.stop_channels()
        process.shutdown_kernel(now=True)


def frames(outputs):
    """Each state of the cell's one output."""
    kinds = [kind for kind, _ in outputs]
    assert kinds == ["display_data", *["update_display_data"] * (len(kinds) - 1)], outputs
    assert len({content["transient"]["display_id"] for _, content in outputs}) == 1
    return [content["data"]["text/html"] for _, content in outputs]


def test_a_view_draws_itself_as_a_cells_value(kernel):
    [(kind, content)] = kernel.run("list(watch(NORMAL))[-1]")
    assert kind == "execute_result"
    assert "Succeeded" in content["data"]["text/html"]


def test_run_live_updates_one_output_and_its_value_is_not_drawn_again(kernel):
    code = """
        def work(emit):
            with emit.stage("Counting"):
                time.sleep(1)
            return {"words": 150}

        run_live(work)
    """
    *earlier, last = frames(kernel.run(code))
    assert any("Counting" in frame and "Running" in frame for frame in earlier)
    assert "Succeeded" in last
    assert "150" in last
    [(_, content)] = kernel.run("Out[max(Out)]")
    assert "Succeeded" in content["data"]["text/html"], "a later cell draws it"


@pytest.mark.parametrize("call", ["show", "await ashow"])
def test_show_updates_one_output_and_returns_the_view(kernel, call):
    assert "Succeeded" in frames(kernel.run(f"view = {call}(NORMAL)"))[-1]
    assert kernel.value("view.status") == "'succeeded'"


@pytest.mark.parametrize("call", ["show(endless())", "await ashow(endless())", "run_live(endless_work)"])
def test_an_interrupt_cancels_the_run_and_stops_the_cell(kernel, call):
    *outputs, (kind, error) = kernel.run(
        f"closed.clear(); {call}; print('went on')", interrupt_at="Pondering"
    )
    assert "Cancelled" in frames(outputs)[-1]
    assert (kind, error["ename"]) == ("error", "CancelledError" if "await" in call else "KeyboardInterrupt")
    assert kernel.value("closed") == "[True]"


def test_what_the_work_raises_is_raised_in_the_cell(kernel):
    *outputs, (_, error) = kernel.run("run_live(lambda emit: 1 / 0)")
    assert "Failed" in frames([output for output in outputs if output[0] != "stream"])[-1]  # it is logged too
    assert error["ename"] == "ZeroDivisionError"


def test_frameworks_are_drawn_from_a_cell(kernel):
    require_module("agents")
    code = """
        import agents, agents.testing, pydantic_ai

        def streamed():
            model = agents.testing.ScriptedModel([[agents.testing.assistant_message("A lamp.")]])
            config = agents.RunConfig(tracing_disabled=True)
            return agents.Runner.run_streamed(agents.Agent("Shop", model=model), "Hi", run_config=config)
    """
    kernel.run(code)
    for call in "await ashow(streamed())", "show(pydantic_ai.Agent('test').run_stream_events('Hi'))":
        outputs = [output for output in kernel.run(call) if output[0] != "stream"]
        assert "Succeeded" in frames(outputs)[-1]
    assert "Use await ashow()" in kernel.run("show(streamed())")[-1][1]["evalue"]
