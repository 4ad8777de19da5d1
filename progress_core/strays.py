"""A JSON line that belongs to no run is a warning on all the runs then open."""

from collections import Counter
from collections.abc import Iterable

from progress_core.events import Event, Rejected, signal

RunKey = str | None


class Strays:
    """Tells a run of its first stray line at once, and only counts the rest, to keep a flood linear."""

    def __init__(self) -> None:
        self.unsettled = 0
        self._totals: Counter[str] = Counter()
        self._untold: dict[str, dict[RunKey, None]] = {"invalid_event": {}, "unknown_event": {}}
        self._told: dict[RunKey, dict[str, int]] = {}  # the totals when each run was last told

    def opened(self, key: RunKey) -> None:
        for keys in self._untold.values():
            keys[key] = None

    def add(self, code: str) -> Iterable[RunKey]:
        """Count a line. Gives the runs that must be told of it now."""
        self.unsettled += 1
        self._totals[code] += 1
        keys, self._untold[code] = self._untold[code], {}
        for key in keys:
            self._told.setdefault(key, {})[code] = self._totals[code]
        return keys

    def owed_to(self, key: RunKey) -> list[Event]:
        """The lines that have been counted since this run was last told."""
        told = self._told.get(key, {})
        owed = [(code, self._totals[code] - total) for code, total in told.items()]
        told.update((code, self._totals[code]) for code in told)
        return [signal(Rejected(code, "", times)) for code, times in owed if times]
