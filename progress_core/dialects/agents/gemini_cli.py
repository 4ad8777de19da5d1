"""Gemini CLI: `gemini -p … --output-format stream-json`."""

import re
from typing import Literal

from progress_core.dialects.agents.setbacks import warn_of_denials
from progress_core.dialects.agents.tools import output_tail, start_tool
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage

_ERRORS: Reasons = {"FatalCancellationError": "cancelled", "FatalTurnLimitedError": "truncated"}
# These limits are told only in the words of an `error`.
_LIMIT = re.compile("Maximum session turns exceeded|exceeded the token limit")
# The CLI writes this in place of the output of a command that had none.
_SILENT_FAILURE = re.compile(r"Command exited with code: [1-9]\d*")
# Without `--yolo` these are left unregistered. Any other tool that is not found, the model made up.
_NEED_APPROVAL = "run_shell_command", "replace", "write_file", "web_fetch", "activate_skill"


class GeminiCli(TypedDialect):
    name = "gemini-cli"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._calls: dict[str, Json] = {}  # the `tool_use` of each open call
        self._denied: list[str] = []
        self._error: str | None = None
        self._picks_model = True

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "init", "session_id": _, "model": _} | {"type": "result", "status": _, "stats": _}:
                return True
        return event["type"] in ("tool_use", "tool_result") and "tool_id" in event and "timestamp" in event

    def take(self, event: Json) -> None:
        match event["type"]:
            case "init":
                self.run.identify(model=event.get("model"), session_id=event.get("session_id"))
                self._picks_model = str(event.get("model")).startswith("auto")
            case "message" if event["role"] == "assistant":
                if not event.get("delta"):
                    self.run.new_message()
                self.run.text(event["content"])
            case "tool_use":
                start_tool(self.run, event["tool_id"], event["tool_name"], event.get("parameters"))
                self._calls[event["tool_id"]] = event
            case "tool_result":
                self._tool_result(event)
            case "error" if event.get("severity") == "warning":
                self.run.warn("server_warning", event["message"])
            case "error":
                self._error = message_and_code(event)[0]
                self.run.stop("unknown", f"No result came. The last error was: {self._error}", hold=True)
            case "result":
                self._count(fields(event.get("stats")))
                warn_of_denials(self.run, self._denied)
                self._end(event)

    def _tool_result(self, event: Json) -> None:
        call_id, error = event["tool_id"], fields(event.get("error"))
        call = self._calls.pop(call_id, {})
        tool = call.get("tool_name")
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

    def _count(self, stats: Json) -> None:
        report_usage(self.run, stats)
        if self._picks_model and (models := fields(stats.get("models"))):
            busiest = max(models, key=lambda model: fields(models[model]).get("total_tokens") or 0)
            self.run.identify(model=busiest)

    def _end(self, event: Json) -> None:
        error = fields(event.get("error"))
        if error.get("type") in _ERRORS:
            conclude(self.run, error["type"], _ERRORS, message=error.get("message"))
        elif not error and _LIMIT.search(str(self._error)):
            self.run.stop("truncated", self._error)
        elif event["status"] == "error" or self._error:
            message, code = message_and_code(error or self._error)
            self.run.fail(message, code)
        else:
            conclude(self.run, event["status"])
