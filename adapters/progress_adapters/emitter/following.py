"""Pass another stream on: as one stage of a run (`follow`), or as the whole run (`relay`).

The text of a failure may quote a key or a prompt. Only a native stream has chosen what its users may read,
so that of any other goes to the log.
"""

from collections.abc import AsyncIterable, Awaitable, Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, closing, contextmanager
from typing import Any, TypedDict

from pydantic import BaseModel

from progress_adapters.emitter.errors import ending_for, logger, public_message
from progress_adapters.emitter.run import OutgoingRun
from progress_adapters.emitter.sender import Ending
from progress_adapters.emitter.stage_keys import StageNode
from progress_adapters.emitter.stages import OpenStage, StageBlock
from progress_adapters.sources.base import BlockingSource, Delivery, Raised
from progress_adapters.sources.frameworks.openai_agents import StreamedRun
from progress_adapters.watching.feed import Feed, Update
from progress_adapters.watching.reading import read, read_blocking
from progress_adapters.watching.watch import feed_for
from progress_core import Dialect, RunError, RunStatus, RunView, Stage, StageStatus
from progress_core.events import Error, Note, Progress, Result, Stop, Text, Usage
from progress_core.reducer import Outcome

AsyncStream = AsyncIterable[Any] | Awaitable[Any] | AbstractAsyncContextManager[Any] | StreamedRun

# A model that stops to ask for a tool has done its part.
_STAGE_ENDINGS: dict[RunStatus, StageStatus] = {
    "succeeded": "done",
    "needs_input": "done",
    "failed": "failed",
    "incomplete": "unfinished",
    "cancelled": "unfinished",
}
_SEE_THE_LOG = "The cause is in its log."


class FollowOptions(TypedDict, total=False):
    text: bool
    steps: bool
    parent: OpenStage | None
    kind: str | None
    subject: str | None
    dialect: str | type[Dialect] | None
    text_from: Iterable[str] | None


def follow(
    run: OutgoingRun,
    stream: Any,
    name: str,
    label: str | None,
    *,
    text: bool = True,
    steps: bool = False,
    parent: OpenStage | None = None,
    kind: str | None = None,
    subject: str | None = None,
    **options: Any,
) -> RunView | Coroutine[Any, Any, RunView]:
    """`Emitter.follow`. A stream that can be read without an event loop is read at once."""
    refusal = f"Cannot follow this {type(stream).__name__}."
    if isinstance(stream, str | dict | BaseModel):  # a location or a whole reply
        raise TypeError(f"{refusal} Give a stream of events or bytes.")
    try:
        feed = feed_for(stream, options)
    except TypeError as error:
        raise TypeError(f"{refusal} {error}") from None
    block = StageBlock(run.stages, lambda: run.stages.start(name, label, parent, kind, subject))
    call = _FollowedCall(run, feed, block, text=text, steps=steps)
    return call.read() if isinstance(feed.source, BlockingSource) else call.read_async()


class _FollowedCall:
    def __init__(self, run: OutgoingRun, feed: Feed, block: StageBlock, *, text: bool, steps: bool) -> None:
        self._run = run
        self._feed = feed
        self._block = block
        self._passes_text = text
        self._passes_steps = steps
        self._text_length = 0
        self._running: dict[str, str] = {}  # without `steps`: the labels of the stream's running stages
        self._steps: dict[str, tuple[StageNode, StageStatus]] = {}  # by the stream's own key

    def read(self) -> RunView:
        with self._as_a_stage(), closing(read_blocking(self._feed)) as batches:
            for updates in batches:
                self._pass_on(updates)
        return self._feed.first_run.view

    async def read_async(self) -> RunView:
        with self._as_a_stage():
            async with aclosing(read(self._feed)) as batches:
                async for updates in batches:
                    self._pass_on(updates)
        return self._feed.first_run.view

    @contextmanager
    def _as_a_stage(self) -> Iterator[None]:
        with self._block as self._stage:
            try:
                yield
            finally:
                self._end_steps()
            self._end_stage(self._feed.first_run.view)

    def _pass_on(self, updates: list[Update]) -> None:
        with self._run.sender.while_open():
            for outcome in _outcomes(self._feed, updates):
                if outcome.effect == "applied" and isinstance(outcome.event.data, Text) and self._passes_text:
                    self._add_text(outcome.event.data)
                for step in outcome.stages:
                    if self._passes_steps:
                        self._nest(step)
                    elif isinstance(outcome.event.data, Progress):
                        self._show_as_detail(step)

    def _add_text(self, text: Text) -> None:
        """Start a paragraph after other text. A reset takes text back only if all of it is this stream's."""
        run = self._run
        resets = bool(text.reset) and run.text_length == self._text_length and not run.sender.is_part
        if text.reset:
            self._text_length = 0
        apart = text.delta and run.text_length and not (self._text_length or resets)
        run.add_text("\n\n" + text.delta if apart else text.delta, reset=resets)
        self._text_length += len(text.delta)

    def _show_as_detail(self, step: Stage) -> None:
        before = next(reversed(self._running.values()), "")
        if step.status == "running":
            self._running[step.key] = step.label
        else:
            self._running.pop(step.key, None)
        if (latest := next(reversed(self._running.values()), "")) != before:
            self._stage.update(latest)

    def _nest(self, step: Stage) -> None:
        if step.key in self._steps:
            node = self._steps[step.key][0]
        else:
            parent = self._steps[step.parent][0] if step.parent in self._steps else self._stage
            node = self._run.stages.node_for(step.key, step.label, parent)
        self._steps[step.key] = node, step.status
        self._run.sender.send(_progress(self._feed, step, node.key, node.parent_key))

    def _end_steps(self) -> None:
        """End the steps that a cancellation left running, and let a retry of the call take their keys."""
        if not self._steps:
            return
        with self._run.sender.lock:
            for node, status in reversed(self._steps.values()):
                node.ended(status)
                if status == "running" and not self._run.sender.ended:
                    self._run.sender.end_stage(Progress(stage=node.key, status="unfinished"))

    def _end_stage(self, view: RunView) -> None:
        if view.usage and not self._run.sender.is_part:
            self._run.add_usage(view.usage)
        self._run.last_call_was_truncated = bool(view.error and view.error.code == "truncated")
        if view.error and (status := _STAGE_ENDINGS[view.status]) != "done":
            logger.warning("The stage %r is %s: %r", self._stage.key, status, view.error.message)
            self._run.stages.end(self._stage, status, view.error.code)


async def relay(run: OutgoingRun, feed: Feed) -> None:
    """Send the stream's first run as this run, with its own keys and its verdict."""
    raised: list[BaseException] = []
    outcomes: list[Outcome] = []

    def note_exception(delivery: Delivery) -> None:
        if isinstance(delivery, Raised):
            raised.append(delivery.error)

    async with aclosing(read(feed, note_exception)) as batches:
        async for updates in batches:
            outcomes = _outcomes(feed, updates)
            with run.sender.while_open():
                for event, effect, stages, _ in outcomes:
                    if effect == "applied" and isinstance(event.data, Text | Usage):
                        run.sender.send(event.data)
                    for stage in stages:
                        run.sender.send(_progress(feed, stage, stage.key, stage.parent))
            if feed.first_run.ended:
                break
    view = feed.first_run.view
    with run.sender.while_open():
        if view.model or view.session_id or view.warnings:
            run.sender.send(_note_of(view))
    if view.error:
        exception = next(iter(raised), None)
        logger.warning("The relayed run is %s: %r", view.status, view.error.message, exc_info=exception)
        run.give_ending(_ending_of(view, view.error, exception))
    else:
        sent = next(event.data.value for event, *_ in outcomes if isinstance(event.data, Result))
        # Text that was read as JSON to satisfy a type must be sent as that JSON.
        run.give_result(view.result if isinstance(sent, str) else sent)


def _outcomes(feed: Feed, updates: list[Update]) -> list[Outcome]:
    return dict(updates).get(feed.first_run, [])


def _progress(feed: Feed, stage: Stage, key: str, parent: str | None) -> Progress:
    """A stage as it stands. Its question is left out, since an answer could not reach the stream."""
    went_wrong = stage.status in ("failed", "unfinished")
    return Progress(
        stage=key,
        status=stage.status,
        label=stage.label,
        parent=parent,
        detail=None if went_wrong and feed.router.decoder.dialect != "native" else stage.detail,
        completed=stage.completed,
        total=stage.total,
        kind=stage.kind,
        subject=stage.subject,
    )


def _note_of(view: RunView) -> Note:
    warnings = view.warnings
    if warnings and view.dialect != "native":
        logger.warning("The relayed run has warnings: %r", warnings)
        hidden = {"message": f"The agent gave a warning. {_SEE_THE_LOG}"}
        warnings = tuple(warning.model_copy(update=hidden) for warning in warnings)
    return Note(model=view.model, session_id=view.session_id, warnings=warnings)


def _ending_of(view: RunView, error: RunError, raised: BaseException | None) -> Ending:
    if error.code in ("cancelled", "needs_input", "truncated"):
        return Stop(reason=error.code, message=public_message(raised) if raised else error.message)
    if view.status == "incomplete":  # no event of the protocol says so
        return Note(error=RunError(code=error.code, message=f"The agent's stream broke off. {_SEE_THE_LOG}"))
    if raised:
        return ending_for(raised)
    is_public = view.dialect == "native" and error.code == "remote_error"
    message = error.message if is_public else f"The agent failed. {_SEE_THE_LOG}"
    return Error(message=message, code=error.remote_code if error.code == "remote_error" else error.code)
