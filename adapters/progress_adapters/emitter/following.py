"""Read another stream as one stage of a run.

The text of a failure may quote a key or a prompt. Only a native stream has chosen what its users may read,
so that of any other goes to the log.
"""

from collections.abc import AsyncIterable, Awaitable, Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, closing, contextmanager
from typing import Any, TypedDict

from pydantic import BaseModel

from progress_adapters.emitter.errors import FollowError, logger, public_message, public_warnings
from progress_adapters.emitter.run import OutgoingRun
from progress_adapters.emitter.stages import OpenStage, StageBlock, StageNode
from progress_adapters.sources.base import BlockingSource
from progress_adapters.sources.frameworks.openai_agents import StreamedRun
from progress_adapters.watching.feed import Feed, Update
from progress_adapters.watching.watch import feed_for
from progress_core import Dialect, RunStatus, RunView, Stage, StageStatus
from progress_core.dialects.frameworks import INTERRUPTIBLE
from progress_core.events import Note, Progress, Text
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


class FollowOptions(TypedDict, total=False):
    check: bool
    text: bool
    steps: bool
    parent: OpenStage | None
    kind: str | None
    subject: str | None
    dialect: str | type[Dialect] | None
    text_from: Iterable[str] | None
    tool_details: bool


def follow(
    run: OutgoingRun,
    stream: Any,
    name: str,
    label: str | None,
    *,
    check: bool = True,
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
    call = _FollowedCall(run, feed, block, check=check, text=text, steps=steps)
    return call.read() if isinstance(feed.source, BlockingSource) else call.read_async()


class _FollowedCall:
    def __init__(
        self, run: OutgoingRun, feed: Feed, block: StageBlock, *, check: bool, text: bool, steps: bool
    ) -> None:
        self._run = run
        self._feed = feed
        self._block = block
        self._passes_text = text
        self._passes_steps = steps
        self._checks = check
        self._interrupted_before = run.interrupted_calls.copy()
        self._running: dict[str, str] = {}  # without `steps`: the labels of the stream's running stages
        self._steps: dict[str, tuple[StageNode, StageStatus]] = {}  # by the stream's own key

    def read(self) -> RunView:
        with self._as_a_stage(), closing(self._feed.read_blocking()) as batches:
            for updates in batches:
                self._pass_on(updates)
        return self._feed.as_one_run

    async def read_async(self) -> RunView:
        with self._as_a_stage():
            async with aclosing(self._feed.read()) as batches:
                async for updates in batches:
                    self._pass_on(updates)
        return self._feed.as_one_run

    @contextmanager
    def _as_a_stage(self) -> Iterator[None]:
        with self._block as self._stage:
            self._run.take_back_text(self._stage.key)  # that of an attempt which failed
            try:
                yield
            finally:
                self._end_steps()
            self._end_stage(view := self._feed.as_one_run)
        if self._checks and _STAGE_ENDINGS[view.status] != "done":
            raise FollowError(view) from self._feed.raised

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
        if text.reset:
            self._run.take_back_text(self._stage.key)
        self._run.add_text(text.delta, author=self._stage.key)

    def _show_as_detail(self, step: Stage) -> None:
        before = next(reversed(self._running.values()), "")
        if step.status == "running":
            self._running[step.key] = step.label
        else:
            self._running.pop(step.key, None)
        if (latest := next(reversed(self._running.values()), "")) != before:
            self._stage.update(latest)

    def _nest(self, step: Stage) -> None:
        node = self._steps[step.key][0] if step.key in self._steps else self._node_for(step)
        if step.status == "unfinished" and self._is_interrupted():
            self._run.stages.awaiting_approval.append(node)
        self._steps[step.key] = node, step.status
        self._run.sender.send(_progress(self._feed, step, node.key, node.parent_key))

    def _node_for(self, step: Stage) -> StageNode:
        """A step that waited for approval goes on in the stage that it had."""
        waiting = self._run.stages.awaiting_approval
        if node := next((each for each in waiting if each.label == step.label), None):
            waiting.remove(node)
            return node
        parent = self._steps[step.parent][0] if step.parent in self._steps else self._stage
        return self._run.stages.node_for(step.key, step.label, parent)

    def _is_interrupted(self) -> bool:
        view = self._feed.first_run.view
        return view.status == "needs_input" and view.dialect in INTERRUPTIBLE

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
        if view.warnings:
            logger.warning("The stage %r has warnings: %r", self._stage.key, view.warnings)
            with self._run.sender.while_open():
                self._run.sender.send(Note(warnings=public_warnings(view.warnings, view.dialect)))
        self._note_interrupt(view)
        self._run.last_call_was_truncated = bool(view.error and view.error.code == "truncated")
        if view.error and (status := _STAGE_ENDINGS[view.status]) != "done":
            logger.warning("The stage %r is %s: %r", self._stage.key, status, view.error.message)
            detail = public_message(self._feed.raised) if self._feed.raised else None
            self._run.stages.end(self._stage, status, detail or view.error.code)

    def _note_interrupt(self, view: RunView) -> None:
        """A later call to the same framework takes over from one that was waiting."""
        with self._run.sender.lock:
            waiting = self._run.interrupted_calls
            for key, dialect in self._interrupted_before.items():
                if dialect == view.dialect:
                    waiting.pop(key, None)
            if self._is_interrupted():
                waiting[self._stage.key] = view.dialect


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
