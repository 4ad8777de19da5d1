"""The session files that Codex saves under `~/.codex/sessions`, which it calls rollouts. Each turn is a run.

A call is put into the form that `codex exec --json` prints, so that both give the same stages.
"""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from progress_core.dialects.agents.codex import Codex
from progress_core.dialects.agents.tools import patched_files, start_tool
from progress_core.dialects.json_dialect import Json, fields, message_and_code
from progress_core.dialects.reasons import conclude
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import counts_in, report_usage
from progress_core.frame import Frame
from progress_core.json_values import load

_LINE_TYPES = "session_meta", "turn_context", "response_item", "event_msg"
_TURN_STARTS = "task_started", "turn_started"
_SHELL_TOOLS = "exec_command", "shell", "shell_command", "local_shell", "container.exec"
_AGENT_TOOLS = "spawn_agent", "send_input", "send_message", "resume_agent", "wait_agent", "close_agent"
# Each way in which some version tells how a call ended, apart from its output for the model.
_ENDED_ITEMS = {
    **dict.fromkeys(("CommandExecution", "exec_command_end"), "command_execution"),
    **dict.fromkeys(("FileChange", "patch_apply_end"), "file_change"),
    **dict.fromkeys(("McpToolCall", "mcp_tool_call_end"), "mcp_tool_call"),
    "CollabAgentToolCall": "collab_tool_call",
}
# These stand at the head of a call's output.
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_DECLINED = re.compile(r"rejected by user|approval request failed|Rejected\(")
_NOT_RUN = re.compile(r"\w+ (verification )?failed\b|failed to parse|unsupported (custom tool )?call")


@dataclass
class _Session:
    """What outlasts a turn."""

    meta: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)  # the last `turn_context`
    totals: object = None  # of tokens, as last told
    marks_turns: bool = False  # older files have no line for a turn's start


class CodexRollout(Codex):
    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._session = _Session()
        self._has_begun = False
        self._turn_id: object = None
        self._items: dict[str, Json] = {}  # the calls that have not ended
        self._ended_calls: set[str] = set()
        self._processes: dict[str, str] = {}  # the call that started each process which outlasted it
        self._polls: dict[str, str] = {}  # the call whose process each `write_stdin` looks at
        self._tokens = Counter[str]()
        self._error: object = None

    @staticmethod
    def matches(event: Json) -> bool:
        return event["type"] in _LINE_TYPES and "timestamp" in event and isinstance(event["payload"], dict)

    def event_id(self, frame: Frame) -> None:
        return None

    def begins_run(self, frame: Frame) -> bool:
        payload = frame.data["payload"]
        if payload.get("type") in _TURN_STARTS and not (self._session.marks_turns or self._has_replied):
            return False  # it follows the prompt with which this turn began
        return self._has_begun and self._opens_turn(payload)

    def resume(self, earlier: Self) -> None:
        self._session = earlier._session

    def take(self, line: Json) -> None:
        payload, session = fields(line.get("payload")), self._session
        if self._opens_turn(payload):
            self._has_begun, self._turn_id = True, payload.get("turn_id")
            session.marks_turns |= payload["type"] in _TURN_STARTS
            self.run.at(line.get("timestamp"))
            self.run.begin()
            self._identify()
        match line["type"]:
            case "session_meta" if self._has_begun or not session.meta:  # a fork repeats its parent's
                session.meta = payload
            case "turn_context":
                session.context = payload
                self._identify()
            case "response_item" | "event_msg" if payload.get("type") != "thread_settings_applied":
                if self._has_begun and (session.marks_turns or payload.get("role") != "user"):
                    self.run.at(line.get("timestamp"))
                (self._event if line["type"] == "event_msg" else self._response_item)(payload)

    def input_ended(self) -> None:
        """Where turns are not marked, one is over when a reply with no call has been counted."""
        if not self._session.marks_turns and self._answer and not (self._messages or self._failed_try):
            self._end_turn({})

    def _opens_turn(self, payload: Json) -> bool:
        kind = payload.get("type")
        return kind in _TURN_STARTS or (kind == "user_message" and not self._session.marks_turns)

    def _identify(self) -> None:
        meta, context = self._session.meta, self._session.context
        self.cwd = str(context.get("cwd") or meta.get("cwd") or "")
        self.run.identify(model=context.get("model"), session_id=meta.get("id"))

    def _event(self, event: Json) -> None:
        """Replies are taken from here alone: a `response_item` repeats them, or is a compaction's summary."""
        match event["type"]:
            case "agent_message":
                self._reply(event["message"], event)
            case "item_completed" if event["item"]["type"] == "AgentMessage":
                self._reply(
                    "".join(part.get("text") or "" for part in event["item"]["content"]), event["item"]
                )
            case "item_completed" if event["item"]["type"] == "Plan":  # the answer of a turn in plan mode
                self._say(event["item"]["text"])
            case "item_completed" if event["item"]["type"] in _ENDED_ITEMS and self._is_own(event):
                self._call_ended(event["item"]["id"], event["item"])
            case kind if kind in _ENDED_ITEMS and self._is_own(event):
                self._call_ended(event["call_id"], event)
            case "token_count":
                self._count(fields(event.get("info")))
            case "error":
                self._error = event.get("message")
            case "task_complete" | "turn_complete" if self._is_own(event):
                self._end_turn(event)
            case "turn_aborted" if self._is_own(event):
                is_limit = "budget" in str(event.get("reason"))
                conclude(self.run, "budget_exhausted" if is_limit else "cancelled")

    def _is_own(self, event: Json) -> bool:
        """A command that an earlier turn left running may end in this one."""
        return not self._turn_id or event.get("turn_id") in (None, "", self._turn_id)

    def _reply(self, text: str, holder: Json) -> None:
        self._say(text)
        self._error = None
        if holder.get("phase") == "commentary":
            self._answer = ""

    def _count(self, info: Json) -> None:
        """The totals span the session. If a reply leaves them as they were, its request broke off."""
        if (totals := info.get("total_token_usage")) in (None, self._session.totals):
            self._request_failed()
        else:
            self._session.totals, self._messages = totals, []
            self._tokens.update(counts_in(info.get("last_token_usage"), "input_tokens", "output_tokens"))
            report_usage(self.run, self._tokens)

    def _end_turn(self, event: Json) -> None:
        if error := event.get("error") or self._error:
            self._fail(*message_and_code(fields(error).get("message") or error))
            return
        if not self._has_replied and (text := event.get("last_agent_message")):
            self._say(text)
        self._succeed()

    def _response_item(self, item: Json) -> None:
        match item["type"]:
            case "function_call":
                arguments = load(str(item.get("arguments")).encode(errors="replace"))
                self._start(item["call_id"], item["name"], fields(arguments))
            case "custom_tool_call":
                self._start(item["call_id"], item["name"], {"input": item.get("input")})
            case "local_shell_call":
                self._start(item["call_id"], "local_shell", item["action"])
            case "web_search_call":
                search = {"type": "web_search", "query": fields(item.get("action")).get("query")}
                self._call({"id": item.get("id") or "search", **item, **search}, ended=True)
            case "function_call_output" | "custom_tool_call_output":
                self._output(item["call_id"], item.get("output"))

    def _start(self, call_id: str, name: str, arguments: Json) -> None:
        self._messages = []
        if name == "update_plan":
            self.run.set_plan((step["step"], step["status"]) for step in arguments.get("plan") or ())
        elif name == "write_stdin":
            self._polls[call_id] = self._processes.get(str(arguments.get("session_id")), "")
        elif item := _as_item(name, arguments):
            self._items[call_id] = item = item | {"id": call_id}
            self._call(item, ended=False)
        else:
            self._has_replied, self._answer = True, ""
            start_tool(self.run, call_id, name, arguments, cwd=self.cwd)

    def _call_ended(self, call_id: str, told: Json) -> None:
        if call_id in self._ended_calls:
            return
        self._ended_calls.add(call_id)
        item = self._items.pop(call_id, {}) | fields(told.get("invocation")) | told
        item |= {"id": call_id, "type": _ENDED_ITEMS.get(told["type"], told["type"])}
        if isinstance(item.get("command"), list):
            item["command"] = shlex.join(item["command"])
        if isinstance(changes := item.get("changes"), dict):
            item["changes"] = [{"path": path} for path in sorted(changes)]
        if why := fields(told.get("result")).get("Err"):
            item["error"] = {"message": why}
        has_failed = why or told.get("exit_code") or told.get("success") is False
        item["status"] = told.get("status") or ("failed" if has_failed else "completed")
        self._call(item, ended=True)

    def _output(self, call_id: str, output: object) -> None:
        call_id = self._polls.pop(call_id, call_id)
        text, exit_code = _text_and_exit_code(output)
        head = text.partition("Output:")[0][:500]
        if found := _EXIT_CODE.search(head):
            exit_code = int(found[1])
        if running := _STILL_RUNNING.search(head):
            self._processes[running[1]] = call_id
        elif "aborted by user" in head and self.run.is_open(call_id):
            self.run.finish(call_id, status="unfinished")
        elif item := self._items.get(call_id):
            status = "failed" if exit_code else "completed"
            if exit_code is None and _DECLINED.search(head):
                status = "declined"
            elif exit_code is None and _NOT_RUN.match(head):
                status = "invalid"
            told = {"status": status, "exit_code": exit_code, "aggregated_output": text}
            self._call_ended(call_id, {"type": item["type"], **told})
        elif self.run.is_open(call_id):
            self.run.finish(call_id, status="failed" if _NOT_RUN.match(head) else "done")


def _as_item(name: str, arguments: Json) -> Json | None:
    command = arguments.get("cmd") or arguments.get("command")
    if name == "apply_patch" or (isinstance(command, list) and command[:1] == ["apply_patch"]):
        paths = patched_files(command[-1] if isinstance(command, list) else arguments)
        return {"type": "file_change", "changes": [{"path": path} for path in paths]}
    if name in _SHELL_TOOLS:
        return {
            "type": "command_execution",
            "command": shlex.join(command) if isinstance(command, list) else command,
        }
    return {"type": "collab_tool_call", "tool": name} if name in _AGENT_TOOLS else None


def _text_and_exit_code(output: object) -> tuple[str, object]:
    """Older versions give a command's output as JSON text."""
    if isinstance(output, list):
        return "".join(fields(part).get("text") or "" for part in output), None
    text = output if isinstance(output, str) else str(fields(output).get("content") or "")
    match load(text.encode(errors="replace")) if text.startswith('{"output"') else None:
        case {"output": str(inner), "metadata": {"exit_code": exit_code}}:
            return f"Output:\n{inner}", exit_code
    return text, None
