"""The `json` and `ndjson` formats: views, one a line."""

from typing import TextIO

from progress_adapters.feed import Run
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.session import Session
from progress_core import Event


class Json(StreamRenderer):
    def changed(self, session: Session, run: Run, events: list[Event]) -> None:
        if run.ended:
            self.write_json(run.view.model_dump_json())


class Ndjson(Json):
    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._unpainted: dict[Run, None] = {}

    def changed(self, session: Session, run: Run, events: list[Event]) -> None:
        self._unpainted[run] = None
        super().changed(session, run, events)

    def paint(self, session: Session) -> None:
        self.write_json(*(run.view.model_dump_json() for run in self._unpainted if not run.ended))
        self._unpainted.clear()
