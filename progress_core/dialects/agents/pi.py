"""pi: `pi --mode json`. It ends in the same way whatever happened, so the model's last reply decides."""

import re
from typing import Self

from progress_core.dialects.agents.replies import Reply, Spending
from progress_core.dialects.agents.setbacks import end_in_error, end_retry, hold_last_error, retrying
from progress_core.dialects.agents.tools import output_tail, start_tool
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code, text_of
from progress_core.dialects.reasons import conclude, overruled
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_HTTP_ERROR = re.compile(r"(?:(\d{3}):? )?(.*)", re.DOTALL)  # the status, and then the reply's body


class Pi(TypedDialect):
    name = "pi"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._reply, self._spending = Reply(run), Spending(run)
        self._header: Json = {}
        self._last: Json | None = None  # the model's latest reply, once it is whole
        self._now: float | None = None  # in milliseconds, as far as the stream has told
        self._call_starts: dict[str, float | None] = {}

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "session", "id": str(), "timestamp": str(), "cwd": str()}:
                return True
            case {"type": "message_update", "assistantMessageEvent": dict()}:
                return True
        return event == {"type": "agent_start"}

    def begins_run(self, frame: Frame) -> bool:
        """Each session is a run, and so is each further prompt in it."""
        return frame.data["type"] == "session" or (frame.data["type"] == "agent_start" and self.run.has_ended)

    def resume(self, earlier: Self) -> None:
        self._header = earlier._header

    def take(self, event: Json) -> None:
        match event["type"]:
            case "message_update" if (update := event["assistantMessageEvent"])["type"] == "text_delta":
                self._reply.add(update["delta"])
            case "session":
                self._header = event
                self.run.at(event.get("timestamp"))
                self.run.identify(session_id=event.get("id"))
            case "agent_start":
                self.run.identify(session_id=self._header.get("id"))
                self._go_on()
            case "message_start":
                self._message_began(event["message"])
            case "message_end" if event["message"]["role"] == "assistant":
                self._replied(event["message"])
            case "tool_execution_start":
                cwd = str(self._header.get("cwd") or "")
                start_tool(self.run, event["toolCallId"], event["toolName"], event.get("args"), cwd=cwd)
                self._call_starts[event["toolCallId"]] = self._now
            case "tool_execution_end":
                self._call_ended(event)
            case "auto_retry_start":
                self._retry(event)
            case "compaction_end" | "auto_compaction_end":
                self._count(fields(fields(event.get("result")).get("usage")))
                if event.get("willRetry"):
                    self._reply.correct("")
            case "agent_end" if not event.get("willRetry"):
                self._end(hold=True)  # older releases say neither `willRetry` nor `agent_settled`
            case "agent_settled" if event.get("aborted"):
                self.run.withdraw_ending()
                conclude(self.run, "aborted")
            case "agent_settled":
                self._end(hold=False)

    def _go_on(self) -> None:
        self._last = None
        self.run.withdraw_ending()
        self.run.begin()

    def _tell_time(self, start: object, duration: object) -> None:
        if isinstance(start, int | float) and isinstance(duration, int | float):
            self._now = start + duration
            self.run.at(self._now)

    def _message_began(self, message: Json) -> None:
        if message["role"] in ("assistant", "toolResult"):  # a queued prompt's time is when it was typed
            self._tell_time(message.get("timestamp"), 0)
        if message["role"] == "assistant":
            self._go_on()
            self._reply.begin_next()

    def _replied(self, message: Json) -> None:
        self._tell_time(message.get("timestamp"), message.get("durationMs"))
        self._reply.correct(text_of(message["content"]))
        self._last = message
        self._count(fields(message.get("usage")))
        self.run.identify(model=message.get("model"))
        if message.get("stopReason") == "error":
            self._end(hold=True)
        else:
            end_retry(self.run)

    def _count(self, usage: Json) -> None:
        inputs = [usage.get("input"), usage.get("cacheRead"), usage.get("cacheWrite")]
        self._spending.add(inputs, [usage.get("output")], fields(usage.get("cost")).get("total"))

    def _call_ended(self, event: Json) -> None:
        call_id = event["toolCallId"]
        self._tell_time(self._call_starts.pop(call_id, None), event.get("durationMs"))
        if event.get("isError"):
            output = text_of(fields(event.get("result")).get("content"))
            self.run.finish(call_id, event.get("toolName"), status="failed", details=output_tail(output))
        else:
            self.run.finish(call_id, event.get("toolName"))

    def _retry(self, event: Json) -> None:
        status, message = _status_and_message(event.get("errorMessage"))
        self._reply.correct("")
        self.run.withdraw_ending()
        retrying(self.run, status, event.get("attempt"), event.get("maxAttempts"))
        hold_last_error(self.run, message)

    def _end(self, *, hold: bool) -> None:
        reply = self._last or {}
        reason = overruled(reply.get("stopReason"), reply.get("rawStopReason"))
        if not hold:
            end_retry(self.run, "failed")
        if reason == "error":
            status, message = _status_and_message(reply.get("errorMessage"))
            end_in_error(self.run, message, reply.get("rawStopReason") or status, hold=hold)
        elif not reply:
            self.run.stop("unknown", "The agent ended without a reply from the model.", hold=hold)
        elif reason == "toolUse" or (reason == "stop" and _has_call(reply)):
            message = "The agent stopped at a tool call, before the model had answered."
            self.run.stop("unknown", message, hold=hold)
        else:
            conclude(self.run, reason, result=self._reply.text, hold=hold)


def _has_call(reply: Json) -> bool:
    return any(fields(block).get("type") == "toolCall" for block in reply["content"])


def _status_and_message(error: str | None) -> tuple[str | None, str]:
    parts = _HTTP_ERROR.match(error or "")
    assert parts
    return parts[1], " ".join(filter(None, (parts[1], str(message_and_code(parts[2])[0]))))
