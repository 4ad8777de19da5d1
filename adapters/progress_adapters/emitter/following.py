"""A model call, or any other stream, as one stage of an outer run."""

from contextlib import AbstractContextManager, aclosing, closing
from typing import TYPE_CHECKING, Any, TypedDict

from progress_adapters.emitter.errors import logger
from progress_adapters.emitter.stages import OpenStage
from progress_adapters.watching.feed import Feed, Update
from progress_adapters.watching.reading import read, read_blocking
from progress_core import Dialect, RunStatus, RunView, StageStatus
from progress_core.events import Progress, Text
from progress_core.tracker import applied

if TYPE_CHECKING:
    from progress_adapters.emitter.emitter import Emitter

# A model that stops to ask for a tool has done its part.
_STAGE_ENDINGS: dict[RunStatus, StageStatus] = {
    "succeeded": "done",
    "needs_input": "done",
    "failed": "failed",
    "incomplete": "unfinished",
    "cancelled": "unfinished",
}


class FollowOptions(TypedDict, total=False):
    text: bool
    parent: OpenStage | None
    result_type: Any
    dialect: str | type[Dialect] | None


class Following:
    def __init__(
        self, emit: "Emitter", block: AbstractContextManager[OpenStage, None], feed: Feed, *, text: bool
    ) -> None:
        self._emit = emit
        self._block = block
        self._feed = feed
        self._passes_text = text
        self._said = 0  # characters
        self._steps: dict[str, str] = {}  # the labels of the stream's own running stages

    def to_the_end(self) -> RunView:
        with self._block as stage, closing(read_blocking(self._feed)) as batches:
            for updates in batches:
                self._pass_on(stage, updates)
            return self._end(stage)

    async def to_the_end_async(self) -> RunView:
        with self._block as stage:
            async with aclosing(read(self._feed)) as batches:
                async for updates in batches:
                    self._pass_on(stage, updates)
            return self._end(stage)

    def _pass_on(self, stage: OpenStage, updates: list[Update]) -> None:
        for event in applied(dict(updates).get(self._feed.first_run, [])):
            if isinstance(event.data, Text) and self._passes_text:
                self._say(event.data)
            elif isinstance(event.data, Progress):
                self._show_step(stage, event.data)

    def _say(self, text: Text) -> None:
        """Only the run's one speaker can take its text back. Any other starts a paragraph."""
        emit = self._emit
        with emit._outlet.lock:
            resets = bool(text.reset) and emit._text_length == self._said and not emit._outlet.joining
            if text.reset:
                self._said = 0
            apart = text.delta and emit._text_length and not (self._said or resets)
            emit.text("\n\n" + text.delta if apart else text.delta, reset=resets)
            self._said += len(text.delta)

    def _show_step(self, stage: OpenStage, step: Progress) -> None:
        before = next(reversed(self._steps.values()), "")
        if step.status == "running":
            self._steps[step.stage] = step.label or self._steps.get(step.stage, step.stage)
        else:
            self._steps.pop(step.stage, None)
        if (latest := next(reversed(self._steps.values()), "")) != before:
            stage.update(latest)

    def _end(self, stage: OpenStage) -> RunView:
        view = self._feed.first_run.view
        if view.usage and not self._emit._outlet.joining:
            self._emit.add_usage(**view.usage.model_dump())
        if view.error and (status := _STAGE_ENDINGS[view.status]) != "done":
            # The message is a provider's or an exception's, and may quote a key or a prompt.
            logger.warning("The stage %r is %s: %r", stage.key, status, view.error.message)
            self._emit._stages.end(stage, status, view.error.code)
        return view
