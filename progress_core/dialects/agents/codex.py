"""Codex: `codex exec --json`."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Self

from progress_core.dialects.agents.setbacks import (
    end_in_error,
    end_retry,
    retrying,
    warn_of_abandoned,
    warn_of_denials,
)
from progress_core.dialects.agents.shell import programs_of, without_shell
from progress_core.dialects.agents.tools import (
    files_subject,
    host_in,
    listed,
    output_tail,
    short_path,
    show_files,
)
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import counts_in, report_usage
from progress_core.frame import Frame

# The label for each type of item that is a call, unless the item names its tool.
_LABELS = {
    "command_execution": "Command",
    "file_change": "File change",
    "web_search": "Web search",
    "mcp_tool_call": "MCP tool",
    "collab_tool_call": "Sub-agent",
}
# Codex tells of these only in the words of an error.
_RETRY = re.compile(r"Reconnecting\.\.\.(?: (\d+)/(\d+))?(?:.*?\bstatus:? (\d{3})\b)?")
_MCP_REFUSAL = re.compile(
    r"user (cancelled|rejected) MCP tool call|MCP tool call (requires approval|cancelled)"
)
_SANDBOX_REFUSAL = re.compile("Read-only file system|Operation not permitted")


class Codex(TypedDialect):
    name = "codex"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self.cwd = ""
        self._thread_id: object = None
        self._has_turn = self._has_replied = self._has_error = False
        self._answer = ""  # the last message, unless a call came after it
        self._messages: list[object] = []  # the parts of the text since the last call
        self._failed_try: list[object] = []  # those of a request that was made again
        self._denied: list[str] = []
        self._refused_files: set[str] = set()  # those that no later change has reached
        self._working: dict[str, str] = {}  # what each call or sub-agent that has not ended is, by its id
        self._thread_tokens: dict[object, Counter[str]] = {}  # the totals after each thread's last turn

    @staticmethod
    def matches(event: Json) -> bool:
        return event["type"] in ("thread.started", "turn.started", "turn.failed") or (
            event["type"] in ("item.started", "item.completed") and "item" in event
        )

    def event_id(self, frame: Frame) -> Hashable | None:
        event = frame.data
        kind, item_id = event.get("type"), fields(event.get("item")).get("id")
        return (kind, item_id) if item_id and kind != "item.updated" else None

    def begins_run(self, frame: Frame) -> bool:
        kind = frame.data["type"]
        return (kind == "thread.started" and self._has_turn) or (
            kind == "turn.started" and self.run.has_ended
        )

    def resume(self, earlier: Self) -> None:
        self._thread_id, self._thread_tokens = earlier._thread_id, earlier._thread_tokens

    def take(self, event: Json) -> None:
        match event["type"]:
            case "thread.started":
                self._thread_id = event.get("thread_id")
                self.run.identify(session_id=event.get("thread_id"))
            case "turn.started":
                self._has_turn = True
            case "item.started" | "item.updated" | "item.completed":
                self._has_turn = True
                self._item(event["item"], ended=event["type"] == "item.completed")
            case "turn.completed":
                self._count_turn(counts_in(event.get("usage"), "input_tokens", "output_tokens"))
                self._succeed()
            case "turn.failed":
                self._fail(*message_and_code(event.get("error")))
            case "error":  # also sent for each retry, so it is no ending
                message, _ = message_and_code(event)
                self._has_error = True
                if retry := _RETRY.match(str(message)):
                    retrying(self.run, retry[3], retry[1], retry[2])
                    self._request_failed()
                self.run.stop("unknown", f"The turn did not end. The last error was: {message}", hold=True)

    def input_ended(self) -> None:
        if self._has_turn and not (self._has_replied or self._has_error):
            self.run.stop("unknown", "The turn began, but the stream ended before any reply.", hold=True)

    def _count_turn(self, totals: Counter[str]) -> None:
        """A resumed thread's totals include its earlier turns, which are known only if they were read."""
        before = self._thread_tokens.get(self._thread_id, Counter())
        self._thread_tokens[self._thread_id] = totals
        report_usage(self.run, totals - before if before < totals and before else totals)

    def _succeed(self) -> None:
        end_retry(self.run)
        self._warn_of_denials()
        warn_of_abandoned(self.run, self._working.values())
        if self._has_replied:
            self.run.succeed(self._answer, assembled=True)
        else:
            self.run.stop("unknown", "No reply came: a hook stopped the turn, or the model gave none.")

    def _fail(self, message: object, code: object) -> None:
        end_retry(self.run, "failed")
        self._warn_of_denials()
        end_in_error(self.run, message, code)

    def _warn_of_denials(self) -> None:
        warn_of_denials(self.run, self._denied + [_LABELS["file_change"]] * bool(self._refused_files))

    def _item(self, item: Json, *, ended: bool) -> None:
        # Only a new item shows that the model answers again. The list is sent once more as a turn ends.
        if item["type"] not in ("error", "todo_list") and item.get("id") not in self._working:
            end_retry(self.run)
        match item["type"]:
            case "agent_message" if ended:
                self._say(item["text"])
            case "error":
                self.run.warn("server_warning", item["message"])
            case "todo_list":
                steps = ((step["text"], "done" if step["completed"] else "pending") for step in item["items"])
                self.run.set_plan(steps, plan_id=item["id"])
                self._messages = []
            case kind if kind in _LABELS:
                self._call(item, ended=ended)

    def _say(self, text: str) -> None:
        self._has_replied = True
        if text.strip():
            self._drop_failed_try()
            self._messages.append(part := object())
            self.run.text(text, part=part)
            self._answer = text

    def _request_failed(self) -> None:
        """Its text goes once the next try has any. Until then it may be all the answer there is."""
        self._failed_try += self._messages
        self._messages = []

    def _drop_failed_try(self) -> None:
        while self._failed_try:
            self.run.text("", part=self._failed_try.pop(), replace=True)

    def _call(self, item: Json, *, ended: bool) -> None:
        call_id, label = item["id"], item.get("tool") or _LABELS[item["type"]]
        if not self.run.is_open(call_id):
            self._drop_failed_try()
            self._has_replied, self._answer, self._messages = True, "", []
        kind = "agent" if item["type"] == "collab_tool_call" else "tool"
        paths = [
            short_path(change["path"], self.cwd or self.run.directory) for change in item.get("changes") or ()
        ]
        subject, details = _subject_and_details(item, paths)
        self.run.start(call_id, label, details=details, kind=kind, subject=subject)
        self._working[call_id] = subject or label
        if not ended:
            return
        if item.get("status") == "in_progress":  # the turn is ending without it
            self.run.finish(call_id, status="unfinished")
            return
        del self._working[call_id]
        self._follow_agents(item)
        failed = item.get("status") in ("failed", "declined", "invalid")
        show_files(self.run, call_id, label, paths, failed=failed)
        self.run.finish(call_id, status="failed" if failed else "done", details=failed and _why(item))
        if _was_denied(item):
            self._denied.append(label)
        elif item.get("status") == "failed":  # so it was refused: a patch that does not apply is no item
            self._refused_files.update(paths)
        elif not failed:
            self._refused_files.difference_update(paths)

    def _follow_agents(self, item: Json) -> None:
        for thread_id, state in fields(item.get("agents_states")).items():
            status = fields(state).get("status", state)
            if status in ("pending_init", "running") and item["tool"] != "close_agent":
                self._working[thread_id] = "a sub-agent"
            else:
                self._working.pop(thread_id, None)


def _subject_and_details(item: Json, paths: list[str]) -> tuple[str | None, object]:
    match item:
        case {"type": "command_execution", "command": str(command)}:
            return programs_of(command), without_shell(command)
        case {"type": "file_change"} if paths:
            return files_subject(paths), ", ".join(paths)
        case {"type": "web_search"}:
            return host_in(str(fields(item.get("action")).get("url"))), item.get("query")
        case {"type": "mcp_tool_call"}:
            return item.get("server"), listed(item.get("arguments"))
    return None, ", ".join(item.get("receiver_thread_ids") or ())


def _was_denied(item: Json) -> bool:
    match item:
        case {"status": "failed", "type": "mcp_tool_call"}:
            return bool(_MCP_REFUSAL.search(str(_why(item))))
        case {"status": "failed", "type": "command_execution"}:
            output = item.get("aggregated_output")
            never_ran = item.get("exit_code") is None and not output  # its approval was refused
            return never_ran or bool(_SANDBOX_REFUSAL.search(output or ""))
    return item.get("status") == "declined"


def _why(item: Json) -> object:
    if item.get("exit_code"):
        return output_tail(item.get("aggregated_output") or "", item["exit_code"])
    said = fields(item.get("error")).get("message") or fields(item.get("result")).get("content")
    return said or item["status"]
