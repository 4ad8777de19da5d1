"""Summaries for runs that have none stored, such as those of the first release's workers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from progress_adapters.stores.base import PAGE_ENTRIES, Entry, Place
from progress_adapters.stores.summary import RunSummary, Summariser
from progress_core import parse_event
from progress_core.json_values import load

_REMEMBERED_RUNS = 2000
_WITHOUT_BEARING = (b'{"event":"text"', b'{"event":"progress"')  # on a summary, unless they come first


@dataclass
class _Scan:
    summariser: Summariser
    place: Place = None
    count: int = 0
    has_gap: bool = False


@dataclass
class Scanner:
    """Remembers how far it has read each run, so that a relay's next listing reads only what is new."""

    entries_after: Callable[[str, Place], list[Entry]]
    _scans: dict[tuple[str, bytes | None], _Scan] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def summary(self, run_id: str, owner: bytes | None, count: int) -> RunSummary:
        """Of a run with `count` events. Its `owner` tells it from an earlier run of the same id."""
        with self._lock:
            scan = self._scans.pop((run_id, owner), None) or _Scan(Summariser(run_id))
            while scan.count < count and not scan.has_gap:
                entries = self.entries_after(run_id, scan.place)
                for scan.place, number, event, _ in entries:
                    scan.count += 1
                    scan.has_gap |= number != scan.count
                    if not scan.has_gap and (number == 1 or not event.startswith(_WITHOUT_BEARING)):
                        scan.summariser.take(parse_event(load(event)))
                if len(entries) < PAGE_ENTRIES:
                    break
            self._scans[run_id, owner] = scan
            if len(self._scans) > _REMEMBERED_RUNS:
                del self._scans[next(iter(self._scans))]
            return scan.summariser.summary
