"""A run's stages, found by key and listed in drawing order. Every change gives a new table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rpds import HashTrieMap

from progress_core.containers.sorted_tree import SortedTree
from progress_core.view import Stage


class StageEntry(NamedTuple):
    stage: Stage
    # The order of appearance of each ancestor, then its own. Sorted by this, children follow their parent.
    position: tuple[int, ...]
    last_id: int = -1  # of the last update with a whole-number id


@dataclass(frozen=True)
class StageTable:
    entries: "HashTrieMap[str, StageEntry]" = field(default_factory=HashTrieMap)
    _by_position: SortedTree = field(default_factory=SortedTree)

    @cached_property
    def in_order(self) -> tuple[Stage, ...]:
        return tuple(self._by_position.values())

    def next_position(self, parent: StageEntry | None) -> tuple[int, ...]:
        return (*(parent.position if parent else ()), len(self.entries))

    def put(self, entry: StageEntry) -> "StageTable":
        return StageTable(
            self.entries.insert(entry.stage.key, entry), self._by_position.put(entry.position, entry.stage)
        )
