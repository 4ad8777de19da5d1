"""Which stages get a row. It follows a run's changes, so a frame does not walk every stage."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from progress_core import Stage, StageStatus
from progress_core.wording import is_shown

_BLOCK = 64
# A node keeps a letter for each child, so that a regular expression can skim thousands of them.
_OPEN, _DONE, _FAILED_CALL, _PENDING, _OTHER = b"odfpx"
# Agents make calls that fail all the time, so those count as finished work.
_STREAK = re.compile(rb"d[df]+|f[df]+|pp+")  # with a literal first in each branch, the search skips ahead


class Node:
    """A stage in the tree. `size`, `undone` and `urgent` count the stages below it."""

    def __init__(self, stage: Stage, parent: "Node | None") -> None:
        self.stage = stage
        self.parent = parent
        self.place = len(parent.children) if parent else 0
        self.children: list[Node] = []
        self.letters = bytearray()
        self.size = self.undone = self.urgent = 0
        self.chosen_fold: bool | None = None

    @property
    def folded(self) -> bool:
        finished = self.stage.status == "done" and not self.undone and self.stage.kind != "plan"
        return bool(self.children) and (finished if self.chosen_fold is None else self.chosen_fold)

    @property
    def is_step(self) -> bool:
        """Whether it is a step of a plan."""
        return self.parent is not None and self.parent.stage.kind == "plan"

    @property
    def lineage(self) -> list["Node"]:
        """From its top-level stage down to itself."""
        return [*self.parent.lineage, self] if self.parent else []

    def update_letter(self) -> None:
        assert self.parent
        if self.children and (self.urgent or not self.folded):
            letter = _OPEN
        elif self.undone:
            letter = _OTHER
        elif self.stage.status == "failed" and self.stage.kind == "tool":
            letter = _FAILED_CALL
        else:
            letter = {"done": _DONE, "pending": _PENDING}.get(self.stage.status, _OTHER)
        self.parent.letters[self.place] = letter


class Streak(NamedTuple):
    """One row that stands for several neighbours, all finished or all pending."""

    first: Node
    last: Node

    @property
    def length(self) -> int:
        return self.last.place - self.first.place + 1

    @property
    def nodes(self) -> list[Node]:
        assert self.first.parent
        return self.first.parent.children[self.first.place : self.last.place + 1]

    @property
    def failures(self) -> int:
        assert self.first.parent
        return self.first.parent.letters.count(_FAILED_CALL, self.first.place, self.last.place + 1)


class _Span(NamedTuple):
    parent: Node
    start: int
    stop: int


class Outline:
    def __init__(self) -> None:
        self.stages: tuple[Stage, ...] = ()
        self.nodes: dict[str, Node] = {}
        self.counts: Counter[StageStatus] = Counter()
        self.running: dict[str, Node] = {}  # in the order of their starting
        self.failed: dict[str, Node] = {}
        self.asking: dict[str, Node] = {}  # those with an open question
        self._left_out: set[str] = set()
        self._has_plan = False
        self._root = Node(Stage(key="", label="", status="running"), None)
        self._spans: list[_Span] | None = None
        self._rows: tuple[int | None, list[Node | Streak]] | None = None

    @property
    def current(self) -> Node | None:
        """What the run is doing now. A plan only says what that is for, so it is passed over."""
        running = reversed(self.running.values())
        return next((node for node in running if node.stage.kind != "plan" and not node.is_step), None)

    @property
    def current_step(self) -> Node | None:
        return (
            next((node for node in self.running.values() if node.is_step), None) if self._has_plan else None
        )

    @property
    def length(self) -> int:
        """The number of rows, given room for them all."""
        return sum(stop - start for _, start, stop in self._shown())

    def update(self, stages: tuple[Stage, ...]) -> None:
        """Take a view's stages. They are only added or replaced, and the rest keep their identity."""
        old, self.stages, added = self.stages, stages, 0
        for start in range(0, len(stages) if stages is not old else 0, _BLOCK):
            block = stages[start : start + _BLOCK]
            if block != old[start - added : start - added + _BLOCK]:
                added += sum(map(self._take, block))

    def fold(self, node: Node, folded: bool) -> None:
        node.chosen_fold = folded
        node.update_letter()
        self._spans = self._rows = None

    def rows(self, room: int | None = None) -> list[Node | Streak]:
        """The rows to draw. Where room is short, streaks collapse, the oldest first. Other rows never do."""
        if self._rows is None or self._rows[0] != room:
            self._rows = room, self._squeezed(self.length if room is None else room)
        return self._rows[1]

    def _squeezed(self, room: int) -> list[Node | Streak]:
        rows: list[Node | Streak] = []
        excess = self.length - room
        for parent, start, stop in self._shown():
            # A plan's steps give way only as far as they take over half of the room.
            spare = len(parent.children) + 1 - room // 2 if parent.stage.kind == "plan" else excess
            while min(excess, spare) > 0 and (streak := _STREAK.search(parent.letters, start, stop)):
                count = min(streak.end() - streak.start(), excess + 1, spare + 1)
                first = streak.end() - count if parent.letters[streak.start()] == _PENDING else streak.start()
                rows += parent.children[start:first]
                rows.append(Streak(parent.children[first], parent.children[first + count - 1]))
                start, excess, spare = first + count, excess - count + 1, spare - count + 1
            rows += parent.children[start:stop]
        return rows

    def _shown(self) -> list[_Span]:
        if self._spans is None:
            self._spans = list(_spans_below(self._root))
        return self._spans

    def _take(self, stage: Stage) -> bool:
        """Says whether the stage is new."""
        node = self.nodes.get(stage.key)
        before = node.stage.status if node else None
        is_new = node is None and stage.key not in self._left_out
        self._has_plan |= stage.kind == "plan"
        if node is None:
            if not is_shown(stage):
                self._left_out.add(stage.key)
                return is_new
            parent = self.nodes.get(stage.parent or "", self._root)
            node = self.nodes[stage.key] = Node(stage, parent)
            parent.children.append(node)
            parent.letters.append(_OTHER)
        node.stage = stage
        if stage.question:
            self.asking[stage.key] = node
        else:
            self.asking.pop(stage.key, None)
        if stage.status != before:
            self._count(node, before)
        return is_new

    def _count(self, node: Node, before: StageStatus | None) -> None:
        key, status = node.stage.key, node.stage.status
        self.counts[status] += 1
        was_urgent = bool(self.running.pop(key, None) or self.failed.pop(key, None))
        if before:
            self.counts[before] -= 1
        if is_urgent := status in ("running", "failed"):
            (self.running if status == "running" else self.failed)[key] = node
        while parent := node.parent:
            parent.size += before is None
            parent.undone += (status != "done") - (before not in (None, "done"))
            parent.urgent += is_urgent - was_urgent
            node.update_letter()
            node = parent
        self._spans = self._rows = None


def _spans_below(parent: Node, only_urgent: bool = False) -> Iterator[_Span]:
    if only_urgent or parent.folded:  # even a fold leaves running and failed work in sight
        for child in parent.children:
            if child.urgent or child.stage.status in ("running", "failed"):
                yield _Span(parent, child.place, child.place + 1)
                yield from _spans_below(child, only_urgent=True)
        return
    start = 0
    while (place := parent.letters.find(_OPEN, start)) >= 0:
        yield _Span(parent, start, place + 1)
        yield from _spans_below(parent.children[place])
        start = place + 1
    yield _Span(parent, start, len(parent.children))
