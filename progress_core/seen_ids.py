"""The ids that a run has applied."""

from dataclasses import dataclass, field
from typing import Any

from rpds import HashTrieMap, HashTrieSet

from progress_core.events import EventId


@dataclass(slots=True)
class SeenIds:
    """Whole numbers cost a bit each, in pages of 256. The page in use is kept at hand.

    The containers are persistent, so a shallow copy is independent of its original.
    """

    page: int = 0
    bits: int = 0
    highest: int = -1
    pages: "HashTrieMap[int, int]" = field(default_factory=HashTrieMap)
    strings: "HashTrieSet[str]" = field(default_factory=HashTrieSet)

    def copy(self) -> "SeenIds":
        return SeenIds(self.page, self.bits, self.highest, self.pages, self.strings)

    def __contains__(self, event_id: EventId | None) -> bool:
        if isinstance(event_id, int):
            page = event_id >> 8
            bits = self.bits if page == self.page else self.pages.get(page) or 0
            return bits >> (event_id & 255) & 1 == 1
        return event_id in self.strings

    def add(self, event_id: EventId) -> None:
        if isinstance(event_id, str):
            self.strings = self.strings.insert(event_id)
        else:
            self._add_range(event_id, event_id + 1)

    def add_all(self, ids: tuple[Any, ...]) -> bool:
        """Add ids that are plainly all new: numbers that count on, or fresh strings. Otherwise, add none."""
        if isinstance(first := ids[0], int):
            if first <= self.highest or ids != tuple(range(first, first + len(ids))):
                return False
            self._add_range(first, first + len(ids))
            return True
        strings = self.strings.update(ids)
        if len(strings) < len(self.strings) + len(ids) or set(map(type, ids)) != {str}:
            return False
        self.strings = strings
        return True

    def _add_range(self, start: int, end: int) -> None:
        if end > self.highest:
            self.highest = end - 1
        while start < end:
            if (page := start >> 8) != self.page:
                self.pages = self.pages.insert(self.page, self.bits)
                self.page, self.bits = page, self.pages.get(page) or 0
            count = min(end - start, 256 - (start & 255))
            self.bits |= (1 << count) - 1 << (start & 255)
            start += count
