"""Which row a stage is shown in: a retry takes its old row again, and all other work gets a new one."""

from collections import Counter
from dataclasses import dataclass, field

from progress_core import Limits, StageStatus
from progress_core.events import MAX_NAME
from progress_core.json_values import fix_surrogates, shorten

_MAX_DEPTH = Limits().depth
_ROOM_FOR_A_NUMBER = 10


@dataclass(eq=False)
class Row:
    key: str | None  # None for the top of a run
    name: str = ""
    label: str = ""
    parent: "Row | None" = None
    depth: int = -1
    done: list["Row"] = field(default_factory=list)  # children that this attempt has finished
    to_retry: dict[tuple[str, str], list["Row"]] = field(default_factory=dict)  # by name and label

    def offer_again(self, child: "Row") -> None:
        self.to_retry.setdefault((child.name, child.label), []).append(child)

    def ended(self, status: StageStatus) -> None:
        assert self.parent
        if status == "done":
            self.parent.done.append(self)
        else:
            self.parent.offer_again(self)


class Rows:
    """A key is a path of names, such as `search/fetch#2`, because a row can never move to another parent."""

    def __init__(self, part: str | None, parent_key: str | None) -> None:
        self._top = Row(parent_key)
        self._prefix = f"{part}:" if part else ""
        self._keys: set[str] = set()
        self._uses: Counter[str] = Counter()

    def take(self, parent: Row | None, name: str, label: str) -> Row:
        parent = parent or self._top
        if parent.parent and parent.depth >= _MAX_DEPTH:  # any deeper, and readers would fail the run
            parent = parent.parent
        if waiting := parent.to_retry.get((name, label)):
            row = waiting.pop()
            while row.done:  # its steps will be done again too
                row.offer_again(row.done.pop())
            return row
        path = self._prefix + name if parent is self._top else f"{parent.key}/{name}"
        return Row(self._unused(fix_surrogates(path)), name, label, parent, parent.depth + 1)

    def _unused(self, path: str) -> str:
        key = shorten(path, MAX_NAME)
        stem = shorten(path, MAX_NAME - _ROOM_FOR_A_NUMBER)
        while key in self._keys:
            self._uses[stem] += 1
            key = f"{stem}#{self._uses[stem] + 1}"
        self._keys.add(key)
        return key
