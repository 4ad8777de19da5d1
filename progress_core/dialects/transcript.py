"""The verbs with which a dialect writes native events."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any, Literal

from pydantic_core import SchemaValidator, core_schema, to_jsonable_python

from progress_core.dialects.calls import DETAIL_LENGTH, one_line
from progress_core.dialects.outbox import Outbox
from progress_core.dialects.plans import Plan
from progress_core.events import MAX_DETAIL, EndOfInput, Error, Note, Progress, Result, Stop, Usage, Warned
from progress_core.json_values import quote

_RFC_3339 = SchemaValidator(core_schema.datetime_schema(tz_constraint="aware"))


class Transcript:
    """A run as a dialect tells it. Each method writes native events.

    An ending takes effect at once. With `hold=True` it waits for `[DONE]` or the end of the input, and a
    later ending replaces it. A held success or `needs_input` is dropped if the run goes on with more text, a
    message or a call. A held failure, cancellation or truncation gives way only to a failure.
    """

    def __init__(
        self,
        _outbox: Outbox | None = None,
        /,
        *,
        tool_details: bool = False,
        text_from: frozenset[str] | None = None,
        hides_thinking: bool = True,
    ) -> None:
        self._outbox = _outbox or Outbox(hides_thinking)
        self.tool_details = tool_details
        self.directory = ""  # the agent's working directory, for a stream that does not tell it
        self.text_from = text_from  # the nodes or agents whose text counts, if the user named them
        self._events = self._outbox.events
        self._calls = self._outbox.calls
        self._usage: dict[str, Any] = {}
        self._identity: dict[str, str] = {}

    @property
    def has_ended(self) -> bool:
        """Whether an ending has taken effect. One that is held has not."""
        return self._outbox.has_ended

    @property
    def time(self) -> float | None:
        """The latest time that was given to `at`, in seconds."""
        return self._outbox.at

    def at(self, time: object) -> None:
        """Give this frame's time, in RFC 3339 or as epoch seconds or milliseconds."""
        if (seconds := _seconds(time)) is not None:
            self._outbox.at = seconds

    def backdate(self, time: object) -> None:
        """What was written last happened at this earlier time, such as the start of a call that has ended."""
        if self._events and (seconds := _seconds(time)) is not None:
            self._outbox.earlier[len(self._events) - 1] = seconds

    def begin(self) -> None:
        """The run has started, though there is nothing to show yet."""
        self._events.append("")

    def text(self, delta: str, *, part: Hashable = None, replace: bool = False) -> None:
        """Add to the current message, or to the `part` of this name. With `replace`, it starts afresh.

        Parts may take turns. They stand in the order in which they began, and `""` is enough to begin one.
        """
        outbox = self._outbox
        if outbox.held and delta != "":
            outbox.go_on()
        if replace:
            outbox.text.replace(delta, part)
        else:
            outbox.text.add(delta, part)

    def new_message(self) -> None:
        """Set any further text apart by a blank line."""
        self._outbox.go_on()
        self._outbox.text.end_message()

    def replace_text(self, messages: Iterable[str]) -> None:
        """Make these messages the whole text. The last of them stays open."""
        self._outbox.text.replace_all(list(messages))

    def lose(self, reason: str) -> None:
        """Part of the answer may be missing. A result that is put together from it will be `lost_data`."""
        self._outbox.lost = self._outbox.lost or reason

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
        self._outbox.go_on()
        call = self._calls.opened(call_id, label, parent)
        call.status, call.kind, call.subject = "running", kind or call.kind, subject or call.subject
        if details and self.tool_details:
            call.arguments = one_line(details)
        if call.parent is None:
            self.new_message()
        self._events.append(call.report())

    def plan(self, call_id: str, label: str, *, parent: str | None = None) -> None:
        """Show work that has not begun."""
        self._events.append(self._calls.opened(call_id, label, parent).report())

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
        plans = self._outbox.plans
        if plan_id not in plans:
            plans[plan_id] = Plan(self._calls, plan_id, label, parent)
        self._events += plans[plan_id].update(steps)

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
        self._outbox.go_on()
        call = self._calls.opened(call_id, label)
        call.status, call.kind, call.subject = "running", kind or call.kind, subject or call.subject
        self._events.append(call.report(completed, total))

    def report(self, progress: Progress, *, parent: str | None = None) -> None:
        """Pass on a stage that the agent's own code sent. If it names no parent, it is under this call."""
        above = self._calls.latest.get(parent) if parent and not progress.parent else None
        self._events.append(progress.model_copy(update={"parent": above.key}) if above else progress)

    def add_details(self, call_id: str, piece: str = "", *, last: bool = False) -> None:
        """Collect an open call's arguments. They are shown after the `last` piece, or when it ends."""
        if self.tool_details and (call := self._calls.open.get(call_id)):
            call.arguments = (call.arguments + piece)[: 2 * DETAIL_LENGTH]
            if last and call.has_new_detail:
                self._events.append(call.report())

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
        if details and self.tool_details:
            call.output = one_line(details)
        self._events.append(call.report())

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
            self._events.append(Usage(**totals))

    def identify(self, *, model: str | None = None, session_id: str | None = None) -> None:
        """Say which model answers, or in which session. What is not a name is left out."""
        for field, sent in ("model", model), ("session_id", session_id):
            if sent and sent != self._identity.get(field) and isinstance(sent, str):
                self._identity[field] = sent
                self._events.append(Note.model_validate({field: sent}))

    def warn(self, code: str, message: str) -> None:
        """Add a warning to the view. In strict mode the run can then not succeed."""
        self._events.append(Warned(quote(code), quote(message, DETAIL_LENGTH)))

    def withdraw_ending(self) -> None:
        """Drop the held ending, even a failure: the agent is trying again."""
        self._outbox.held = None

    def release_ending(self) -> None:
        """Let the held ending take effect now."""
        self._outbox.release()

    def succeed(self, result: Any = None, *, assembled: bool = False, hold: bool = False) -> None:
        """The protocol's own success signal came. `result` is JSON, a pydantic model or a dataclass.

        With `None`, the text is the result: where `None` means that there is no output, call `stop`.
        `assembled` says that `result` was put together from earlier frames, so that it needs them all.
        """
        with suppress(ValueError):  # the reducer says what is wrong with it
            result = to_jsonable_python(result, by_alias=True)
        self._outbox.end(Result(value=result), hold=hold, assembled=assembled or result is None)

    def fail(self, message: Any, code: Any = None, *, hold: bool = False) -> None:
        """The server reported an error, with its own `code` if it has one."""
        text = quote(message or "The server reported an error without a message.", MAX_DETAIL)
        self._outbox.end(Error(message=text, code=None if code is None else quote(code)), hold=hold)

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
            self._outbox.end(EndOfInput(text, code="no_result" if reason == "unknown" else reason), hold=hold)
        else:
            self._outbox.end(Stop(reason=reason, message=text), hold=hold)


def _seconds(time: object) -> float | None:
    if isinstance(time, str):
        try:
            return float(_RFC_3339.validate_python(time).timestamp())
        except (ValueError, OverflowError):
            return None
    if isinstance(time, int | float) and 1 < time < 1e14:
        return time / 1000 if time > 1e11 else float(time)  # 1e11 seconds would be the year 5138
    return None
