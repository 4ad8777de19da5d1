from progress_adapters.watching import feed
from tests.cli.agents import codex
from tests.tui.screens import Script


async def test_a_source_that_outlasts_its_run_is_named_and_stopping_it_is_no_success(watching, monkeypatch):
    monkeypatch.setattr(feed, "LINGER_SECONDS", 0)
    async with watching(Script("sh")) as ui:
        ui.source.deliver(codex())
        await ui.sees("Waiting for sh to end")
        await ui.press("x")
        await ui.sees("Cancelled")
        assert [run.view.status for run in ui.app.session.runs] == ["succeeded", "cancelled"]
