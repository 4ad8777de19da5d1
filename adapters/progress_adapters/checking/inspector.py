"""Give a stream to the reducer one event at a time, and note what it objects to."""

import time

from pydantic import ValidationError

from progress_adapters.checking.findings import Findings
from progress_adapters.sources.base import Delivery, Notice, Source
from progress_adapters.watching.feed import Feed, Settings, Update
from progress_core import EndOfInput, Event, Frame, Limits, RunView
from progress_core.events import DATA_MODELS, ENDINGS, Error, Progress, Recognised, Rejected, Text, Warned
from progress_core.json_values import quote
from progress_core.reducer import Outcome
from progress_core.router import RunKey
from progress_core.wire.framing import Framer
from progress_core.wire.parsing import is_native, read_frame

# How long a live SSE stream is read past its ending. Some servers never close one.
PAST_ENDING_SECONDS = 1

# Endings that a sound producer may send. Any other error code is a fault of the stream.
_SOUND_ENDINGS = frozenset({"remote_error", "needs_input", "cancelled", "truncated"})


class Inspector(Feed):
    """A feed that reads on past the ending, and never resumes: a drop is a fault."""

    last_event_id = ""

    def __init__(self, source: Source, settings: Settings) -> None:
        super().__init__(source, settings)
        self.framer = self.router.decoder.framer
        self.findings = Findings(self.secrets)
        self.findings.start_over(self.dialect or "native")
        limits = settings.options.get("limits") or Limits()
        self._as_sent = Framer(limits.frame_bytes, is_native)  # the decoder hands over events alone
        self._frames: list[Frame] = []
        self._ended_at: float | None = None

    @property
    def dialect(self) -> str | None:
        return self.router.decoder.dialect

    @property
    def views(self) -> list[RunView]:
        return [tracker.view for tracker in self.router.trackers.values()]

    def next_timeout(self) -> tuple[float | None, EndOfInput]:
        if self.source.may_wait and self.settled and self.framer.framing == "sse":
            self._ended_at = self._ended_at or time.monotonic()
            return self._ended_at + PAST_ENDING_SECONDS - time.monotonic(), EndOfInput(code="timeout")
        return super().next_timeout()

    def take(self, delivery: Delivery) -> list[Update]:
        if isinstance(delivery, bytes):
            for line in delivery.splitlines(keepends=True):  # so that each event's frame is known
                self._frames = self._as_sent.feed(line)
                self._inspect(self.decode(line))
        elif not isinstance(delivery, Notice):
            self._inspect(self.decode(delivery))
        self.finished = self.router.closed
        return []

    def _inspect(self, events: list[Event]) -> None:
        for event in () if self.router.closed else events:
            match event.data:
                case Recognised(dialect) if self.router.unnamed is None:
                    self.findings.start_over(dialect)  # the frames so far were held to the wrong rules
                case Warned(code, message):  # also when no run is open to be warned
                    self._note(code, message, event.run)
                    continue
                case EndOfInput(message, code=code) if self.settled:  # with no run left to fail
                    if code == "limit_exceeded":
                        self._note(code, message or "", None)
                    self.router.closed = event.id is None
                    continue
            is_late = self._is_late(event)
            if isinstance(event.data, Rejected) and event.name not in ENDINGS and not is_late:
                self._note(event.data.code, event.data.message, event.run)
            changes = self.router.route([event])
            # Other protocols have trailers, and may follow an error with a normal finish.
            is_no_trailer = self.dialect == "native" or isinstance(event.data, Text | Progress)
            if is_late and is_no_trailer and not changes:
                self._note("after_ending", "An event came after the run had ended.", event.run)
            for key, outcomes in changes.items():
                for outcome in outcomes:
                    self._judge(key, outcome)
                if self.router.has_ended(key):
                    self._judge_ending(self.router.trackers[key].view, event)

    def _is_late(self, event: Event) -> bool:
        """Whether the event is for a run that has ended. A stray line is for none."""
        if self.framer.framing == "sse" or self.dialect not in (None, "native"):
            return self.router.has_ended(self.router.unnamed)
        is_of_a_run = event.run is not None or event.name in DATA_MODELS
        return is_of_a_run and self.router.has_ended(event.run or self.router.unnamed)

    def _judge(self, key: RunKey, outcome: Outcome) -> None:
        run_id = outcome.event.run or (key if isinstance(key, str) else None)
        for warning in outcome.warnings:
            if warning.code not in ("invalid_event", "unknown_event"):  # noted as they came
                self._note(warning.code, warning.message, run_id)
        if outcome.effect == "duplicate":
            self._note("id_reused", "An event has the id of an earlier event.", run_id)
        if outcome.effect == "stale":
            self._note("out_of_order", "An update has a lower id than an earlier one of its stage.", run_id)
        if outcome.event.name == "error" and (problem := self._fault_in_error()):
            self._note("invalid_event", f"The frame is invalid: {problem}.", run_id)
        if outcome.event.name == "result":  # an error or a stop is expected to interrupt stages
            for stage in outcome.stages:
                self._note(
                    "stage_left_running", f'The stage "{quote(stage.key, 60)}" is still running.', run_id
                )

    def _judge_ending(self, view: RunView, last: Event) -> None:
        if view.error and (code := view.error.code) not in _SOUND_ENDINGS:
            stops_short = "invalid_event" if last.name == "stop" else "no_ending"
            self._note(stops_short if code == "no_result" else code, view.error.message, view.run_id)

    def _fault_in_error(self) -> str | None:
        """What is wrong with an error's data. Readers accept any, but a producer should send it right."""
        if self.dialect != "native":
            return None
        frames = self._frames or filter(None, [self._as_sent.close()[1]])  # an array may be all on one line
        frame = next(
            (frame for frame in frames for event in read_frame(frame) if event.name == "error"), None
        )
        if frame is None:
            return None
        self._frames = [later for later in self._frames if later.number > frame.number]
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
