"""One run being read from a store: how far, and whether the rest can still be expected."""

import time
from dataclasses import dataclass, field

from progress_adapters.stores.base import Entry, Offset
from progress_adapters.stores.state import CLOSING, LOST, State
from progress_core import EndOfInput, Event
from progress_core.json_values import dump

Piece = bytes | Event  # JSON Lines, or the end of one run's input

_INDEXED_EARLY_SECONDS = 10  # Redis indexes a run just before it stores it
_PING = b"\n"
_LOST = EndOfInput(LOST.message, code=LOST.code)
_EXPIRED = EndOfInput("The run has expired, or was removed, before its ending.", code="lost_data")


@dataclass
class Cursor:
    run_id: str
    wait: float | None  # for the run to appear. None for one from the index, which may have expired since.
    grace: float = 2  # after a restart of the store every worker looks dead, until it has connected again
    offset: Offset = None
    count: int = 0
    has_appeared: bool = False
    heard_at: float | None = None
    finished: bool = False
    suspected_at: float | None = None
    opened_at: float = field(default_factory=time.monotonic)

    def interrupted(self) -> None:
        self.heard_at = self.suspected_at = None

    def advance(
        self, entries: list[Entry], state: State | None = None, *, judge: bool = False
    ) -> list[Piece]:
        """To `judge`, give all the entries that are left, and the state from just before reading them."""
        count_before, heard_before = self.count, self.heard_at
        lines, end = self._read(entries)
        if judge and not (end or self.finished):
            end = self._judge(state, count_before) if state else self._judge_absence()
        self.has_appeared |= bool(state or entries)
        pieces: list[Piece] = [lines or _PING] if lines or self.heard_at != heard_before else []
        if end:
            self.finished = True
            pieces.append(Event("", end, run=self.run_id))
        return pieces

    def _read(self, entries: list[Entry]) -> tuple[bytes, EndOfInput | None]:
        """The entries as JSON Lines, up to the first gap."""
        run = dump(self.run_id).encode()
        lines: list[bytes] = []
        for self.offset, number, event, is_last in entries:
            if number != self.count + 1:
                return b"".join(lines), _LOST
            self.count, self.finished, self.suspected_at = number, is_last, None
            if event == CLOSING:
                return b"".join(lines), EndOfInput()
            lines.append(b'{"id":%d,"run":%b,%b\n' % (number, run, event[1:]))
        return b"".join(lines), None

    def _judge(self, state: State, count_before: int) -> EndOfInput | None:
        if state.is_closed or not count_before <= state.count <= self.count:
            return _LOST
        self.heard_at = state.now if state.is_queued else state.heard_at
        if not state.is_silent:
            self.suspected_at = None
            return None
        self.suspected_at = self.suspected_at or state.now
        if state.now - self.suspected_at < self.grace:
            return None
        return EndOfInput(state.silence_error.message, code="timeout", at=state.silent_since)

    def _judge_absence(self) -> EndOfInput | None:
        if self.has_appeared:
            return _EXPIRED
        if self.wait is None:
            self.finished = not self.count and time.monotonic() - self.opened_at >= _INDEXED_EARLY_SECONDS
        elif not self.count and time.monotonic() - self.opened_at >= self.wait:
            return EndOfInput(
                f"The run did not appear within {self.wait:g} s: it has expired, or never began."
            )
        return None
