"""The output behind `--otel`."""

import logging

from progress_adapters.otel import Collector, export
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Renderer, Session
from progress_core.reducer import Outcome


class Traces(Renderer):
    """Sends each run to the collector as it ends."""

    needs_ended_runs = False

    def __init__(self) -> None:
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # it would write over the screen
        self._collector = Collector()

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run.ended:
            export(run.view, self._collector.provider, details=session.plan.settings.options["tool_details"])

    def finish(self, session: Session) -> None:
        if not self._collector.close():
            raise ConnectionError("the collector did not take it")
