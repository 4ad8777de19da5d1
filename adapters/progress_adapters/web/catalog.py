"""The seam between the routes and where runs come from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from progress_adapters.stores.summary import RunSummary, Selection
from progress_adapters.web.screen import held_summary
from progress_adapters.web.served import ServedRun
from progress_core import Question


class RefusalError(HTTPException):
    """What a viewer is told. `code` is for a client that has words of its own."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


@dataclass(frozen=True)
class Standing:
    """What a store knows of a run beyond its view."""

    summary: RunSummary
    is_stopping: bool = False
    questions: Mapping[str, Question] = field(default_factory=dict)  # by stage: those that are open
    answered: frozenset[str] = frozenset()  # the stages whose answer the worker has yet to take
    refused: Mapping[str, str] = field(default_factory=dict)  # by open stage: the last refused answer's id
    events: int = 0
    owner: str | None = None  # its worker's random name, which tells it from an earlier run with its id


class Catalog(ABC):
    """Any method may refuse with an `HTTPException`, whose detail the viewer sees."""

    @abstractmethod
    def serving(self) -> AbstractAsyncContextManager[None]:
        """Entered before the first request and left after the last, when no reader may be left running."""

    @abstractmethod
    def open(self, run_id: str) -> AbstractAsyncContextManager[ServedRun]:
        """Entered once for each request, and left when its response is over or its viewer has gone."""

    def held(self) -> Mapping[str, ServedRun]:
        """The runs that live in this process alone, and so vanish with it."""
        return {}

    def awaited(self) -> str | None:
        """The id of a run that may be opened though it has yet to come."""
        return None

    async def summaries(
        self, selection: Selection, limit: int, before: str | None = None
    ) -> list[RunSummary]:
        """A page of the selected runs, from the one after `before`."""
        held = list(self.held().items())
        start = next((place for place, (run_id, _) in enumerate(held, 1) if run_id == before), 0)
        summaries = (held_summary(run_id, served.view) for run_id, served in held[start:])
        return list(islice(filter(selection.matches, summaries), limit))

    async def standing(self, run_id: str) -> Standing | None:
        """None for a run that is in no store."""
        return None

    def id_of(self, served: ServedRun) -> str | None:
        """The id under which a run is listed, if that may differ from the one that opened it."""
        return None

    async def retry(self, run_id: str) -> str:
        """The id to open for a fresh reading of an incomplete run."""
        return run_id

    async def stop(self, run_id: str) -> bool:
        """Ask the run's worker to stop. False if there is nothing to stop. See `stores.control`."""
        raise RefusalError(409, "not_open", "Only a run in a store can be stopped.")

    async def answer(self, run_id: str, stage: str | None, value: Any) -> str | None:
        """Answer the question that a stage is waiting on. For a paused run, gives the next run's id."""
        raise RefusalError(409, "not_open", "Only a run in a store can be answered.")


def unknown_run() -> HTTPException:
    return RefusalError(404, "not_found", "The server has no run with this id.")


def refusal_response(error: HTTPException) -> Response:
    code = {"code": error.code} if isinstance(error, RefusalError) else {}
    return JSONResponse({"detail": error.detail, **code}, error.status_code, error.headers)
