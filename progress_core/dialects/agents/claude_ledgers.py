"""What Claude Code tells a piece at a time: its plan, its background tasks and its tokens."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import counts_in, report_usage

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
        self._labels: dict[str, str] = {}  # also of the steps that earlier turns made

    def resume(self, earlier: "Todos") -> None:
        self._labels = earlier._labels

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
                label = self._labels.get(str(number), f"Task #{number}")
                _, status = self._steps.get(str(number), (label, "pending"))
                self._set(str(number), arguments.get("subject") or label, arguments.get("status") or status)

    def _set(self, number: str, label: str, status: str) -> None:
        self._steps[number], self._labels[number] = (label, status), label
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

    def knows(self, task_id: str | None) -> bool:
        return task_id in self._tasks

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
        self.saw_all_requests = True  # there was no sub-agent, compaction or retry
        self._run = run
        self._messages: dict[str, Counter[str]] = {}
        self._totals = Counter[str]()
        self._settled = Counter[str]()  # what the CLI has said that this run spent
        self._settled_cost = 0.0

    def count_message(self, message_id: str, usage: Json, *, ended: bool = False) -> None:
        """Several lines repeat one message's counts, and its output count is a placeholder until it ends."""
        counts = counts_in(usage, *_COUNTS)
        if not ended:
            del counts["output_tokens"]
        counted = self._messages.setdefault(message_id, Counter())
        if more := counts - counted:
            counted += more
            self._totals += more
            report_usage(self._run, self._totals)

    def count_result(self, result: Json, model: str | None) -> None:
        """`modelUsage` and the cost span the session, and `usage` covers the main agent's last turn alone."""
        models, own = fields(result.get("modelUsage")), counts_in(result.get("usage"), *_COUNTS)
        if since := result.get("model_usage_since_last_result"):
            self.count_growth({}, since)
        elif self._settled or (models and result.get("num_turns") == 0 and not own.total()):
            pass  # nothing was spent since the last result
        elif self._includes_earlier_turns(_spent({model: models.get(model or "")})[0], own):
            report_usage(self._run, own)
        else:
            totals = _spent(models)[0] or own
            if totals.total() or not self._totals:  # a run that breaks down reports zeros
                self._totals = totals
            report_usage(self._run, {**self._totals, "cost_usd": result.get("total_cost_usd")})

    def count_growth(self, before: object, after: object) -> None:
        """The run has spent the difference between two `modelUsage` objects."""
        (old, old_cost), (new, new_cost) = _spent(before), _spent(after)
        if new >= old:
            self._settled += new - old
            self._settled_cost += new_cost - old_cost
            self._totals = self._settled.copy()
            report_usage(self._run, {**self._totals, "cost_usd": round(self._settled_cost, 10)})

    def _includes_earlier_turns(self, session: Counter[str], own: Counter[str]) -> bool:
        """The Agent SDK drops this run's share. The sign is then a whole request more than the run made."""
        if not (self.saw_all_requests and self._messages and _input(own) == _input(self._totals)):
            return False
        return _input(session) - _input(own) > min(map(_input, self._messages.values())) / 2 > 0


def _spent(models: object) -> tuple[Counter[str], float]:
    totals, cost = Counter[str](), 0.0
    for used in map(fields, fields(models).values()):
        totals.update(counts_in({name: used.get(spelling) for name, spelling in _COUNTS.items()}, *_COUNTS))
        cost += used["costUSD"] if isinstance(used.get("costUSD"), int | float) else 0
    return totals, cost


def _input(counts: Counter[str]) -> int:
    return counts.total() - counts["output_tokens"]
