"""The ids that a run has applied."""

from dataclasses import dataclass, field

from rpds import HashTrieMap, HashTrieSet

from progress_core.events import EventId


@dataclass(slots=True)
class SeenIds:
    """Whole numbers cost a bit each, in pages of 256. The page in use is kept at hand.

    The containers are persistent, so a shallow copy is independent of its original.
    """

    page: int = 0
    bits: int = 0
    pages: "HashTrieMap[int, int]" = field(default_factory=HashTrieMap)
    strings: "HashTrieSet[str]" = field(default_factory=HashTrieSet)

    def copy(self) -> "SeenIds":
        return SeenIds(self.page, self.bits, self.pages, self.strings)

    def __contains__(self, event_id: EventId | None) -> bool:
        if isinstance(event_id, int):
            page = event_id >> 8
            bits = self.bits if page == self.page else self.pages.get(page) or 0
            return bits >> (event_id & 255) & 1 == 1
        return event_id in self.strings

    def add(self, event_id: EventId) -> None:
        if isinstance(event_id, str):
            self.strings = self.strings.insert(event_id)
            return
        if (page := event_id >> 8) != self.page:
            self.pages = self.pages.insert(self.page, self.bits)
            self.page, self.bits = page, self.pages.get(page) or 0
        self.bits |= 1 << (event_id & 255)
