"""Send another stream's run on to a browser, for `ProgressResponse(stream)`.

The text of a failure may quote a key or a prompt. Only a native stream has chosen what its users may read,
so that of any other goes to the log.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from progress_adapters.emitter.errors import ending_for, logger, public_message
from progress_adapters.encoder import Encoder
from progress_adapters.sources.base import Delivery, Raised
from progress_adapters.sse import sse_event
from progress_adapters.watching.feed import Feed
from progress_core import RunError, RunView
from progress_core.events import Data, Error, Note, Progress, Stop

_SEE_THE_LOG = "The cause is in its log."


async def forwarded(feed: Feed) -> AsyncGenerator[bytes, None]:
    """The server-sent events of the stream's first run. The stream is read no faster than they are taken."""
    run, raised = feed.first_run, list[BaseException]()
    encoder = Encoder(run)

    def note_exception(delivery: Delivery) -> None:
        if isinstance(delivery, Raised):
            raised.append(delivery.error)

    async with aclosing(feed.read(note_exception)) as batches:
        async for updates in batches:
            events = encoder.following(dict(updates).get(run, []))
            is_native = feed.router.decoder.dialect == "native"
            error = _logged(run.view, next(iter(raised), None)) if run.ended else None
            if events:
                yield b"".join(sse_event(e._replace(data=_public(e.data, is_native, error))) for e in events)
            if run.ended:
                return


def _logged(view: RunView, raised: BaseException | None) -> RunError | None:
    """Log what went wrong with an ended run. Gives its error as the client may read it."""
    if view.warnings and view.dialect != "native":
        logger.warning("The forwarded run has warnings: %r", view.warnings)
    if not (error := view.error):
        return None
    logger.warning("The forwarded run is %s: %r", view.status, error.message, exc_info=raised)
    if raised and view.status == "failed" and isinstance(ending := ending_for(raised), Error):
        return RunError(code=error.code, message=ending.message, remote_code=error.remote_code or ending.code)
    if error.code in ("cancelled", "needs_input", "truncated"):  # with no message, the reader has its own
        message = (public_message(raised) or "") if raised else error.message
    elif view.dialect == "native" and error.code == "remote_error":
        message = error.message
    else:
        what_happened = "The agent failed." if view.status == "failed" else "The agent's stream broke off."
        message = f"{what_happened} {_SEE_THE_LOG}"
    return error.model_copy(update={"message": message})


def _public(data: Data, is_native: bool, error: RunError | None) -> Data:
    match data:
        case Progress():  # without its question, since an answer could not reach the stream
            hides_detail = not is_native and data.status in ("failed", "unfinished")
            return data.model_copy(update={"question": None, "detail": None if hides_detail else data.detail})
        case Note(error=RunError()):
            return Note(error=error)
        case Note() if not is_native:
            hidden = {"message": f"The agent gave a warning. {_SEE_THE_LOG}"}
            warnings = tuple(warning.model_copy(update=hidden) for warning in data.warnings)
            return data.model_copy(update={"warnings": warnings})
        case Error() if error:
            return data.model_copy(update={"message": error.message, "code": error.remote_code or data.code})
        case Stop() if error:
            return Stop(reason=data.reason, message=error.message or None)
    return data
