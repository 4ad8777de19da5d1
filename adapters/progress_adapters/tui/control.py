"""What a source needs to have, for the view to answer a run's questions or to stop it."""

from typing import Any, Protocol, runtime_checkable

from progress_adapters.literal import one_line

# How a source refuses: it has no such run, the request does not fit, or its store is away.
REFUSALS = (KeyError, ValueError, OSError)


@runtime_checkable
class Answerable(Protocol):
    async def answer(self, run_id: str, stage: str, value: Any) -> None:
        """Give a stage's question its answer, a JSON value."""


@runtime_checkable
class Stoppable(Answerable, Protocol):
    """A source whose runs go on when nobody watches them, and so have to be asked to stop."""

    async def stop(self, run_id: str) -> bool:
        """Ask the run's worker to stop. False if there is none left to ask."""


def refusal(error: Exception) -> str:
    return "The store does not have this run." if isinstance(error, KeyError) else one_line(str(error))
