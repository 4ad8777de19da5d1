"""Codex: `codex exec --json`."""

from collections.abc import Hashable

from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code, report_error
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

# An item's type: its label unless it names a tool, and the field with its arguments.
_TOOLS = {
    "command_execution": ("Command", "command"),
    "file_change": ("File change", "changes"),
    "web_search": ("Web search", "query"),
    "mcp_tool_call": ("MCP tool", "arguments"),
    "collab_tool_call": ("Sub-agent", "receiver_thread_ids"),
}


class Codex(TypedDialect):
    name = "codex"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._last_message: str | None = None
        self._plans: dict[str, dict[str, bool]] = {}  # whether each step is completed, by its text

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
            case "item.started" | "item.updated" | "item.completed":
                self._item(event["item"], ended=event["type"] == "item.completed")
            case "turn.completed":
                usage = fields(event.get("usage"))
                self.run.usage(
                    input_tokens=usage.get("input_tokens"), output_tokens=usage.get("output_tokens")
                )
                self.run.succeed(self._last_message, assembled=True)
            case "turn.failed":
                report_error(self.run, event.get("error"))
            case "error":  # also sent for each retry, so it is no ending
                message, _ = message_and_code(event)
                self.run.stop("unknown", f"The turn did not end. The last error was: {message}", hold=True)

    def _item(self, item: Json, *, ended: bool) -> None:
        match item["type"]:
            case "agent_message" if ended:
                self.run.new_message()
                self.run.text(item["text"])
                self._last_message = item["text"]
            case "error":
                self.run.warn("server_warning", item["message"])
            case "todo_list":
                self._plan(item["id"], {step["text"]: step["completed"] for step in item["items"]}, ended)
            case kind if kind in _TOOLS:
                self._tool(item, ended)

    def _tool(self, item: Json, ended: bool) -> None:
        label, arguments = _TOOLS[item["type"]]
        details = item.get(arguments)
        if item["type"] == "file_change":
            details = ", ".join(change["path"] for change in details or ())
        self.run.start(item["id"], item.get("tool") or label, details=details)
        if ended and item.get("status") in ("failed", "declined"):
            self.run.finish(item["id"], status="failed", details=_why(item))
        elif ended:
            self.run.finish(
                item["id"], status="unfinished" if item.get("status") == "in_progress" else "done"
            )

    def _plan(self, plan_id: str, steps: dict[str, bool], ended: bool) -> None:
        """Each event has the whole plan. A step that has left it was given up."""
        before, self._plans[plan_id] = self._plans.get(plan_id, {}), steps
        self.run.progress(plan_id, "Plan", completed=sum(steps.values()), total=len(steps))
        for text, completed in steps.items():
            if text not in before or (before[text] and not completed):
                self.run.plan(f"{plan_id}/{text}", text, parent=plan_id)
            if completed and not before.get(text):
                self.run.finish(f"{plan_id}/{text}")
        for text, completed in before.items():
            if text not in steps and not completed:
                self.run.finish(f"{plan_id}/{text}", status="unfinished")
        if ended:
            self.run.finish(plan_id, status="done" if all(steps.values()) else "unfinished")


def _why(item: Json) -> object:
    if item.get("exit_code"):  # the end of a command's output is where it says what went wrong
        output = (item.get("aggregated_output") or "").strip()[-250:]
        return f"exit code {item['exit_code']}" + (output and f": {output}")
    said = fields(item.get("error")).get("message") or fields(item.get("result")).get("content")
    return said or item["status"]
