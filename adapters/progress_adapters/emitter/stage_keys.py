"""Give each stage its key: a retry gets the key of its last attempt, and all other work gets a new one."""

from collections import Counter
from dataclasses import dataclass, field

from progress_core import Limits, StageStatus
from progress_core.events import MAX_NAME
from progress_core.json_values import fix_surrogates, shorten

_MAX_DEPTH = Limits().depth
_ROOM_FOR_A_NUMBER = 10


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
