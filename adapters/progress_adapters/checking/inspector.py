"""Give a stream to the reducer one event at a time, and note what it objects to."""

import time

from pydantic import ValidationError

from progress_adapters.checking.findings import Findings
from progress_adapters.feed import Feed, Settings
from progress_adapters.sources.base import Source
from progress_core import EndOfInput, Event, Frame, Limits
from progress_core.board import Changes
from progress_core.dialects import native
from progress_core.events import DATA_MODELS, ENDINGS, Caution, Error, Progress, Recognised, Rejected, Text
from progress_core.framing import Framer
from progress_core.json_values import quote
from progress_core.state import Run
from progress_core.strays import RunKey

# How long a live SSE stream is read past its ending. Some servers never close one.
AFTERWORD_SECONDS = 1

# Endings that a sound producer may send. Any other error code is a fault of the stream.
_SOUND_ENDINGS = frozenset({"remote_error", "needs_input", "cancelled", "truncated"})


class Inspector(Feed):
    """A feed that reads on past the ending, and never resumes: a drop is something to report."""

    def __init__(self, source: Source, settings: Settings) -> None:
        super().__init__(source, settings)
        self.findings = Findings(source.secrets)
        self.findings.start_over(self.dialect or "native")
        self.is_live = getattr(source, "may_wait", True)
        limits = settings.options.get("limits") or Limits()
        self.framer = self._decoder.framer
        self._as_sent = Framer(limits.frame_bytes, native.recognises)  # the decoder hands over events alone
        self._frames: list[Frame] = []
        self._ended_at: float | None = None

    @property
    def dialect(self) -> str | None:
        return self._decoder.dialect

    @property
    def finished(self) -> bool:
        return self._closed

    @property
    def last_event_id(self) -> str:
        return ""

    def patience(self) -> tuple[float | None, EndOfInput]:
        if self.is_live and self.settled and self.framer.framing == "sse":
            self._ended_at = self._ended_at or time.monotonic()
            return self._ended_at + AFTERWORD_SECONDS - time.monotonic(), EndOfInput()
        return super().patience()

    def feed(self, chunk: bytes | str, *, at: float | None = None) -> Changes:
        """A line completes one frame at most, so each event's frame is known."""
        whole = chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else chunk
        for line in whole.splitlines(keepends=True):
            self._frames = self._as_sent.feed(line)
            super().feed(line)
        return {}

    def _route(self, events: list[Event], at: float | None) -> Changes:
        for event in events:
            match event.data:
                case Recognised(dialect):  # the frames so far were held to the wrong protocol's rules
                    self.findings.start_over(dialect)
                case Caution(code, message):  # also when no run is open to be warned
                    self._note(code, message, event.run)
                    continue
                case EndOfInput(message, code=code):
                    if code == "limit_exceeded" and self.settled:  # with no run left to fail
                        self._note(code, message or "", None)
                case _ if self._is_late(event):
                    # Other protocols have trailers, and may follow an error with a normal finish.
                    if self.dialect == "native" or isinstance(event.data, Text | Progress):
                        self._note("after_ending", "An event came after the run had ended.", event.run)
                case Rejected(code, message) if event.name not in ENDINGS:
                    self._note(code, message, event.run)
            super()._route([event], at)
        return {}

    def _is_late(self, event: Event) -> bool:
        """Whether the event is for a run that has ended. A stray line is for none."""
        if self._decoder.holds_one_run:
            return self.has_ended(None)
        return (event.run is not None or event.name in DATA_MODELS) and self.has_ended(event.run)

    def _fold(self, key: RunKey, events: list[Event]) -> None:
        for event in events:
            before = self._states[key]
            super()._fold(key, [event])
            if self._states[key] is not before:
                self._compare(event, before._run, self._states[key]._run)

    def _compare(self, event: Event, before: Run, after: Run) -> None:
        def note(code: str, message: str) -> None:
            self._note(code, message, after.run_id)

        # A run keeps only the first message of each code, so the warnings are taken as they come.
        for code, (message, _) in after.warnings.items():
            if code not in ("invalid_event", "unknown_event"):
                note(code, message)
        after.warnings.clear()
        if after.duplicate > before.duplicate:
            note("id_reused", "An event has the id of an earlier event.")
        if after.stale > before.stale:
            note("out_of_order", "An update has a lower id than an earlier one of its stage.")
        if event.name == "error" and (problem := self._fault_in_error()):
            note("invalid_event", f"The frame is invalid: {problem}.")
        if event.name == "result":  # an error or a stop is expected to interrupt stages
            for stage in before.stages.in_order:
                if stage.status == "running":
                    note("stage_left_running", f'The stage "{quote(stage.key, 60)}" is still running.')
        if after.error and after.error.code not in _SOUND_ENDINGS:
            stops_short = "invalid_event" if event.name == "stop" else "no_ending"
            note(stops_short if after.error.code == "no_result" else after.error.code, after.error.message)

    def _fault_in_error(self) -> str | None:
        """Readers make the best of any error, so that none is lost. A producer should still send it right."""
        frame = self._frames[0] if self._frames else self._as_sent.close()
        if self.dialect != "native" or frame is None:
            return None
        try:
            Error.model_validate(frame.data if frame.name == "error" else frame.data.get("data"))
        except ValidationError as error:
            first = error.errors()[0]
            return f"{first['loc'][0]}: {first['msg']}" if first["loc"] else "data: must be an object"
        except ValueError as error:
            return str(error)
        return None

    def _note(self, code: str, message: str, run_id: str | None) -> None:
        self.findings.add(code, message, self.framer.count, run_id)
