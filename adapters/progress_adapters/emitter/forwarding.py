"""Send another stream's run on to a browser, for `ProgressResponse(stream)`.

The text of a failure may quote a key or a prompt, so it goes to the log, and the client gets what is public.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from progress_adapters.emitter.errors import logger, public_error, public_warnings
from progress_adapters.encoder import Encoder, endings_for
from progress_adapters.sse import sse_event
from progress_adapters.watching.feed import Feed
from progress_core import Event, RunError, RunView
from progress_core.events import ENDINGS, EVENT_NAMES, Error, Note, Progress


async def forwarded(feed: Feed) -> AsyncGenerator[bytes, None]:
    """The server-sent events of the stream's first run. The stream is read no faster than they are taken.

    A response holds one run. So a success waits for the source's verdict, and gives way to a worse one.
    """
    run = feed.first_run
    encoder, ending = Encoder(run), list[Event]()

    async with aclosing(feed.read()) as batches:
        async for updates in batches:
            if (outcomes := dict(updates).get(run)) is None:
                continue
            frames = []
            for event in encoder.following(outcomes):
                if event.name in ENDINGS or (isinstance(event.data, Note) and event.data.error):
                    ending.append(event)
                else:
                    frames.append(sse_event(_public(event, feed.router.decoder.dialect)))
            if frames:
                yield b"".join(frames)
            if run.ended and (run.view.error or run.key):
                break
    verdict = feed.as_one_run
    if verdict.warnings and verdict.dialect != "native":
        logger.warning("The forwarded run has warnings: %r", verdict.warnings)
    if verdict.error:
        ending = _in_place_of(ending[0], _logged(verdict, feed.raised))
    yield b"".join(map(sse_event, ending))


def _public(event: Event, dialect: str | None) -> Event:
    match data := event.data:
        case Progress():  # without its question, since an answer could not reach the stream
            hides_detail = dialect != "native" and data.status in ("failed", "unfinished")
            data = data.model_copy(update={"question": None, "detail": None if hides_detail else data.detail})
        case Note():
            data = data.model_copy(update={"warnings": public_warnings(data.warnings, dialect)})
    return event._replace(data=data)


def _logged(view: RunView, raised: BaseException | None) -> RunError:
    logger.warning("The forwarded run is %s: %r", view.status, view.error, exc_info=raised)
    return public_error(view, raised)


def _in_place_of(ending: Event, error: RunError) -> list[Event]:
    if isinstance(ending.data, Error):  # it may name the stage that failed
        return [ending._replace(data=ending.data.model_copy(update={"message": error.message}))]
    assert isinstance(ending.id, int)
    return [
        Event(EVENT_NAMES.get(type(data), ""), data, number, at=ending.at)
        for number, data in enumerate(endings_for(error), ending.id)
    ]
