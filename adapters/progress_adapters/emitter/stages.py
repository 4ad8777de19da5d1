"""The stages that are open, and how each ends."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass

from progress_adapters.emitter.errors import ending_for, logger, public_message
from progress_adapters.emitter.outlet import Outlet
from progress_adapters.emitter.rows import Row, Rows
from progress_core import StageStatus
from progress_core.events import MAX_NAME, Progress, Stop
from progress_core.json_values import shorten

# The stages around the running code, of every emitter. A task inherits them from the code that made it.
_AROUND: ContextVar[tuple["OpenStage", ...]] = ContextVar("stages", default=())


class OpenStage:
    """A stage while its `with` block runs. `key` is its key in the view."""

    def __init__(self, stages: "Stages", row: Row) -> None:
        assert row.key
        self.key: str = row.key
        self._stages = stages
        self._row = row

    def update(
        self, detail: str | None = None, *, completed: float | None = None, total: float | None = None
    ) -> None:
        """Say how far the stage has come. Call it at any rate: about ten a second are sent, and the last."""
        progress = Progress(stage=self.key, status="running", detail=detail, completed=completed, total=total)
        with self._stages.outlet.while_open():
            if self not in self._stages.open:
                raise RuntimeError(f"The stage {self.key!r} has ended, so it cannot be updated.")
            self._stages.outlet.update(progress)

    def fail(self, detail: str | None = None) -> None:
        """End the stage as `failed` without raising. The run goes on, and users see `detail`."""
        with self._stages.outlet.while_open():
            self._stages.end(self, "failed", detail)


class Stages:
    def __init__(self, outlet: Outlet, rows: Rows) -> None:
        self.outlet = outlet
        self.open: dict[OpenStage, None] = {}
        self._rows = rows
        self._logged: BaseException | None = None

    def end(self, stage: OpenStage, status: StageStatus, detail: str | None = None) -> None:
        """A stage's first ending is its only one."""
        progress = Progress(stage=stage.key, status=status, detail=detail)
        with self.outlet.lock:
            if stage in self.open:
                del self.open[stage]
                stage._row.ended(status)
                self.outlet.settle(progress)

    def end_all(self, *, failing_here: bool) -> None:
        """Innermost first. With `failing_here`, the stages around the caller are the ones that failed."""
        failed = self._around() if failing_here else []
        for stage in reversed(list(self.open)):
            self.end(stage, "failed" if stage in failed else "unfinished")

    def _around(self) -> list[OpenStage]:
        return [stage for stage in _AROUND.get() if stage._stages is self]

    def start(self, name: str, label: str | None, parent: OpenStage | None) -> OpenStage:
        if not (isinstance(name, str) and name and isinstance(label, str | None)):
            raise ValueError("A stage needs a name, and its name and label must be strings.")
        if parent is not None and not (isinstance(parent, OpenStage) and parent._stages is self):
            raise ValueError("parent must be a stage of the same emitter.")
        parent = parent or next(reversed(self._around()), None)
        label = shorten(label or name, MAX_NAME)
        with self.outlet.while_open():
            row = self._rows.take(parent._row if parent else None, name, label)
            stage = OpenStage(self, row)
            assert row.parent
            self.outlet.send(Progress(stage=stage.key, status="running", label=label, parent=row.parent.key))
            self.open[stage] = None
        return stage

    def end_by(self, stage: OpenStage, error: BaseException) -> None:
        if isinstance(ending_for(error), Stop):
            self.end(stage, "unfinished")
            return
        if error is not self._logged:  # once, where it was raised: the author may yet catch it
            self._logged = error
            logger.warning("The stage %r failed: %r", stage.key, error)
        self.end(stage, "failed", public_message(error))


@dataclass
class StageBlock:
    """Not a `contextmanager`, which could decorate a coroutine function and call it done before it began."""

    stages: Stages
    name: str
    label: str | None
    parent: OpenStage | None
    when_done: Callable[[], None]

    def __enter__(self) -> OpenStage:
        self._stage = self.stages.start(self.name, self.label, self.parent)
        self._token = _AROUND.set((*_AROUND.get(), self._stage))
        return self._stage

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with suppress(ValueError):  # a generator may be finished in another context than it began in
            _AROUND.reset(self._token)
        if error is not None:
            self.stages.end_by(self._stage, error)
            return
        self.stages.end(self._stage, "done")
        self.when_done()
        self.stages.outlet.raise_failure()
