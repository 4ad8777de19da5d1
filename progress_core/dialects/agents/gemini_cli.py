"""Gemini CLI: `gemini -p … --output-format stream-json`, or the one object of `--output-format json`."""

import re
from typing import Literal

from progress_core.dialects.agents.setbacks import (
    end_in_error,
    end_retry,
    hold_last_error,
    retrying,
    warn_of_denials,
)
from progress_core.dialects.agents.tools import output_tail, start_tool
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame

_ERRORS: Reasons = {"FatalCancellationError": "cancelled", "FatalTurnLimitedError": "truncated"}
# These are told only in the words of an `error` or a warning, and the result may still say `success`.
_LIMIT = re.compile("Maximum session turns exceeded|exceeded the token limit|^Loop detected")
_BLOCKED, _STOPPED = "Agent execution blocked", "Agent execution stopped"
# The CLI writes this in place of the output of a command that had none.
_SILENT_FAILURE = re.compile(r"Command exited with code: [1-9]\d*")
# Without `--yolo` these are left unregistered. Any other tool that is not found, the model made up.
_NEED_APPROVAL = "run_shell_command", "replace", "write_file", "web_fetch", "activate_skill"

_RETRY_PAUSE = 0.5  # the least that the CLI waits before it asks again, in seconds
# How much of a reply's opening has to come again: less in mid-line, since the lines of a list begin alike.
_OPENING, _OPENING_IN_MID_LINE = 80, 16


class _Reply:
    """The text of one reply. When its stream breaks, the CLI asks again and prints on, with no word of it.

    The one sign is that after a pause the text begins again as it first did.
    """

    def __init__(self, run: Transcript) -> None:
        self.opening = ""
        self._run = run
        self._last_delta = ""
        self._awaited = ""  # the part of the opening that `_again` has to repeat
        self._again = ""

    def paused(self) -> None:
        if not self._awaited and self.opening[2:] and re.search(r"[^\W\d_]", self.opening):
            length = _OPENING if self._last_delta.endswith("\n") else _OPENING_IN_MID_LINE
            self._awaited, self._again = self.opening[:length], ""

    def add(self, delta: str) -> None:
        self._last_delta = delta
        if len(self.opening) < _OPENING:
            self.opening = (self.opening + delta)[:_OPENING]
        if self._awaited:
            self._again += delta
            if self._again.startswith(self._awaited):
                self.opening, self._awaited = self._again[:_OPENING], ""
                retrying(self._run, None, None, None)
                end_retry(self._run)
                self._run.text(self._again, replace=True)
                return
            if not self._awaited.startswith(self._again):
                self._awaited = ""
        self._run.text(delta)


class GeminiCli(TypedDialect):
    name = "gemini-cli"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._calls: dict[str, Json] = {}  # the `tool_use` of each open call
        self._denied: list[str] = []
        self._reply = _Reply(self.run)
        self._has_called = False
        self._error: str | None = None
        self._hook: str | None = None  # why a hook stopped the work, or rejected the last reply
        self._hook_speaks = False  # it kept the model from being asked, so any text is its own
        self._picks_model = True

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        return (frame.name is None and _is_whole_output(frame.data)) or super().recognises(frame)

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "init", "session_id": _, "model": _} | {"type": "result", "status": _, "stats": _}:
                return True
        return event["type"] in ("tool_use", "tool_result") and "tool_id" in event and "timestamp" in event

    def begins_run(self, frame: Frame) -> bool:
        event = frame.data
        return event["type"] == "init" if "type" in event else _is_whole_output(event)

    def read(self, frame: Frame) -> None:
        if "type" in (event := frame.data):
            self.take(event)
        elif _is_whole_output(event):
            self._whole_output(event)
        else:
            super().read(frame)

    def take(self, event: Json) -> None:
        if "timestamp" in event:
            before = self.run.time or 0
            self.run.at(event["timestamp"])
            if (self.run.time or 0) - before >= _RETRY_PAUSE:
                self._reply.paused()
        match event["type"]:
            case "message" if event["role"] == "assistant" and not self._hook_speaks:
                text = event["content"]
                if not event.get("delta"):
                    self.run.new_message()
                    self._reply = _Reply(self.run)
                self._reply.add(text)
                self._hook = None
            case "init":
                self.run.identify(model=event.get("model"), session_id=event.get("session_id"))
                self._picks_model = str(event.get("model")).startswith("auto")
                if self.run.time:
                    self.run.begin()
            case "tool_use":
                start_tool(self.run, event["tool_id"], event["tool_name"], event.get("parameters"))
                self._calls[event["tool_id"]] = event
                self._reply, self._has_called = _Reply(self.run), True
                self._hook, self._hook_speaks = None, False
            case "tool_result":
                self._tool_result(event)
            case "error" if event.get("severity") == "warning":
                self._warning(event["message"])
            case "error":
                self._error = message_and_code(event)[0]
                hold_last_error(self.run, self._error)
            case "result":
                stats = fields(event.get("stats"))
                report_usage(self.run, stats)
                models = fields(stats.get("models"))
                self._name_busiest({name: fields(used).get("total_tokens") for name, used in models.items()})
                self._end(event["status"], fields(event.get("error")))

    def _warning(self, message: str) -> None:
        if _LIMIT.search(message):
            self._error = message
        elif message.startswith(_STOPPED):
            self._hook = message
        elif message.startswith(_BLOCKED):  # a reply that it rejects is followed by a better one
            self._hook, self._hook_speaks = message, not self._reply.opening
            self.run.text("", replace=True)
            self._reply = _Reply(self.run)
        else:
            self.run.warn("server_warning", message)

    def _tool_result(self, event: Json) -> None:
        call_id, error = event["tool_id"], fields(event.get("error"))
        call = self._calls.pop(call_id, {})
        tool = call.get("tool_name")
        self.run.new_message()
        self._reply = _Reply(self.run)
        if error.get("type") == "stop_execution":
            self._hook = error.get("message") or "A hook stopped the run."
        if event["status"] != "success":
            self.run.finish(call_id, status="failed", details=error.get("message") or event.get("output"))
            unregistered = error.get("type") == "tool_not_registered" and tool in _NEED_APPROVAL
            if unregistered or error.get("type") == "policy_violation":
                self._denied.append(tool or "a tool")
        elif tool == "run_shell_command":  # one that fails also says `success`, so only its output tells
            output = event.get("output") or ""
            status: Literal["done", "failed"] = "failed" if _SILENT_FAILURE.fullmatch(output) else "done"
            self.run.finish(call_id, status=status, details=output_tail(output))
        else:
            self.run.finish(call_id)
            if tool == "write_todos":
                todos = call["parameters"]["todos"]
                self.run.set_plan((todo["description"], todo["status"]) for todo in todos)

    def _whole_output(self, output: Json) -> None:
        self.run.identify(session_id=output.get("session_id"))
        models = fields(fields(output.get("stats")).get("models"))
        tokens = {name: fields(fields(used).get("tokens")) for name, used in models.items()}
        counts = [(used.get("prompt"), used.get("candidates")) for used in tokens.values()]
        report_usage(
            self.run, *({"input_tokens": read, "output_tokens": written} for read, written in counts)
        )
        self._name_busiest({name: used.get("total") for name, used in tokens.items()})
        self._reply.add(output.get("response") or "")
        for warning in output.get("warnings") or ():
            self._warning(warning)  # a rejected reply is joined to the next, so neither can be shown
        self._end("error" if output.get("error") else "success", fields(output.get("error")))

    def _name_busiest(self, tokens: Json) -> None:
        if self._picks_model and tokens:
            self.run.identify(model=max(tokens, key=lambda model: tokens[model] or 0))

    def _end(self, status: str, error: Json) -> None:
        warn_of_denials(self.run, self._denied)
        message, code = message_and_code(error or self._error)
        if error.get("type") in _ERRORS:
            conclude(self.run, error["type"], _ERRORS, message=message)
        elif error.get("type") in (None, "INVALID_STREAM") and _LIMIT.search(str(message)):
            self.run.stop("truncated", message)
        elif status == "error" or self._error:
            end_in_error(self.run, message, code)
        elif self._hook:
            self.run.fail(self._hook, "blocked_by_hook")
        elif status != "success" or self._reply.opening:
            conclude(self.run, status)
        elif self._has_called:
            self.run.stop(
                "truncated",
                "No answer followed the last tool call. Gemini CLI stops so when the context is full.",
            )
        else:
            self.run.stop("unknown", "No answer came: the prompt is too large, or a hook stopped the run.")


def _is_whole_output(event: Json) -> bool:
    match event:
        case {"response": str(), "stats": {"models": dict()}}:
            return "type" not in event
        case {"session_id": _, "error": {"type": _, "message": _}}:
            return event.keys() <= {"session_id", "error", "stats", "warnings"}
    return False
