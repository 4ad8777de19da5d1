"""Where a transcript writes and a translator reads: the events so far, and the rules of a held ending."""

from progress_core.dialects.calls import DETAIL_LENGTH, Calls
from progress_core.dialects.message import Message
from progress_core.dialects.plans import Plan
from progress_core.dialects.text_parts import TextParts
from progress_core.events import Data, EndOfInput, Error, Result, Stop, Warned
from progress_core.json_values import quote

Ending = Result | Error | Stop | EndOfInput


class Outbox:
    def __init__(self, hides_thinking: bool) -> None:
        self.events: list[Data | str] = []  # a delta is kept bare, since most of a stream is that
        self.text = TextParts(self.events, hides_thinking)
        self.calls = Calls()
        self.plans: dict[str, Plan] = {}
        self.lost: str | None = None  # why part of the answer may be missing
        self.held: Ending | None = None
        self.ending: list[Data] = []  # once it is released: its warnings, and then itself
        self.has_ended = False
        self.at: float | None = None  # the latest time that the stream has given
        self.earlier: dict[int, float] = {}  # the times of events that precede their frame, by position
        self._is_assembled = False

    def go_on(self) -> None:
        """The run goes on, so a held success or question was not its end."""
        if is_orderly(self.held):
            self.held = None

    def end(self, ending: Ending, *, hold: bool, assembled: bool = False) -> None:
        if isinstance(ending, Error) or is_orderly(self.held) or not isinstance(self.held, Error | Stop):
            self.held, self._is_assembled = ending, assembled
        if not hold:
            self.release()

    def release(self) -> None:
        """Write all that was kept back: text, arguments, and last the ending."""
        self.text.finish()
        self.events += [call.report() for call in self.calls.open.values() if call.has_new_detail]
        ending, self.held = self.held, None
        if ending and not self.ending:
            self.ending = self._checked(ending) if isinstance(ending, Result) else [ending]
            self.has_ended = True

    def _checked(self, result: Result) -> list[Data]:
        if self._is_assembled and self.lost:
            return [EndOfInput(f"Part of the answer may be missing. {self.lost}", code="lost_data")]
        value, is_thinking = result.value, False
        if value is None:
            value, is_thinking = self.text.whole, self.text.is_thinking
        elif isinstance(value, str):
            message = Message(self.text.hides_thinking)
            message.add(value)
            message.flush()
            value, is_thinking = message.text, message.is_thinking
        if is_thinking:
            return [EndOfInput("The answer ended inside its <think> block.", code="no_result")]
        warnings = []
        if isinstance(value, str) and not value.strip():
            warnings.append(Warned("empty_result", "The run succeeded, but its answer is empty."))
        if steps := [
            step for plan in self.plans.values() if not plan.stage.parent for step in plan.open_steps
        ]:
            listed = quote("; ".join(map(str, steps)), DETAIL_LENGTH)
            warnings.append(Warned("plan_unfinished", f"The agent left steps of its plan open: {listed}."))
        return [*warnings, Result(value=value)]


def is_orderly(ending: object) -> bool:
    """Whether this is a success or a question: an ending that more of the run can follow."""
    return isinstance(ending, Result) or (isinstance(ending, Stop) and ending.reason == "needs_input")
