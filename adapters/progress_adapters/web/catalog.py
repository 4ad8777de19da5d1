"""The seam between the routes and where runs come from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager

from starlette.exceptions import HTTPException

from progress_adapters.web.live import LiveRun
from progress_core import RunStatus


class Catalog(ABC):
    """Any method may refuse with an `HTTPException`, whose detail the viewer sees."""

    @abstractmethod
    def serving(self) -> AbstractAsyncContextManager[None]:
        """Entered before the first request and left after the last, when no reader may be left running."""

    @abstractmethod
    async def listed(self) -> Mapping[str, RunStatus | None]:
        """Each run's id, with its status if that can be told without reading the run."""

    @abstractmethod
    def open(self, run_id: str) -> AbstractAsyncContextManager[LiveRun]:
        """Entered once for each request, and left when its response is over or its viewer has gone."""

    async def retry(self, run_id: str) -> str:
        """The id to open for a fresh reading of an incomplete run."""
        return run_id


def unknown_run() -> HTTPException:
    return HTTPException(404, "The server has no run with this id.")
