"""One run being read from Redis: how far, and whether the rest can still be expected."""

import time
from dataclasses import dataclass, field

from progress_adapters.sources.base import Delivery
from progress_core import EndOfInput, Event
from progress_core.json_values import dump

Fields = dict[bytes, bytes]
Entries = list[tuple[bytes, Fields]]

# After a restart of Redis every worker looks dead, until it has connected again.
_GRACE_SECONDS = 2
_PING = b"\n"
_LOST = EndOfInput("Some of the run's events are gone: Redis has trimmed or lost them.", code="lost_data")
_EXPIRED = EndOfInput("The run has expired in Redis, or was deleted, before its ending.", code="lost_data")


@dataclass
class Cursor:
    run_id: str
    wait: float | None  # for the run to appear. None for one from the index, which may have expired since.
    entry_id: bytes = b"0"
    count: int = 0
    has_appeared: bool = False
    heard_at: bytes | None = None
    finished: bool = False
    suspected_at: float | None = None
    opened_at: float = field(default_factory=time.monotonic)

    def interrupted(self) -> None:
        self.heard_at = self.suspected_at = None

    def advance(self, entries: Entries, state: Fields | None, now: float) -> list[Delivery]:
        """`state`, if given, was fetched at `now` on the clock of Redis, before all the entries left."""
        count_before, heard_before = self.count, self.heard_at
        lines, fault = self._read(entries)
        if state is not None and not (fault or self.finished):
            fault = self._judge(state, now, count_before) if state else self._judge_absence()
        self.has_appeared |= bool(state or entries)
        deliveries: list[Delivery] = [lines or _PING] if lines or self.heard_at != heard_before else []
        if fault:
            self.finished = True
            deliveries.append(Event("", fault, run=self.run_id))
        return deliveries

    def _read(self, entries: Entries) -> tuple[bytes, EndOfInput | None]:
        """The entries as JSON Lines, up to the first gap."""
        run = dump(self.run_id).encode()
        lines: list[bytes] = []
        for self.entry_id, fields in entries:
            if fields.get(b"n") != b"%d" % (self.count + 1):
                return b"".join(lines), _LOST
            self.count += 1
            self.finished, self.suspected_at = b"last" in fields, None
            lines.append(b'{"id":%d,"run":%b,%b\n' % (self.count, run, fields[b"event"][1:]))
        return b"".join(lines), None

    def _judge(self, state: Fields, now: float, count_before: int) -> EndOfInput | None:
        if b"ended" in state or not count_before <= int(state[b"count"]) <= self.count:
            return _LOST
        self.heard_at, silence = state[b"heard_at"], int(state[b"silence"]) / 1000
        if now - int(self.heard_at) / 1000 < silence:
            self.suspected_at = None
        elif self.suspected_at is None:
            self.suspected_at = now
        elif now - self.suspected_at >= _GRACE_SECONDS:
            return EndOfInput(f"The worker has been silent for over {silence:g} s.", code="timeout")
        return None

    def _judge_absence(self) -> EndOfInput | None:
        if self.has_appeared:
            return _EXPIRED
        if self.wait is None:
            self.finished = not self.count
        elif not self.count and time.monotonic() - self.opened_at >= self.wait:
            return EndOfInput(
                f"The run did not appear within {self.wait:g} s: it has expired, or never began."
            )
        return None
