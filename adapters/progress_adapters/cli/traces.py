"""The output behind `--otel`."""

import logging

from progress_adapters.cli.errors import CallError
from progress_adapters.otel import record
from progress_adapters.otel.collector import Collector
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Renderer, Session
from progress_core.reducer import Outcome


class Traces(Renderer):
    """Sends each run to the collector as it ends."""

    needs_ended_runs = False

    def __init__(self) -> None:
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # it would write over the screen
        try:
            self._collector = Collector()
        except ValueError as error:
            raise CallError(f"--otel: {error}") from error

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run.ended:
            record(run.view, self._collector.provider, details=session.plan.settings.options["tool_details"])

    def finish(self, session: Session) -> None:
        if problem := self._collector.close():
            raise ConnectionError(problem)
