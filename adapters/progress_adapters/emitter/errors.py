"""What an exception means for a stage and for a run. Its text stays off the wire unless it is public."""

import logging
from asyncio import CancelledError
from collections.abc import Iterable, Iterator

from progress_adapters.encoder import STOP_REASONS, endings_for
from progress_core import RunError, RunView, RunWarning
from progress_core.events import Error, Note, Stop

logger = logging.getLogger("progress_adapters.emitter")

_CANCELLATIONS = (CancelledError, KeyboardInterrupt, GeneratorExit)
_SEE_THE_LOG = "The cause is in its log."


class PublicError(Exception):
    """An exception whose message is meant for users. It is the only kind whose text the emitter sends."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class NoAnswerError(PublicError, TimeoutError):
    """A question's time ran out."""


class TooLargeError(PublicError, ValueError):
    """An event would take the run past a limit, at which its readers would give up."""


class FollowError(Exception):
    """A followed stream ended `failed`, `incomplete` or `cancelled`. Uncaught, it ends the run that way.

    `view` is the call's, and `__cause__` is what the stream raised, if anything.
    """

    def __init__(self, view: RunView) -> None:
        super().__init__(view)
        self.view = view

    def __repr__(self) -> str:
        return f"FollowError({str(self)!r})"

    def __str__(self) -> str:
        return f"The followed call is {self.view.status}: {self.view.error and self.view.error.message}"


class DeliveryError(Exception):
    """The destination is broken, cannot keep up, or refuses the run, which can therefore not succeed."""


class RunRefusedError(Exception):
    """A store has the run already, as another worker's or as one that has ended."""


class StoppedError(CancelledError, Exception):
    """Leaves an emitter whose work was cut short: by a viewer's Stop, or by a question that none can answer.

    Inside the block, that is a plain `CancelledError`, which `except Exception` lets through. Outside, it is
    an `Exception` too, so that a job queue or a process pool loses the job and not its worker.
    """


class InvalidResultError(ValueError):
    """The result fails validation. This text may quote it, so users are told only that there was one."""


def ending_for(error: BaseException) -> Error | Stop | Note:
    """The event that ends a run whose work raised `error`."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, PublicError):
            code = None if cause.code is None else str(cause.code)
            return Error(message=str(cause) or "The agent failed.", code=code)
    for cause in causes:
        if isinstance(cause, FollowError):
            return endings_for(public_error(cause.view, cause.__cause__))[-1]
    if all(isinstance(cause, _CANCELLATIONS) for cause in causes):
        return Stop(reason="cancelled")
    if isinstance(error, InvalidResultError):
        return Error(message="The agent's result failed validation.", code="invalid_result")
    if isinstance(error, DeliveryError):
        return Error(message="Some of the agent's events could not be delivered.", code="delivery_failed")
    return Error(message=f"The agent failed. {_SEE_THE_LOG}", code="internal_error")


def public_message(error: BaseException) -> str | None:
    return next((str(cause) for cause in _causes(error) if isinstance(cause, PublicError)), None)


def public_warnings(warnings: Iterable[RunWarning], dialect: str | None) -> tuple[RunWarning, ...]:
    """Only a native stream has chosen what its users may read. Of any other they get the codes."""
    hidden = {} if dialect == "native" else {"message": f"The agent gave a warning. {_SEE_THE_LOG}"}
    return tuple(warning.model_copy(update=hidden) for warning in warnings)


def public_error(view: RunView, raised: BaseException | None) -> RunError:
    """Why another stream's run did not succeed, as users may read it. `raised` is what the stream raised."""
    error = view.error
    assert error
    if raised and public_message(raised) and isinstance(ending := ending_for(raised), Error):
        return RunError(code=error.code, message=ending.message, remote_code=ending.code)
    if error.code in STOP_REASONS:  # with no message, the reader has its own
        message = "" if raised else error.message
    elif view.dialect == "native" and error.code == "remote_error":
        message = error.message
    else:
        what_happened = "The agent failed." if view.status == "failed" else "The agent's stream broke off."
        message = f"{what_happened} {_SEE_THE_LOG}"
    return error.model_copy(update={"message": message})


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The exceptions themselves: out of a task group's wrapping, and with what a followed stream raised."""
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _causes(inner)
        return
    yield error
    if isinstance(error, FollowError) and (raised := error.__cause__):
        yield from _causes(raised)
        if raised.__cause__ and not isinstance(raised, FollowError):  # as frameworks wrap a tool's
            yield from _causes(raised.__cause__)
