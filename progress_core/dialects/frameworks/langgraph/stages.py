"""A graph's nodes, sub-graphs and tools as nested stages.

LangGraph names a running node `name:task id`. A namespace lists such tasks, from the outermost inwards.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from progress_core.dialects.transcript import Transcript

Ending = Literal["done", "failed", "unfinished"]


@dataclass
class _Stage:
    call_id: str
    name: str
    parent: str | None
    kind: str


class Stages:
    """Each stage is known by its task, or by the id of its tool call."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._open: dict[str, _Stage] = {}
        self._seen: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return key in self._seen

    @property
    def running_nodes(self) -> list[str]:
        return [key for key, stage in self._open.items() if stage.kind != "tool"]

    def enter(self, namespace: Iterable[str]) -> str | None:
        """Start those of its tasks that are new, and give the innermost."""
        parent = None
        for task in namespace:
            name, _, task_id = task.rpartition(":")
            if name and task_id and name != "__start__":  # a bare number only counts a node's sub-graphs
                self.start(task, name, parent)
                parent = task
        return parent

    def start(self, key: str, name: str, parent: str | None, kind: str = "node", details: Any = None) -> None:
        if key in self._seen:
            return
        self._seen.add(key)
        above = self._open.get(parent or "")
        if above and above.kind == kind == "node":  # it has nodes of its own, so it is a sub-graph
            above.kind = "agent"
            self._report(above)
        call_id = f"{above.call_id}/{name}" if above else name
        if self._run.is_open(call_id):  # the same node or tool, in parallel
            call_id += f"#{len(self._seen)}"
        self._open[key] = _Stage(call_id, name, parent if above else None, kind)
        self._report(self._open[key], details)

    def finish(self, key: str, status: Ending = "done", details: Any = None) -> None:
        """Nodes inside it end with it: one that hands over to the parent graph has no end of its own."""
        if stage := self._open.pop(key, None):
            for inner in [inner for inner, each in self._open.items() if each.parent == key]:
                is_tool = self._open[inner].kind == "tool"
                self.finish(inner, "unfinished" if is_tool and status == "done" else status)
            self._run.finish(stage.call_id, status=status, details=details)

    def task_named(self, name: str, parent: str | None) -> str:
        """The task that an update is from. It has no id, and may be the first sign of that task."""
        for key, stage in self._open.items():
            if stage.name == name and stage.kind != "tool" and parent in (None, stage.parent):
                return key
        self.start(key := f"{name}:{len(self._seen)}", name, parent)
        return key

    def call_id(self, key: str | None) -> str | None:
        return stage.call_id if (stage := self._open.get(key or "")) else None

    def fail_node(self, name: str) -> None:
        for key in self.running_nodes:
            if key in self._open and self._open[key].name == name:
                self.finish(key, "failed")

    def finish_nodes(self) -> None:
        for key in self.running_nodes:
            self.finish(key)

    def _report(self, stage: _Stage, details: Any = None) -> None:
        above = self._open.get(stage.parent or "")
        parent = above.call_id if above else None
        self._run.start(stage.call_id, stage.name, parent=parent, details=details, kind=stage.kind)
