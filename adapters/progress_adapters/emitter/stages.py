"""An emitter's stages: how each ends, and which key it gets. A retry has the key of its last attempt."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from progress_adapters.emitter.errors import ending_for, logger, public_message
from progress_adapters.emitter.sender import Sender
from progress_core import Limits, StageStatus
from progress_core.events import MAX_NAME, Error, Progress
from progress_core.json_values import fix_surrogates, shorten

_MAX_DEPTH = Limits().depth
_ROOM_FOR_A_NUMBER = 10

# The stage blocks around the running code, of every emitter. A task inherits those of the code that made it.
_AROUND: ContextVar[tuple["OpenStage", ...]] = ContextVar("stages", default=())


@dataclass(eq=False)
class StageNode:
    """A stage's place in the run's tree, which all its attempts share."""

    key: str  # empty for the top of a run
    name: str = ""
    label: str = ""
    parent: "StageNode | None" = None
    depth: int = -1
    done: list["StageNode"] = field(default_factory=list)  # children that this attempt has finished
    retryable: dict[tuple[str, str], list["StageNode"]] = field(default_factory=dict)  # by name and label

    @property
    def parent_key(self) -> str | None:
        return self.parent.key or None if self.parent else None

    def allow_retry(self, child: "StageNode") -> None:
        self.retryable.setdefault((child.name, child.label), []).append(child)

    def ended(self, status: StageStatus) -> None:
        assert self.parent
        if status == "done":
            self.parent.done.append(self)
        else:
            self.parent.allow_retry(self)


class StageKeys:
    """A key is a path of names, such as `search/fetch#2`, because a stage never moves to another parent."""

    def __init__(self, part: str | None, parent_key: str | None) -> None:
        self._top = StageNode(parent_key or "")
        self._prefix = f"{part}:" if part else ""
        self._keys: set[str] = set()
        self._uses: Counter[str] = Counter()

    @property
    def count(self) -> int:
        return len(self._keys)

    def node_for(self, parent: StageNode | None, name: str, label: str) -> StageNode:
        parent = parent or self._top
        if parent.parent and parent.depth >= _MAX_DEPTH:  # any deeper, and readers would fail the run
            parent = parent.parent
        if waiting := parent.retryable.get((name, label)):
            node = waiting.pop()
            while node.done:  # its steps will be done again too
                node.allow_retry(node.done.pop())
            return node
        path = self._prefix + name if parent is self._top else f"{parent.key}/{name}"
        return StageNode(self._unused(fix_surrogates(path)), name, label, parent, parent.depth + 1)

    def _unused(self, path: str) -> str:
        key = shorten(path, MAX_NAME)
        stem = shorten(path, MAX_NAME - _ROOM_FOR_A_NUMBER)
        while key in self._keys:
            self._uses[stem] += 1
            key = f"{stem}#{self._uses[stem] + 1}"
        self._keys.add(key)
        return key


class OpenStage:
    """A stage that has started. `key` is its key in the view."""

    def __init__(self, stages: "Stages", node: StageNode) -> None:
        self.key: str = node.key
        self._stages = stages
        self._node = node

    def update(
        self, detail: str | None = None, *, completed: float | None = None, total: float | None = None
    ) -> None:
        """Say how far the stage has come. Call it at any rate: about ten a second are sent, and the last."""
        progress = Progress(stage=self.key, status="running", detail=detail, completed=completed, total=total)
        with self._stages.sender.while_open():
            if self not in self._stages.open:
                raise RuntimeError(f"The stage {self.key!r} has ended, so it cannot be updated.")
            self._stages.sender.send_throttled(progress)

    def finish(self, detail: str | None = None) -> None:
        """End the stage as `done`, unless it has ended already."""
        self._end("done", detail)

    def fail(self, detail: str | None = None) -> None:
        """End the stage as `failed` without raising. The run goes on, and users see `detail`."""
        self._end("failed", detail)

    def _end(self, status: StageStatus, detail: str | None) -> None:
        with self._stages.sender.while_open():
            self._stages.end(self, status, detail)
            if self not in self._stages.in_blocks:  # the rest of a block may yet raise
                self._stages.send_result_if_due()


class Stages:
    """One emitter's stages. The run's result waits here until none is open."""

    def __init__(self, sender: Sender, keys: StageKeys) -> None:
        self.awaiting_approval: list[StageNode] = []  # steps that a followed call left at its interrupt
        self.sender = sender
        self.open: dict[OpenStage, None] = {}
        self.in_blocks: set[OpenStage] = set()
        self._keys = keys
        self._logged: BaseException | None = None

    def start(
        self, name: str, label: str | None, parent: OpenStage | None, kind: str | None, subject: str | None
    ) -> OpenStage:
        if not (
            name and isinstance(name, str) and all(isinstance(t, str | None) for t in (label, kind, subject))
        ):
            raise ValueError("A stage needs a name, and its name, label, kind and subject must be strings.")
        if parent is not None and not (isinstance(parent, OpenStage) and parent._stages is self):
            raise ValueError("parent must be a stage of the same emitter.")
        with self.sender.while_open():
            return self.start_at(self.node_for(name, label, parent), kind=kind, subject=subject)

    def node_for(
        self, name: str, label: str | None, parent: OpenStage | StageNode | None = None
    ) -> StageNode:
        """The place for a new stage: under `parent`, or else under the block around the caller."""
        parent = parent or next(reversed(self._around()), None)
        above = parent._node if isinstance(parent, OpenStage) else parent
        self.sender.require("stages", self._keys.count + 1)
        return self._keys.node_for(above, name, shorten(label or name, MAX_NAME))

    def start_at(self, node: StageNode, **fields: Any) -> OpenStage:
        """`fields` are those of `Progress`."""
        self.sender.send(
            Progress(stage=node.key, status="running", label=node.label, parent=node.parent_key, **fields)
        )
        stage = OpenStage(self, node)
        self.open[stage] = None
        return stage

    def end(self, stage: OpenStage, status: StageStatus, detail: str | None = None) -> None:
        """End a stage, unless it has ended already."""
        progress = Progress(stage=stage.key, status=status, detail=detail)
        with self.sender.lock:
            if stage in self.open:
                del self.open[stage]
                stage._node.ended(status)
                self.sender.end_stage(progress)

    def end_by(self, stage: OpenStage, error: BaseException) -> None:
        """End a stage as the exception that left its block demands."""
        if not isinstance(ending_for(error), Error):
            self.end(stage, "unfinished")
            return
        if error is not self._logged:  # once, where it was raised: the author may yet catch it
            self._logged = error
            logger.warning("The stage %r failed: %r", stage.key, error)
        self.end(stage, "failed", public_message(error))

    def end_all(self, *, failing_here: bool) -> None:
        """End the open stages, innermost first. With `failing_here`, those around the caller have failed."""
        failed = self._around() if failing_here else []
        for stage in reversed(list(self.open)):
            self.end(stage, "failed" if stage in failed else "unfinished")

    def send_result_if_due(self) -> None:
        """Send the result once no stage is open, so that each has ended as it really did."""
        with self.sender.lock:
            if self.sender.result and not (self.open or self.sender.ended):
                self.sender.end(self.sender.result)

    def _around(self) -> list[OpenStage]:
        return [stage for stage in _AROUND.get() if stage._stages is self]


class StageBlock:
    """A stage that lasts for a `with` block.

    It is no `contextmanager`, which could decorate a coroutine function and call it done before it began.
    """

    def __init__(self, stages: Stages, start: Callable[[], OpenStage]) -> None:
        self._stages = stages
        self._start = start

    def __enter__(self) -> OpenStage:
        self._stage = self._start()
        self._stages.in_blocks.add(self._stage)
        self._token = _AROUND.set((*_AROUND.get(), self._stage))
        return self._stage

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with suppress(ValueError):  # a generator may be finished in another context than it began in
            _AROUND.reset(self._token)
        self._stages.in_blocks.discard(self._stage)
        if self._stages.sender.forked:  # the parent leaves this block too, and ends the stage
            return
        if error is not None:
            self._stages.end_by(self._stage, error)
            return
        self._stages.end(self._stage, "done")
        self._stages.send_result_if_due()
        self._stages.sender.raise_failure()
