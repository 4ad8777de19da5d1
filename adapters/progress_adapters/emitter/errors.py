"""What an exception means for a stage and for a run. Its text stays off the wire unless it is public."""

import logging
from asyncio import CancelledError

from progress_core.events import Error, Stop

logger = logging.getLogger("progress_adapters.emitter")

_CANCELLATIONS = (CancelledError, KeyboardInterrupt, GeneratorExit)


class PublicError(Exception):
    """An exception whose message is meant for users. It is the only kind whose text the emitter sends."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class DeliveryError(Exception):
    """The destination is broken or cannot keep up. Events were lost, so the run can no longer succeed."""


class StoppedError(CancelledError, Exception):
    """Leaves an emitter whose work was cut short: by a viewer's Stop, or by a question that none can answer.

    Inside the block, that is a plain `CancelledError`, which `except Exception` lets through. Outside, it is
    an `Exception` too, so that a job queue or a process pool loses the job and not its worker.
    """


class InvalidResultError(ValueError):
    """The result fails validation. This text may quote it, so users are told only that there was one."""


def ending_for(error: BaseException) -> Error | Stop:
    """The event that ends a run whose work raised `error`."""
    causes = _leaves(error)
    for cause in causes:
        if isinstance(cause, PublicError):
            code = None if cause.code is None else str(cause.code)
            return Error(message=str(cause) or "The agent failed.", code=code)
    if all(isinstance(cause, _CANCELLATIONS) for cause in causes):
        return Stop(reason="cancelled")
    if isinstance(error, InvalidResultError):
        return Error(message="The agent's result failed validation.", code="invalid_result")
    if isinstance(error, DeliveryError):
        return Error(message="Some of the agent's events could not be delivered.", code="delivery_failed")
    return Error(message="The agent failed. The cause is in its log.", code="internal_error")


def public_message(error: BaseException) -> str | None:
    return next((str(cause) for cause in _leaves(error) if isinstance(cause, PublicError)), None)


def _leaves(error: BaseException) -> list[BaseException]:
    """The exceptions themselves, out of the groups in which a task group wraps them."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]
