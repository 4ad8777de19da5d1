"""From a protocol's call ids, which may be long, empty or reused, to stages."""

from dataclasses import dataclass
from itertools import count
from typing import Any

from progress_core.events import MAX_NAME, Progress
from progress_core.json_values import quote, shorten_between_words
from progress_core.lifecycle import StageStatus

DETAIL_LENGTH = 300
_READ_AHEAD = 2000


@dataclass(slots=True)
class Call:
    key: str
    parent: str | None
    label: str | None = None
    status: StageStatus = "pending"
    kind: str | None = None
    subject: str | None = None
    arguments: str = ""
    output: str = ""
    reported_detail: str | None = None

    @property
    def detail(self) -> str | None:
        return " → ".join(filter(None, (one_line(self.arguments), self.output))) or None

    @property
    def has_new_detail(self) -> bool:
        return self.detail != self.reported_detail

    def report(self, completed: float | None = None, total: float | None = None) -> Progress:
        self.reported_detail = self.detail
        return Progress(
            stage=self.key,
            status=self.status,
            label=self.label,
            parent=self.parent,
            detail=self.reported_detail,
            completed=completed,
            total=total,
            kind=self.kind,
            subject=self.subject,
        )


class Calls:
    def __init__(self) -> None:
        self.open: dict[str, Call] = {}
        self.latest: dict[str, Call] = {}  # also those that have ended
        self._keys: set[str] = set()

    def add(self, call_id: str, label: str | None, parent: str | None) -> Call:
        """A new stage. It does not count as an open call."""
        above = self.latest.get(parent) if parent else None
        call = self.latest[call_id] = Call(self._new_key(call_id), above.key if above else None)
        call.label = quote(label or "", MAX_NAME) or None
        return call

    def opened(self, call_id: str, label: str | None, parent: str | None = None) -> Call:
        """The open call with this id, or else a new one, even if the id has been used before."""
        if call_id not in self.open:
            self.open[call_id] = self.add(call_id, None, parent)
        call = self.open[call_id]
        call.label = quote(label or "", MAX_NAME) or call.label
        return call

    def _new_key(self, call_id: str) -> str:
        key = stem = quote(call_id, MAX_NAME - 20) or "call"
        if key != call_id or key in self._keys:
            numbered = (f"{stem}#{number}" for number in count(len(self._keys) + 1))
            key = next(key for key in numbered if key not in self._keys)
        self._keys.add(key)
        return key


def one_line(value: Any) -> str:
    return excerpt(value, DETAIL_LENGTH) if value else ""


def excerpt(value: Any, length: int) -> str:
    """The start of a value on one line. It is cut between words, so that a secret is whole or absent."""
    return shorten_between_words(" ".join(quote(value, length + _READ_AHEAD).split()), length)
