"""What every dialect needs to write native events: open calls, message breaks, a held ending."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from progress_core.dialects.answer import Answer
from progress_core.dialects.calls import DETAIL_LENGTH, Calls, one_line
from progress_core.dialects.plans import Plan
from progress_core.events import MAX_DETAIL, Data, EndOfInput, Error, Note, Result, Stop, Text, Usage, Warned
from progress_core.json_values import quote

_Ending = Result | Error | Stop | EndOfInput


class Transcript:
    """A run as a dialect tells it. Each method writes native events.

    An ending takes effect at once. With `hold=True` it waits for `[DONE]` or the end of the input, and a
    later ending replaces it. A held success or `needs_input` is dropped if the run goes on with more text, a
    message or a call. A held failure, cancellation or truncation gives way only to a failure.
    """

    def __init__(self, *, tool_details: bool = False, hides_thinking: bool = True) -> None:
        self._tool_details = tool_details
        self._written: list[Data | str] = []  # a delta is kept bare, since most of a stream is that
        self._answer = Answer(hides_thinking)
        self._calls = Calls()
        self._plans: dict[str, Plan] = {}
        self._usage: dict[str, Any] = {}
        self._identity: dict[str, Any] = {}
        self._held: _Ending | None = None
        self._holds_all = False
        self._assembled = False
        self._lost: str | None = None

    def text(self, delta: str) -> None:
        """Add to the answer."""
        if delta == "":
            return
        if self._held:
            self._go_on()
        if shown := self._answer.add(delta):
            self._written.append(shown)

    def new_message(self) -> None:
        """Set any further text apart by a blank line."""
        self._go_on()
        self._show(self._answer.end_message())

    def replace_text(self, messages: Iterable[str]) -> None:
        """Make these messages the whole text. The last of them stays open."""
        answer = Answer(self._answer.hides_thinking)
        for message in messages:
            answer.end_message()
            answer.add(message)
        if answer.whole != self._answer.whole:
            self._written.append(Text(delta=answer.whole, reset=bool(self._answer.whole) or None))
        self._answer = answer

    def lose(self, reason: str) -> None:
        """Part of the answer may be missing. A result that is put together from it will be `lost_data`."""
        self._lost = self._lost or reason

    @property
    def open_calls(self) -> dict[str, str]:
        """The label of each call that has not ended, by its id."""
        return {call_id: call.label or call.key for call_id, call in self._calls.open.items()}

    def is_open(self, call_id: str) -> bool:
        return call_id in self._calls.open

    def start(
        self,
        call_id: str,
        label: str | None = None,
        *,
        parent: str | None = None,
        details: Any = None,
        kind: str | None = None,
        subject: str | None = None,
    ) -> None:
        """Open a stage for a call, or update the one that is open. `parent` is another call's id.

        `details` (arguments, a command) is shown only to users who ask for tool details. The main agent's
        call ends its message; one with a parent does not. `kind` and `subject` are the stage's own.
        """
        self._go_on()
        call = self._calls.opened(call_id, label, parent)
        call.status, call.kind, call.subject = "running", kind or call.kind, subject or call.subject
        if details and self._tool_details:
            call.arguments = one_line(details)
        if call.parent is None:
            self.new_message()
        self._written.append(call.report())

    def plan(self, call_id: str, label: str, *, parent: str | None = None) -> None:
        """Show work that has not begun."""
        self._written.append(self._calls.opened(call_id, label, parent).report())

    def set_plan(
        self,
        steps: Iterable[tuple[str, str]],
        *,
        parent: str | None = None,
        plan_id: str | None = None,
        label: str = "Plan",
    ) -> None:
        """Give a whole todo list as (label, status) pairs, as often as it is sent.

        A status is `pending`, `running` or `in_progress`, `done` or `completed`, `failed`, or `unfinished`
        or `cancelled`. Any other counts as `pending`. An open step that leaves the list is `unfinished`.
        `parent` is the call of the sub-agent whose plan this is, and `plan_id` tells several plans apart.
        A success that leaves steps of the main agent's plan open warns `plan_unfinished`.
        """
        plan_id = plan_id or (f"{parent}/plan" if parent else "plan")
        if plan_id not in self._plans:
            self._plans[plan_id] = Plan(self._calls, plan_id, label, parent)
        self._written += self._plans[plan_id].update(steps)

    def progress(
        self,
        call_id: str,
        label: str | None = None,
        *,
        completed: float | None = None,
        total: float | None = None,
        kind: str | None = None,
        subject: str | None = None,
    ) -> None:
        """Say how far some work is. It opens a stage if need be, and does not end the message."""
        self._go_on()
        call = self._calls.opened(call_id, label)
        call.status, call.kind, call.subject = "running", kind or call.kind, subject or call.subject
        self._written.append(call.report(completed, total))

    def add_details(self, call_id: str, piece: str = "", *, last: bool = False) -> None:
        """Collect an open call's arguments. They are shown after the `last` piece, or when it ends."""
        if self._tool_details and (call := self._calls.open.get(call_id)):
            call.arguments = (call.arguments + piece)[: 2 * DETAIL_LENGTH]
            if last and call.detail != call.reported_detail:
                self._written.append(call.report())

    def finish(
        self,
        call_id: str,
        label: str | None = None,
        *,
        status: Literal["done", "failed", "unfinished"] = "done",
        details: Any = None,
        kind: str | None = None,
        subject: str | None = None,
    ) -> None:
        """End a call's stage. `details` (its output, why it failed) is shown after its arguments.

        An end without a start still makes a stage. With no `label`, a second end corrects the first.
        """
        known = self._calls.latest.get(call_id) if label is None else None
        call = known or self._calls.opened(call_id, label)
        self._calls.open.pop(call_id, None)
        call.status, call.kind, call.subject = status, kind or call.kind, subject or call.subject
        if details and self._tool_details:
            call.output = one_line(details)
        self._written.append(call.report())

    def usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Give the run's totals so far. What is not an amount is left out, so it cannot spoil an answer."""
        totals = dict(self._usage)
        for name, sent in (
            ("input_tokens", input_tokens),
            ("output_tokens", output_tokens),
            ("cost_usd", cost_usd),
        ):
            if isinstance(sent, int | float) and not isinstance(sent, bool) and 0 <= sent < 2**63:
                totals[name] = sent if name == "cost_usd" else int(sent)
        if totals != self._usage:
            self._usage = totals
            self._written.append(Usage(**totals))

    def identify(self, *, model: str | None = None, session_id: str | None = None) -> None:
        """Say which model answers, or in which session. What is not a name is left out."""
        for field, sent in ("model", model), ("session_id", session_id):
            if sent and sent != self._identity.get(field) and isinstance(sent, str):
                self._identity[field] = sent
                self._written.append(Note.model_validate({field: sent}))

    def warn(self, code: str, message: str) -> None:
        """Add a warning to the view. In strict mode the run can then not succeed."""
        self._written.append(Warned(quote(code), quote(message, DETAIL_LENGTH)))

    def succeed(self, result: Any = None, *, assembled: bool = False, hold: bool = False) -> None:
        """The protocol's own success signal came. `result` is JSON, a pydantic model or a dataclass.

        With `None`, the text is the result: where `None` means that there is no output, call `stop`.
        `assembled` says that `result` was put together from earlier frames, so that it needs them all.
        """
        self._assembled = assembled or result is None
        self._end(Result(value=_as_json(result)), hold)

    def fail(self, message: Any, code: Any = None, *, hold: bool = False) -> None:
        """The server reported an error, with its own `code` if it has one."""
        text = quote(message or "The server reported an error without a message.", MAX_DETAIL)
        self._end(Error(message=text, code=None if code is None else quote(code)), hold)

    def stop(
        self,
        reason: Literal["cancelled", "needs_input", "truncated", "lost_data", "unknown"],
        message: str | None = None,
        *,
        hold: bool = False,
    ) -> None:
        """The run ended without a result. The last three reasons leave it `incomplete`."""
        text = quote(message, MAX_DETAIL) if message else None
        if reason == "unknown" or reason == "lost_data":
            self._end(EndOfInput(text, code="no_result" if reason == "unknown" else reason), hold)
        else:
            self._end(Stop(reason=reason, message=text), hold)

    def _show(self, text: str) -> None:
        if text:
            self._written.append(text)

    def _go_on(self) -> None:
        if _is_orderly(self._held):
            self._held = None

    def _end(self, ending: _Ending, hold: bool) -> None:
        self._go_on()
        if isinstance(ending, Error) or not isinstance(self._held, Error | Stop):
            self._held = ending
        if not (hold or (self._holds_all and _is_orderly(self._held))):
            self._release()

    def _release(self) -> None:
        """Write all that was kept back: text, arguments, and last the ending."""
        self._show(self._answer.flush())
        for call_id in self._calls.open:
            self.add_details(call_id, last=True)
        ending, self._held = self._held, None
        if isinstance(ending, Result) and isinstance(ending := self._checked(ending), Result):
            self._warn_of_open_steps()
        if ending:
            self._written.append(ending)

    def _warn_of_open_steps(self) -> None:
        steps = [step for plan in self._plans.values() if not plan.stage.parent for step in plan.open_steps]
        if steps:
            self.warn(
                "plan_unfinished", f"The agent left steps of its plan open: {'; '.join(map(str, steps))}."
            )

    def _checked(self, result: Result) -> _Ending:
        if self._assembled and self._lost:
            return EndOfInput(f"Part of the answer may be missing. {self._lost}", code="lost_data")
        answer = self._answer
        if isinstance(result.value, str):
            answer = Answer(answer.hides_thinking)
            answer.add(result.value)
            answer.flush()
        elif result.value is not None:
            return result
        if answer.place == "thinking":
            return EndOfInput("The answer ended inside its <think> block.", code="no_result")
        return Result(value=answer.whole)


def _as_json(value: Any) -> Any:
    try:
        return to_jsonable_python(value, by_alias=True)
    except ValueError:
        return value  # the reducer says what is wrong with it


def _is_orderly(ending: _Ending | None) -> bool:
    return isinstance(ending, Result) or (isinstance(ending, Stop) and ending.reason == "needs_input")
