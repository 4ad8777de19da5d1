"""The Vercel AI SDK's UI message stream."""

from progress_core.dialects.json_dialect import Json, TypedDialect, fields, report_error
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_REASONS: Reasons = {
    "stop": "success",
    None: "success",  # the reason is optional, and version 5 sends none
    "tool-calls": "needs_input",
    "length": "truncated",
    "content-filter": "failed",
    "error": "failed",
}


class Vercel(TypedDialect):
    name = "vercel"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._messages: list[list[str]] = [[]]  # the deltas of each, since a step can be taken back
        self._step_begins = 0
        self._step_calls: list[str] = []

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        return frame.name in (None, "message") and super().recognises(frame)

    @staticmethod
    def matches(event: Json) -> bool:
        match event["type"]:
            case "start":
                return event.keys() <= {"type", "messageId", "messageMetadata"}
            case "error":
                return "errorText" in event
            case kind:
                return kind == "start-step" or bool(
                    kind.startswith(("text-", "reasoning-", "tool-input-", "tool-output-"))
                )

    def take(self, event: Json) -> None:
        match event["type"]:
            case "text-delta":
                self.run.text(event["delta"])
                self._messages[-1].append(event["delta"])
            case "start" | "text-start":
                self._new_message()
            case "start-step":
                self._new_message()
                self._step_begins, self._step_calls = len(self._messages) - 1, []
            case "reset-step":
                self._reset_step()
            case "tool-input-start" | "tool-input-available":
                self._start(event)
            case "tool-input-delta":
                self.run.add_details(event["toolCallId"], event["inputTextDelta"])
            case "tool-input-error":
                self._start(event)
                self.run.finish(event["toolCallId"], status="failed", details=event.get("errorText"))
            case "tool-output-available" if not event.get("preliminary"):
                self.run.finish(event["toolCallId"])
            case "tool-output-error" | "tool-output-denied":
                self.run.finish(
                    event["toolCallId"], status="failed", details=event.get("errorText", "denied")
                )
            case "message-metadata":
                self._count(event)
            case "finish":
                self._count(event)
                self._end(event.get("finishReason"))
            case "abort":
                self.run.stop("cancelled", event.get("reason"))
            case "error":
                report_error(self.run, event.get("errorText"))

    def _new_message(self) -> None:
        self.run.new_message()
        self._messages.append([])

    def _start(self, event: Json) -> None:
        self.run.start(event["toolCallId"], event["toolName"], details=event.get("input"))
        self._step_calls.append(event["toolCallId"])

    def _reset_step(self) -> None:
        for call_id in filter(self.run.is_open, self._step_calls):
            self.run.finish(call_id, status="unfinished")
        self._step_calls = []
        self._messages[self._step_begins :] = [[]]
        self.run.replace_text(map("".join, self._messages))

    def _count(self, event: Json) -> None:
        """The protocol has no usage. Apps that send it put the SDK's own object in the metadata."""
        metadata = fields(event.get("messageMetadata"))
        usage = fields(metadata.get("totalUsage") or metadata.get("usage"))
        self.run.usage(input_tokens=usage.get("inputTokens"), output_tokens=usage.get("outputTokens"))

    def _end(self, reason: str | None) -> None:
        """Held, since a server can merge several streams into one, each with its own `finish`."""
        unanswered = self.run.open_calls.values()
        if reason == "tool-calls" and not unanswered:
            self.run.stop("truncated", "The agent ran out of steps before it answered.", hold=True)
        else:
            conclude(self.run, _REASONS, reason, unanswered=unanswered, hold=True)
