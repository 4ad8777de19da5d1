"""What every dialect needs to write native events: open calls, message breaks, a held ending."""

from io import StringIO
from typing import Any, Literal

from progress_core.events import (
    MAX_NAME,
    Caution,
    Data,
    EndOfInput,
    Error,
    Progress,
    Result,
    Stop,
    Text,
    Usage,
)
from progress_core.json_values import quote
from progress_core.lifecycle import StageStatus

_DETAIL_LENGTH = 300


class Transcript:
    """A run as a dialect tells it. Each method writes native events.

    An ending takes effect at once. With `hold=True` it waits for `release()`, `[DONE]` or the end of the
    input, and a later ending replaces it.
    """

    def __init__(self, *, tool_details: bool = False) -> None:
        self._tool_details = tool_details
        self._written: list[Data] = []
        self._text = StringIO(newline="")
        self._break_due = False
        self._open: dict[str, str] = {}  # call id to stage key
        self._latest: dict[str, str] = {}  # the same, also after the call has ended
        self._stage_count = 0
        self._held: Data | Literal["the text"] | None = None
        self._lost: str | None = None

    def text(self, delta: str) -> None:
        """Add to the answer."""
        if delta == "":
            return
        if self._break_due and self._text.tell():
            delta = "\n\n" + delta
        self._written.append(Text(delta=delta))
        self._text.write(delta)
        self._break_due = False

    def new_message(self) -> None:
        """Set any further text apart by a blank line."""
        self._break_due = True

    def start(self, call_id: str, label: str, *, parent: str | None = None, details: Any = None) -> None:
        """Open a stage for a call, or update the one that is open. `parent` is another call's id.

        `details` (arguments, a command) is shown only to users who ask for tool details.
        """
        self._progress(call_id, "running", label, parent, details)
        self.new_message()

    def finish(
        self, call_id: str, label: str | None = None, *, status: StageStatus = "done", details: Any = None
    ) -> None:
        """End a call's stage. An end without a start still makes one."""
        self._progress(call_id, status, label, None, details)
        del self._open[call_id]

    def usage(
        self, input_tokens: int | None = None, output_tokens: int | None = None, cost_usd: float | None = None
    ) -> None:
        """Give the run's totals so far."""
        self._written.append(Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd))

    def warn(self, code: str, message: str) -> None:
        self._written.append(Caution(code, quote(message, _DETAIL_LENGTH)))

    def succeed(self, result: Any = None, *, hold: bool = False) -> None:
        """The protocol's own success signal came. Without a `result`, the text is the result."""
        self._end("the text" if result is None else Result(value=result), hold)

    def fail(self, message: Any, code: Any = None, *, hold: bool = False) -> None:
        text = quote(message or "The server reported an error without a message.", 2000)
        self._end(Error(message=text, code=None if code is None else quote(code)), hold)

    def stop(
        self,
        reason: Literal["cancelled", "needs_input", "truncated", "unknown"],
        message: str | None = None,
        *,
        hold: bool = False,
    ) -> None:
        """The run ended without a result. An `unknown` reason leaves it `incomplete`."""
        text = quote(message, 2000) if message else None
        unknown = EndOfInput(text, code="no_result")
        self._end(unknown if reason == "unknown" else Stop(reason=reason, message=text), hold)

    def release(self) -> None:
        """Let the held ending take effect, if there is one."""
        ending, self._held = self._held, None
        if isinstance(ending, str):
            lost = EndOfInput(f"Part of the answer may be missing. {self._lost}", code="lost_data")
            ending = lost if self._lost else Result(value=self._text.getvalue())
        if ending is not None:
            self._written.append(ending)

    def _end(self, ending: Data | Literal["the text"], hold: bool) -> None:
        self._held = ending
        if not hold:
            self.release()

    def _progress(
        self, call_id: str, status: StageStatus, label: str | None, parent: str | None, details: Any
    ) -> None:
        key = self._open.get(call_id)
        if key is None:  # a new call, even if its id has been used before
            self._stage_count += 1
            key = quote(call_id, MAX_NAME - 20) or "call"
            if call_id in self._latest or key != call_id:
                key += f"#{self._stage_count}"
        self._written.append(
            Progress(
                stage=key,
                status=status,
                label=quote(label or "", MAX_NAME) or None,
                parent=self._latest.get(parent) if parent else None,
                detail=quote(details, _DETAIL_LENGTH) if details and self._tool_details else None,
            )
        )
        self._open[call_id] = self._latest[call_id] = key
