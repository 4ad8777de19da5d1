"""What Claude Code tells a piece at a time: its plan, its background tasks and its tokens."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage

_TASK_NUMBER = re.compile(r"Task #(\S+) created")
_TASK_ENDINGS: dict[str | None, Literal["done", "failed", "unfinished"]] = {
    "completed": "done",
    "failed": "failed",
    "stopped": "unfinished",
    "killed": "unfinished",
}
# Each count's name in a message's `usage`, and in a result's `modelUsage`.
_COUNTS = {
    "input_tokens": "inputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "output_tokens": "outputTokens",
}


class ToolUse(NamedTuple):
    tool: str
    arguments: Json
    subject: str | None


class Todos:
    """The plan. `TodoWrite` sends an agent's whole list; the `Task…` tools edit one that all agents share."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._steps: dict[str, tuple[str, str]] = {}  # label and status, by number

    def follow(self, call: ToolUse, reply: str, outcome: Json, parent: str | None) -> None:
        """Apply a call that has succeeded. `reply` is its text for the model, and `outcome` its data."""
        arguments = call.arguments
        match call.tool, arguments:
            case "TodoWrite", {"todos": list(todos)}:
                self._run.set_plan(((todo["content"], todo["status"]) for todo in todos), parent=parent)
            case "TaskCreate", {"subject": str(label)}:
                said = _TASK_NUMBER.match(reply)
                number = fields(outcome.get("task")).get("id") or (said[1] if said else len(self._steps) + 1)
                self._set(str(number), label, "pending")
            case "TaskUpdate", {"taskId": number} if outcome.get("success") is not False:
                label, status = self._steps.get(str(number), (f"Task #{number}", "pending"))
                self._set(str(number), arguments.get("subject") or label, arguments.get("status") or status)

    def _set(self, number: str, label: str, status: str) -> None:
        self._steps[number] = label, status
        self._run.set_plan(step for step in self._steps.values() if step[1] != "deleted")


@dataclass(slots=True)
class _Task:
    call_id: str
    name: str
    wanted: bool  # by the main agent, so that to stop it is to abandon work


class BackgroundTasks:
    """Sub-agents and commands that may outlast the call that launched them, and even a `result`."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._tasks: dict[str, _Task] = {}  # those whose end has not been told
        self._calls: set[str] = set()
        self._listed: set[str] = set()
        self.awaited: set[str] = set()
        self.abandoned: list[str] = []
        self.were_used = False

    def started(self, event: Json, call: ToolUse | None) -> None:
        task_id, call_id = event["task_id"], event.get("tool_use_id") or ""
        if not self._run.is_open(call_id):
            self.were_used = True
            is_agent = str(event.get("task_type")).endswith("agent")
            description = event.get("description")  # of a command, this may be the command itself
            self._run.start(
                task_id,
                "Background task",
                parent=call_id,
                details=description,
                kind="agent" if is_agent else "tool",
                subject=description if is_agent else None,
            )
            call_id = task_id
        name = (call.subject or call.tool) if call else "a background task"
        self._tasks[task_id] = _Task(call_id, name, not event.get("owned_by_subagent"))
        self._calls.add(call_id)
        self.awaited.add(task_id)

    def outlasts(self, call_id: str) -> bool:
        """Whether the result of this call only says that its task was launched."""
        self.were_used |= call_id in self._calls
        return call_id in self._calls

    def dismissed(self, task_id: str) -> None:
        """The agent itself asks for a task to be stopped."""
        if task_id in self._tasks:
            self._tasks[task_id].wanted = False

    def changed(self, task_id: str, status: str | None, why: str | None) -> None:
        if task_id in self._tasks and (ending := _TASK_ENDINGS.get(status)):
            task = self._tasks.pop(task_id)
            self._calls.discard(task.call_id)
            self.awaited.discard(task_id)
            self._run.finish(task.call_id, status=ending, details=None if ending == "done" else why)
            if ending == "unfinished" and task.wanted and self.were_used:
                self.abandoned.append(task.name)

    def listed(self, tasks: list[Json]) -> None:
        """A task that leaves the list is over, though how it ended may never be told."""
        before, self._listed = self._listed, {task["task_id"] for task in tasks}
        self.awaited -= before - self._listed


class Tokens:
    """Adds up the messages' counts as they come, until a `result` gives the true totals."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._messages: dict[str, Counter[str]] = {}
        self._totals = Counter[str]()

    def count_message(self, message_id: str, usage: Json, *, ended: bool = False) -> None:
        """Several lines repeat one message's counts, and its output count is a placeholder until it ends."""
        counts = _counts(usage)
        if not ended:
            del counts["output_tokens"]
        counted = self._messages.setdefault(message_id, Counter())
        if more := counts - counted:
            counted += more
            self._totals += more
            report_usage(self._run, self._totals)

    def count_result(self, result: Json) -> None:
        """`usage` covers the main agent's last turn alone, so it is only a fallback."""
        totals = Counter[str]()
        for model in map(fields, fields(result.get("modelUsage")).values()):
            totals.update(_counts({name: model.get(spelling) for name, spelling in _COUNTS.items()}))
        totals = totals or _counts(fields(result.get("usage")))
        if totals.total() or not self._totals:  # a run that breaks down reports zeros
            self._totals = totals
        report_usage(self._run, {**self._totals, "cost_usd": result.get("total_cost_usd")})


def _counts(usage: Json) -> Counter[str]:
    return Counter({name: count for name in _COUNTS if isinstance(count := usage.get(name), int)})
