"""Claude Code: `claude -p … --output-format stream-json`. Amp and Qwen Code print the same."""

import re
from collections.abc import Hashable
from typing import Self

from progress_core.dialects.agents.claude_conversation import SYNTHETIC, Conversation
from progress_core.dialects.agents.setbacks import (
    TOKEN_LIMITS,
    end_in_error,
    end_retry,
    retrying,
    warn_of_abandoned,
    warn_of_denials,
)
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code
from progress_core.dialects.reasons import Reasons, conclude, outcome_of, overruled
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

# A `terminal_reason` or a `subtype` that says more than the `is_error` beside it.
_STOPS: Reasons = {
    "aborted_streaming": "cancelled",
    "aborted_tools": "cancelled",
    "tool_deferred": "needs_input",
    "error_max_turns": "truncated",
    "max_turns": "truncated",
    "error_max_budget_usd": "truncated",
    "budget_exhausted": "truncated",
}
_HOOK_STOPS = "hook_stopped", "stop_hook_prevented"
# The CLI runs the tools itself, so a run that stops for one has broken off.
_REASONS: Reasons = {None: "success", "tool_use": "unknown"}
_LOCAL_OUTPUT = re.compile(r"<local-command-(stdout|stderr)>(.*)</local-command-\1>\s*", re.DOTALL)
# A slash command's complaint, where nothing else marks it. It counts only if no model was asked.
COMPLAINT = re.compile(
    r"Unknown (slash command|command|skill)\b|Error: |Unable to |Model '.*' not found|/\S+ isn't available"
)
# Qwen Code adds an error to the model's text, with no space before it, and may add advice on quotas.
_QWEN_ERROR = re.compile(r"""(?<![\s"'`(*])\[API Error: (?s:.*)\](\n(Possible quota|Please wait).*)?\s*""")


class ClaudeCode(TypedDialect):
    name = "claude-code"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._conversation = Conversation(run)
        self._session_id: str | None = None  # of the last `init`
        self._expects_init = False  # one that is part of this turn
        self._denied: set[str | None] = set()
        self._failed_servers: set[str] = set()
        self._local_output: str | None = None  # of a slash command that the CLI ran by itself
        self._command_failed = False
        self._result: Json = {}
        self._last_uuid: object = None
        self._last_line = b""
        self._placeholder: object = None

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "assistant" | "user", "message": {"content": _}}:
                return "session_id" in event
            case {"type": "system" | "result", "subtype": _} | {"type": "stream_event", "event": _}:
                return "session_id" in event
        return False

    def event_id(self, frame: Frame) -> Hashable | None:
        """People who share a log often put one placeholder in place of every `uuid`."""
        if not (uuid := frame.data.get("uuid")):
            return None
        if uuid == self._last_uuid and frame.raw != self._last_line:
            self._placeholder = uuid
        self._last_uuid, self._last_line = uuid, frame.raw
        return None if uuid == self._placeholder else uuid

    def begins_run(self, frame: Frame) -> bool:
        """`init` opens each turn, also those that a background task starts within a run."""
        event, conversation = frame.data, self._conversation
        if event["type"] not in ("system", "assistant", "result") or event.get("parent_tool_use_id"):
            return False
        if event["type"] != "system":
            return self.run.has_ended and event != self._result
        if self._expects_init and not self.run.has_ended:
            return False
        was_cut = conversation.has_replied and not (self._result or conversation.background.were_used)
        is_other_session = self._session_id not in (None, event["session_id"])
        return is_other_session or (event["subtype"] == "init" and (self.run.has_ended or was_cut))

    def resume(self, earlier: Self) -> None:
        self._conversation.todos.resume(earlier._conversation.todos)

    def take(self, event: Json) -> None:
        parent = event.get("parent_tool_use_id")
        if event["type"] == "stream_event":
            if not parent:
                self._conversation.partial(event["event"])
            return
        self.run.at(event.get("timestamp") or event.get("written_at"))
        if not parent:
            self.run.identify(session_id=event.get("session_id"))
        match event["type"]:
            case "assistant":
                self._conversation.assistant(event, parent)
                if event["message"].get("model") == SYNTHETIC and not parent:
                    self._local_command(event, event.get("local_command_source"))
            case "user":
                self._conversation.user(event, parent)
                if isinstance(content := event["message"]["content"], str) and not parent:
                    self._local_command(event, content)
            case "system":
                self._system(event)
            case "conversation_reset":
                self._expects_init = True
            case "result" if not parent:
                self._take_result(event)

    def source_raised(self, error: BaseException) -> None:
        """The Agent SDK raises after an error result, which says more than the exception does."""
        result = fields(getattr(error, "data", None)) or self._result
        if result.get("type") == "result" and result.get("is_error"):
            self._take_result(result)

    def _system(self, event: Json) -> None:
        conversation, background = self._conversation, self._conversation.background
        match event.get("subtype"):
            case "status" if event.get("status") == "compacting":
                self._expects_init = True
            case "init":
                self._session_id, self._expects_init = event.get("session_id"), False
                conversation.cwd = str(event.get("cwd") or conversation.cwd)
                conversation.name_model(event.get("model"))
                conversation.begin_turn()
                self._check_servers(event.get("mcp_servers") or [])
            case "model_fallback" | "model_refusal_fallback" if event.get("scope") != "local":
                conversation.name_model(event.get("fallback_model"))
                conversation.retract(event.get("retracted_message_uuids"))
            case "api_retry":
                cause = event.get("error_status") or event.get("error")
                retrying(self.run, cause, event.get("attempt"), event.get("max_retries"))
                conversation.tokens.saw_all_requests = False
            case "compact_boundary":
                conversation.tokens.saw_all_requests = False
                self._local_output = self._local_output or ""
            case "local_command_output":
                self._local_output = event["content"]
            case "informational" if event.get("prevent_continuation"):
                conversation.block(event.get("content"))
            case "task_started" if not (event.get("ambient") or event.get("skip_transcript")):
                background.started(event, conversation.calls.get(event.get("tool_use_id")))
                conversation.tokens.saw_all_requests &= event.get("task_type") == "local_bash"
            case "task_notification":
                background.changed(event["task_id"], event["status"], event.get("summary"))
            case "task_updated":
                patch = event["patch"]
                background.changed(event["task_id"], patch.get("status"), patch.get("error"))
            case "background_tasks_changed":
                background.listed(event["tasks"])

    def _check_servers(self, servers: list[object]) -> None:
        failed = {str(each.get("name")) for each in map(fields, servers) if each.get("status") == "failed"}
        if new := sorted(failed - self._failed_servers):
            self._failed_servers |= failed
            self.run.warn("server_warning", f"These MCP servers failed to start: {', '.join(new)}.")

    def _local_command(self, line: Json, output: str | None) -> None:
        if found := _LOCAL_OUTPUT.fullmatch(output or ""):
            self._local_output = found[2].strip()
            self._command_failed = found[1] == "stderr" or bool(line.get("local_command_outcome"))

    def _take_result(self, event: Json) -> None:
        if event is not self._result:
            self._conversation.tokens.count_result(event, self._conversation.model)
        self._result = event
        denials = [fields(denial) for denial in event.get("permission_denials") or ()]
        new = [denial for denial in denials if denial.get("tool_use_id") not in self._denied]
        self._denied.update(denial.get("tool_use_id") for denial in new)
        warn_of_denials(self.run, [denial.get("tool_name") or "a tool" for denial in new])
        self._end(event)

    def _end(self, event: Json) -> None:
        conversation = self._conversation
        subtype = event.get("subtype") or "unknown"
        cause = "tool_deferred" if event.get("deferred_tool_use") else event.get("terminal_reason")
        errors = "\n".join(map(str, event.get("errors") or ())) or message_and_code(event.get("error"))[0]
        api_code, api_message = conversation.api_error or (None, None)
        if cause in _STOPS or subtype in _STOPS:
            reason = cause if cause in _STOPS else subtype
            conclude(self.run, reason, _STOPS, message=_STOPS[reason] == "truncated" and errors)
        elif event.get("is_error") or subtype.startswith("error") or api_code:
            limit = next((code for code in (cause, api_code) if code in TOKEN_LIMITS), None)
            code = limit or (cause if subtype == "success" else subtype)
            end_in_error(self.run, errors or event.get("result") or api_message, code)
        elif conversation.blocked or cause in _HOOK_STOPS or event.get("prompt_ending"):
            self.run.fail(conversation.blocked or "A hook stopped the run.", "blocked_by_hook")
        elif subtype != "success" or cause not in (None, "completed"):
            unknown = cause if subtype == "success" else subtype
            conclude(self.run, unknown, {unknown: "unknown"})
        elif not conversation.has_replied and 0 in (event.get("num_turns"), event.get("duration_api_ms")):
            self._end_without_a_turn(event)
        else:
            self._end_turn(event)

    def _end_without_a_turn(self, event: Json) -> None:
        """No model was asked: this was a slash command, or a resumed session's word on an old task."""
        text = event.get("result") or self._local_output or ""
        if self._command_failed or COMPLAINT.match(text):
            self.run.fail(text or "The command failed.", "command_failed")
        elif text or self._local_output is not None or event.get("local_command"):
            self._succeed(event, text)
        else:
            self.run.stop("unknown", "The CLI ended without asking the model.", hold=True)

    def _end_turn(self, event: Json) -> None:
        conversation = self._conversation
        structured, text, answer = event.get("structured_output"), event.get("result"), conversation.answer
        reason = overruled(event.get("stop_reason") or "end_turn", conversation.stop_reason)
        if reason == "tool_use" and (structured is not None or text):  # structured output comes by a call
            reason = None
        if structured is None and conversation.unanswered:
            reason = "tool_use"
        if outcome_of(reason, _REASONS) != "success":
            conclude(self.run, reason, _REASONS)
        elif error := _qwen_error(text if isinstance(text, str) else answer):
            conversation.retract_last_line(error)
            end_in_error(self.run, error, "api_error")
        elif structured is not None:
            self._succeed(event, structured)
        elif isinstance(text, str) and text in answer and (not text or text.strip() != answer.strip()):
            self._succeed(event, answer, assembled=True)  # `result` may hold one piece of it, or none
        else:
            self._succeed(event, text)

    def _succeed(self, event: Json, result: object, *, assembled: bool = False) -> None:
        background = self._conversation.background
        if background.awaited or event.get("queued_turn_count"):
            message = "A result came while work went on in the background, and no final one followed."
            self.run.stop("unknown", message, hold=True)
            return
        if not self._conversation.has_text and (text := event.get("result") or self._local_output):
            self.run.text(text)
        end_retry(self.run)
        warn_of_abandoned(self.run, background.abandoned)
        background.abandoned.clear()
        # A task's end may start another turn, and the prompt's own turn may follow one that a task started.
        hold = background.were_used or fields(event.get("origin")).get("kind") == "task-notification"
        self.run.succeed(result, assembled=assembled, hold=hold)


def _qwen_error(answer: str) -> str | None:
    start = answer.rfind("[API Error: ")
    found = _QWEN_ERROR.fullmatch(answer, start) if start >= 0 else None
    return found[0] if found else None
