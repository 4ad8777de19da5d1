"""Codex: `codex exec --json`."""

import re
from collections.abc import Hashable

from progress_core.dialects.agents.setbacks import end_retry, retrying, warn_of_abandoned, warn_of_denials
from progress_core.dialects.agents.shell import programs_of, without_shell
from progress_core.dialects.agents.tools import host_in, listed, output_tail, short_path
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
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
_TOKEN_LIMIT = re.compile(r"reason: max_output_tokens|ran out of room in the model's context window")


class Codex(TypedDialect):
    name = "codex"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._last_message: str | None = None
        self._denied: list[str] = []
        self._working: dict[str, str] = {}  # what each call or sub-agent that has not ended is, by its id

    @staticmethod
    def matches(event: Json) -> bool:
        return event["type"] in ("thread.started", "turn.started", "turn.failed") or (
            event["type"] in ("item.started", "item.completed") and "item" in event
        )

    def event_id(self, frame: Frame) -> Hashable | None:
        event = frame.data
        kind, item_id = event.get("type"), fields(event.get("item")).get("id")
        return (kind, item_id) if item_id and kind != "item.updated" else None

    def take(self, event: Json) -> None:
        match event["type"]:
            case "thread.started":
                self.run.identify(session_id=event.get("thread_id"))
            case "item.started" | "item.updated" | "item.completed":
                self._item(event["item"], ended=event["type"] == "item.completed")
            case "turn.completed":
                end_retry(self.run)
                report_usage(self.run, event.get("usage"))
                warn_of_denials(self.run, self._denied)
                warn_of_abandoned(self.run, self._working.values())
                self.run.succeed(self._last_message, assembled=True)
            case "turn.failed":
                end_retry(self.run, "failed")
                warn_of_denials(self.run, self._denied)
                self._fail(*message_and_code(event.get("error")))
            case "error":  # also sent for each retry, so it is no ending
                message, _ = message_and_code(event)
                if retry := _RETRY.match(str(message)):
                    retrying(self.run, retry[3], retry[1], retry[2])
                self.run.stop("unknown", f"The turn did not end. The last error was: {message}", hold=True)

    def _fail(self, message: object, code: object) -> None:
        if _TOKEN_LIMIT.search(str(message)) or code == "context_length_exceeded":
            self.run.stop("truncated", str(message))
        else:
            self.run.fail(message, code)

    def _item(self, item: Json, *, ended: bool) -> None:
        # Only a new item shows that the model answers again. The list is sent once more as a turn ends.
        if item["type"] not in ("error", "todo_list") and item.get("id") not in self._working:
            end_retry(self.run)
        match item["type"]:
            case "agent_message" if ended:
                self.run.new_message()
                self.run.text(item["text"])
                self._last_message = item["text"]
            case "error":
                self.run.warn("server_warning", item["message"])
            case "todo_list":
                steps = ((step["text"], "done" if step["completed"] else "pending") for step in item["items"])
                self.run.set_plan(steps, plan_id=item["id"])
            case kind if kind in _LABELS:
                self._call(item, ended)

    def _call(self, item: Json, ended: bool) -> None:
        call_id, label = item["id"], item.get("tool") or _LABELS[item["type"]]
        kind = "agent" if item["type"] == "collab_tool_call" else "tool"
        subject, details = _subject_and_details(item)
        self.run.start(call_id, label, details=details, kind=kind, subject=subject)
        self._working[call_id] = subject or label
        if not ended:
            return
        if item.get("status") == "in_progress":  # the turn is ending without it
            self.run.finish(call_id, status="unfinished")
            return
        del self._working[call_id]
        self._follow_agents(item)
        failed = item.get("status") in ("failed", "declined")
        if len(changes := item.get("changes") or ()) > 1:
            for change in changes:
                part, path = f"{call_id}/{change['path']}", short_path(change["path"])
                self.run.start(part, label, parent=call_id, kind=kind, subject=path)
                self.run.finish(part, status="failed" if failed else "done")
        self.run.finish(call_id, status="failed" if failed else "done", details=failed and _why(item))
        if item.get("status") == "declined":
            self._denied.append(label)

    def _follow_agents(self, item: Json) -> None:
        for thread_id, state in fields(item.get("agents_states")).items():
            if fields(state).get("status") in ("pending_init", "running") and item["tool"] != "close_agent":
                self._working[thread_id] = "a sub-agent"
            else:
                self._working.pop(thread_id, None)


def _subject_and_details(item: Json) -> tuple[str | None, object]:
    match item:
        case {"type": "command_execution", "command": str(command)}:
            return programs_of(command), without_shell(command)
        case {"type": "file_change", "changes": [*changes]} if changes:
            paths = [short_path(change["path"]) for change in changes]
            return paths[0] if len(paths) == 1 else f"{len(paths)} files", ", ".join(paths)
        case {"type": "web_search"}:
            return host_in(str(fields(item.get("action")).get("url"))), item.get("query")
        case {"type": "mcp_tool_call"}:
            return item.get("server"), listed(item.get("arguments"))
    return None, ", ".join(item.get("receiver_thread_ids") or ())


def _why(item: Json) -> object:
    if item.get("exit_code"):
        return output_tail(item.get("aggregated_output") or "", item["exit_code"])
    said = fields(item.get("error")).get("message") or fields(item.get("result")).get("content")
    return said or item["status"]
