"""The Vercel AI SDK's UI message stream."""

from progress_core.dialects.json_dialect import (
    JOINED_LATE,
    OUTPUT_ACCEPTED,
    Json,
    TypedDialect,
    fields,
    report_error,
)
from progress_core.dialects.reasons import asks_for_a_tool, conclude, limit_reached
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame

_TELLING_TYPES = {
    "start-step",
    *(f"{part}-{step}" for part in ("text", "reasoning") for step in ("start", "delta", "end")),
    *(f"tool-input-{step}" for step in ("start", "delta", "available", "error")),
    *(f"tool-output-{step}" for step in ("available", "error", "denied")),
}


class Vercel(TypedDialect):
    name = "vercel"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._began = False
        self._parts: dict[str | None, object] = {}  # by id, which a later part may use again
        self._unnamed: object = None
        self._step_parts: list[object] = []  # since a step can be taken back
        self._step_calls: list[str] = []
        self._inputs: Json = {}  # of the open calls
        self._approvals: dict[str | None, str] = {}  # the call that each is about
        self._output: object = None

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
                return kind in _TELLING_TYPES

    def begins_run(self, frame: Frame) -> bool:
        return self.run.has_ended and frame.data["type"] == "start"

    def take(self, event: Json) -> None:
        match event["type"]:
            case "text-delta":
                self.run.text(event["delta"], part=self._parts.get(event.get("id")) or self._unannounced())
            case "text-start":
                self.run.new_message()
                self._parts[event.get("id")] = self._begin_part()
            case "start" | "start-step":
                self.run.new_message()
                self._count(event)
                self._began, self._step_parts, self._step_calls, self._output = True, [], [], None
            case "text-end":
                self._parts.pop(event.get("id"), None)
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
                self.run.finish(event["toolCallId"], kind="tool")
                arguments = self._inputs.pop(event["toolCallId"], None)
                if event.get("output") == OUTPUT_ACCEPTED:
                    self._output = arguments
            case "tool-output-error" | "tool-output-denied":
                self.run.finish(
                    event["toolCallId"],
                    status="failed",
                    details=event.get("errorText", "denied"),
                    kind="tool",
                )
            case "tool-approval-request":
                self._approvals[event.get("approvalId")] = event["toolCallId"]
            case "tool-approval-response" if event.get("approved") is False:  # no output need follow
                if call_id := self._approvals.pop(event.get("approvalId"), None):
                    self.run.finish(call_id, status="failed", details=event.get("reason") or "denied")
            case "message-metadata":
                self._count(event)
            case "finish":
                self._count(event)
                self._end(event.get("finishReason"))
            case "abort":
                self.run.stop("cancelled", event.get("reason"))
            case "error":
                report_error(self.run, event.get("errorText") or event.get("message") or event.get("error"))

    def _begin_part(self) -> object:
        self._step_parts.append(part := object())
        self.run.text("", part=part)
        return part

    def _unannounced(self) -> object:
        """The part of a delta that had no `text-start`. Some servers send none, or a new id each time."""
        if not (self._began or self._step_parts):
            self.run.lose(JOINED_LATE)
        if self._unnamed not in self._step_parts[-1:]:
            self._unnamed = self._begin_part()
        return self._unnamed

    def _start(self, event: Json) -> None:
        self.run.start(event["toolCallId"], event["toolName"], details=event.get("input"), kind="tool")
        self._inputs[event["toolCallId"]] = event.get("input")
        self._step_calls.append(event["toolCallId"])
        self._unnamed = None

    def _reset_step(self) -> None:
        for call_id in filter(self.run.is_open, self._step_calls):
            self.run.finish(call_id, status="unfinished")
        for part in self._step_parts:
            self.run.text("", part=part, replace=True)
        self._parts, self._step_parts, self._step_calls, self._output = {}, [], [], None

    def _count(self, event: Json) -> None:
        """The protocol has no usage or model. Apps that send them put them in the metadata."""
        metadata = fields(event.get("messageMetadata"))
        self.run.identify(model=metadata.get("model"))
        report_usage(self.run, metadata.get("totalUsage") or metadata.get("usage"))

    def _end(self, reason: str | None) -> None:
        """Held, since a server can merge several streams into one, each with its own `finish`."""
        unanswered = self.run.open_calls.values()
        if asks_for_a_tool(reason) and not unanswered:
            if self._output is None:
                limit_reached(self.run, "steps", hold=True)
                return
            reason = None
        # The reason is optional, and version 5 sends none.
        conclude(self.run, reason, {None: "success"}, unanswered=unanswered, result=self._output, hold=True)
