"""Read what follows a run's end as further runs, each in a dialect of its own."""

import re

from progress_adapters.sources.base import Delivery, Source
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_adapters.watching.source_watch import SourceWatch, merged
from progress_core import EndOfInput, Limits, RunStatus
from progress_core.events import Note
from progress_core.json_values import Unreadable, load
from progress_core.limits import explain
from progress_core.wire.layouts import TIME

_JSON_START = re.compile(rb"(?:%b)?(?:\{|\[\s*(?:\{|$))" % TIME)
_SSE_START = re.compile(rb"(?:%b)?(?:data|event|id|retry):" % TIME)


class FurtherRuns(SourceWatch):
    """Hands the source on line by line, so that a new feed can take over exactly where a run ends.

    Between runs comes the output of other programs, and frames that trail the last run. So the next feed is
    only a candidate until it has applied an event or named a new session, and others may replace it.
    """

    def __init__(self, source: Source, settings: Settings, name: str | None) -> None:
        super().__init__(source, settings, name)
        self._settings = settings
        self._name = name or source.name
        self._limits: Limits = settings.options.get("limits") or Limits()
        self._partial_line = bytearray()
        self._count = 1
        self._session_id: str | None = None
        self._candidate: _Candidate | None = None
        self._ended = self._abandoned = False
        self._loss: str | None = None

    @property
    def finished(self) -> bool:
        error = self.feed.first_run.view.error if self.feed.router.closed else None
        return self._ended or (error is not None and error.code == "limit_exceeded")

    @property
    def settled(self) -> bool:
        return self.feed.settled or (self.feed.finished and not self._ended)

    @property
    def names_its_runs(self) -> bool:
        return True  # which is to say that another run may follow

    @property
    def possible_loss(self) -> str | None:
        return self._loss or super().possible_loss

    @property
    def statuses(self) -> set[RunStatus]:
        return super().statuses | {"cancelled"} if self._abandoned else super().statuses

    def take(self, delivery: Delivery) -> list[Update]:
        if isinstance(delivery, bytes):
            return merged(
                [update for line in self._whole_lines(delivery) for update in self._take_line(line)]
            )
        if not isinstance(delivery, EndOfInput):
            return super().take(delivery)
        last_line = bytes(self._partial_line)
        updates = self._take_line(last_line) if last_line else []
        if self.settled and self._candidate:
            updates += self._offer(delivery)
        if self.settled and delivery.code and not self.source.failure:
            self._loss = f"{self.source.name} was cut off after its run had ended. {delivery.message}"
        elif self.settled and last_line.startswith(b'{"') and isinstance(load(last_line), Unreadable):
            self._loss = f"The last line of {self.source.name} is cut off. It may have begun another run."
        self._ended = True
        return merged(updates + super().take(delivery))

    def abandon(self) -> list[Update]:
        self._abandoned |= not self.finished
        return super().abandon()

    def note_ending(self, run: WatchedRun, *, forget: bool) -> None:
        super().note_ending(run, forget=forget)
        if forget:
            self.feeds = [feed for feed in self.feeds if feed.runs or feed is self.feed]

    def _whole_lines(self, chunk: bytes) -> list[bytes]:
        lines = []
        for piece in chunk.splitlines(keepends=True):
            self._partial_line += piece
            if piece.endswith((b"\n", b"\r")) or len(self._partial_line) > self._limits.frame_bytes:
                lines.append(bytes(self._partial_line))
                self._partial_line.clear()
        return lines

    def _take_line(self, line: bytes) -> list[Update]:
        if self.settled and not self.feed.names_its_runs:
            return self._between_runs(line)
        if successor := self._successor(line):  # this also releases an ending that the dialect was holding
            return self.feed.take(EndOfInput()) + self._adopt(successor)
        return self._noting_session(self.feed.take(line))

    def _successor(self, line: bytes) -> "_Candidate | None":
        """The feed for a line that plainly begins another stream, although the present one could go on."""
        is_of_session = self._session_id is None or self._session_id.encode() in line
        if (is_of_session and not self.settled) or not _JSON_START.match(line):
            return None
        candidate = self._new_candidate(line)
        if self.feed.names_its_runs:
            return candidate if candidate.dialect not in (None, "native") else None
        return candidate if candidate.session_id else None

    def _between_runs(self, line: bytes) -> list[Update]:
        present = self._candidate
        if len(line) > self._limits.frame_bytes and _JSON_START.match(line):
            cause = explain(self._limits, "frame_bytes")
            self._loss = f"A line that may have begun another run was not read. {cause}"
        if _JSON_START.match(line) or (_SSE_START.match(line) and not (present and present.is_in_sse_frame)):
            fresh = self._new_candidate(line)
            goes_on = present and present.dialect and fresh.dialect in (None, present.dialect)
            if not (present and goes_on and present.framing == fresh.framing):
                self._candidate = fresh
                return self._offer(b"")
        return self._offer(line) if present else []

    def _offer(self, delivery: bytes | EndOfInput) -> list[Update]:
        candidate = self._candidate
        assert candidate
        candidate.take(delivery)
        if candidate.feed.applied or candidate.session_id not in (None, self._session_id):
            return self._adopt(candidate)
        if candidate.feed.finished:
            self._candidate = None
        return []

    def _new_candidate(self, line: bytes) -> "_Candidate":
        candidate = _Candidate(Feed(self.source, self._settings, f"{self._name} ({self._count + 1})"))
        candidate.take(line)
        return candidate

    def _adopt(self, candidate: "_Candidate") -> list[Update]:
        self.feed, self._session_id, self._candidate = candidate.feed, candidate.session_id, None
        self.feeds.append(self.feed)
        self._count += 1
        return candidate.updates

    def _noting_session(self, updates: list[Update]) -> list[Update]:
        self._session_id = _session_id(updates) or self._session_id
        return updates


class _Candidate:
    """A feed that may turn out to hold a run, and the updates that nobody has been shown yet."""

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.updates: list[Update] = []
        self.session_id: str | None = None
        self.is_in_sse_frame = False

    @property
    def dialect(self) -> str | None:
        return self.feed.router.decoder.dialect if self.framing else None

    @property
    def framing(self) -> str | None:
        return self.feed.router.decoder.framer.framing

    def take(self, delivery: bytes | EndOfInput) -> None:
        updates = self.feed.take(delivery)
        self.updates += updates
        self.session_id = _session_id(updates) or self.session_id
        if delivery and isinstance(delivery, bytes):
            self.is_in_sse_frame = self.framing == "sse" and not delivery.isspace()


def _session_id(updates: list[Update]) -> str | None:
    sent = (outcome.event.data for _, outcomes in updates for outcome in outcomes)
    return next((data.session_id for data in sent if type(data) is Note and data.session_id), None)
