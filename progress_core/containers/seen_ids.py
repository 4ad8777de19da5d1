"""The ids that a run has applied."""

from dataclasses import dataclass, field

from rpds import HashTrieMap, HashTrieSet

from progress_core.events import EventId


@dataclass(slots=True)
class SeenIds:
    """A set of ids that is cheap to add to and, once `freeze` has been called, cheap to copy.

    Whole numbers cost a bit each, in pages of 256. The page in use is kept at hand.
    """

    page: int = 0
    bits: int = 0
    pages: "HashTrieMap[int, int]" = field(default_factory=HashTrieMap)
    frozen_strings: "HashTrieSet[str]" = field(default_factory=HashTrieSet)
    new_strings: set[str] = field(default_factory=set)

    def freeze(self) -> None:
        if self.new_strings:
            self.frozen_strings, self.new_strings = self.frozen_strings.update(self.new_strings), set()

    def copy(self) -> "SeenIds":
        return SeenIds(self.page, self.bits, self.pages, self.frozen_strings, set(self.new_strings))

    def __contains__(self, event_id: EventId | None) -> bool:
        if isinstance(event_id, int):
            page = event_id >> 8
            bits = self.bits if page == self.page else self.pages.get(page) or 0
            return bits >> (event_id & 255) & 1 == 1
        return event_id in self.new_strings or event_id in self.frozen_strings

    def add(self, event_id: EventId) -> bool:
        """Add an id, and say whether it is new."""
        if isinstance(event_id, str):
            if event_id in self.new_strings or event_id in self.frozen_strings:
                return False
            self.new_strings.add(event_id)
            return True
        if (page := event_id >> 8) != self.page:
            self.pages = self.pages.insert(self.page, self.bits)
            self.page, self.bits = page, self.pages.get(page) or 0
        before = self.bits
        self.bits = before | 1 << (event_id & 255)
        return self.bits != before
