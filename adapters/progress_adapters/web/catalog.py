"""The seam between the routes and where runs come from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from starlette.exceptions import HTTPException

from progress_adapters.stores.summary import RunSummary
from progress_adapters.web.listing import summary_of
from progress_adapters.web.live import LiveRun


class Catalog(ABC):
    """Any method may refuse with an `HTTPException`, whose detail the viewer sees."""

    @abstractmethod
    def serving(self) -> AbstractAsyncContextManager[None]:
        """Entered before the first request and left after the last, when no reader may be left running."""

    @abstractmethod
    def open(self, run_id: str) -> AbstractAsyncContextManager[LiveRun]:
        """Entered once for each request, and left when its response is over or its viewer has gone."""

    def held(self) -> Mapping[str, LiveRun]:
        """The runs that live in this process alone, and so vanish with it."""
        return {}

    async def listed(self) -> Iterable[str]:
        """The ids that may be opened, in order. A run that is still to come has no summary."""
        return self.held()

    async def summaries(self) -> Sequence[RunSummary]:
        return [summary_of(run_id, live.view) for run_id, live in self.held().items()]

    def id_of(self, live: LiveRun) -> str | None:
        """The id under which a run is listed, if that may differ from the one that opened it."""
        return None

    def problems(self) -> list[str]:
        """What went wrong outside any run."""
        return []

    async def retry(self, run_id: str) -> str:
        """The id to open for a fresh reading of an incomplete run."""
        return run_id

    async def stop(self, run_id: str) -> bool:
        """Ask the run's worker to stop. False if there is nothing to stop. See `stores.control`."""
        raise HTTPException(409, "Only a run in a store can be stopped.")

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        """Answer the question that a stage is waiting on."""
        raise HTTPException(409, "Only a run in a store can be answered.")


def unknown_run() -> HTTPException:
    return HTTPException(404, "The server has no run with this id.")
