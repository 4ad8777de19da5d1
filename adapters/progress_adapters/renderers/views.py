"""The `json` and `ndjson` formats: views, one a line."""

from typing import TextIO

from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core.reducer import Outcome


class Json(StreamRenderer):
    needs_ended_runs = False

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run.ended:
            self.write_json(run.view.model_dump_json())


class Ndjson(Json):
    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._unpainted: dict[WatchedRun, None] = {}

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        self._unpainted[run] = None
        super().changed(session, run, outcomes)

    def paint(self, session: Session) -> None:
        self.write_json(*(run.view.model_dump_json() for run in self._unpainted if not run.ended))
        self._unpainted.clear()
