"""Claude Code: `claude -p … --output-format stream-json`."""

from collections.abc import Hashable
from itertools import groupby
from typing import Any, Literal

from progress_core.dialects.anthropic import CALL_BLOCKS, STOP_REASONS, finish_call, report_usage
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, text_of, total
from progress_core.dialects.reasons import Reasons, conclude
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
# The CLI runs the tools itself, so a run that stops for one has broken off.
_REASONS: Reasons = {**STOP_REASONS, None: "success", "tool_use": "unknown"}
_TASK_ENDINGS: dict[str | None, Literal["done", "failed", "unfinished"]] = {
    "completed": "done",
    "failed": "failed",
    "stopped": "unfinished",
    "killed": "unfinished",
}
_INPUT_COUNTS = "inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"


class ClaudeCode(TypedDialect):
    name = "claude-code"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._said: dict[Hashable, tuple[str | None, str]] = {}  # a line's message id and text, by its uuid
        self._streamed: list[str] = []  # deltas that no `assistant` line has repeated yet
        self._message_id: str | None = None
        self._tasks: dict[str, str] = {}  # the call of each open task
        self._task_calls: set[str] = set()
        self._used_background = False
        self._denied: set[str | None] = set()

    @staticmethod
    def matches(event: Json) -> bool:
        return "session_id" in event and event["type"] in (
            "system",
            "assistant",
            "user",
            "stream_event",
            "result",
        )

    def event_id(self, frame: Frame) -> Hashable | None:
        return frame.data.get("uuid") or None

    def take(self, event: Json) -> None:
        parent = event.get("parent_tool_use_id")
        match event["type"], event.get("subtype"):
            case "stream_event", _ if not parent:
                self._partial(event["event"])
            case "assistant", _:
                self._assistant(event, parent)
            case "user", _ if isinstance(content := event["message"]["content"], list):
                for block in content:
                    self._tool_result(block)
            case "system", "init":
                self.run.new_message()
            case "system", "task_started" if not (event.get("ambient") or event.get("skip_transcript")):
                self._task_started(event)
            case "system", "task_notification":
                self._task_changed(event["task_id"], event["status"], event.get("summary"))
            case "system", "task_updated":
                self._task_changed(
                    event["task_id"], event["patch"].get("status"), event["patch"].get("error")
                )
            case "result", _ if not parent:
                self._count(event)
                self._warn_of_denials(event)
                self._end(event)

    def _partial(self, event: Json) -> None:
        if event["type"] == "content_block_delta" and event["delta"]["type"] == "text_delta":
            self.run.text(event["delta"]["text"])
            self._streamed.append(event["delta"]["text"])
        elif event["type"] == "message_start":
            self._enter(event["message"].get("id"))

    def _enter(self, message_id: str | None) -> None:
        if message_id is None or message_id != self._message_id:
            self._message_id = message_id
            self.run.new_message()

    def _assistant(self, event: Json, parent: str | None) -> None:
        message = event["message"]
        if not (parent or event.get("error")):  # an API error poses as text, and `result` repeats it
            withdrawn = [self._said.pop(uuid, None) for uuid in event.get("supersedes") or ()]
            self._say(event.get("uuid") or object(), message, rewrite=any(withdrawn))
        for block in message["content"]:
            if block["type"] in CALL_BLOCKS:
                self.run.start(block["id"], block["name"], parent=parent, details=_gist(block.get("input")))
            else:
                self._tool_result(block)

    def _say(self, uuid: Hashable, message: Json, *, rewrite: bool) -> None:
        """A line's whole text overrules the deltas before it, which may be of a request that was retried."""
        if not (text := text_of(message["content"])) and not rewrite:
            return
        streamed, self._streamed = "".join(self._streamed), []
        if not streamed:
            self._enter(message.get("id"))
        self._said[uuid] = message.get("id"), text
        if rewrite or not text.startswith(streamed):
            messages = groupby(self._said.values(), lambda said: said[0] or object())
            self.run.replace_text("".join(text for _, text in lines) for _, lines in messages)
        else:
            self.run.text(text[len(streamed) :])

    def _tool_result(self, block: Json) -> None:
        if not block["type"].endswith("tool_result"):
            return
        if block["tool_use_id"] in self._task_calls and not block.get("is_error"):
            self._used_background = True  # this only says that the task was launched
        else:
            finish_call(self.run, block)

    def _task_started(self, event: Json) -> None:
        call_id = event.get("tool_use_id", "")
        if not self.run.is_open(call_id):
            self._used_background = True
            self.run.start(
                event["task_id"], "Background task", parent=call_id, details=event.get("description")
            )
            call_id = event["task_id"]
        self._tasks[event["task_id"]] = call_id
        self._task_calls.add(call_id)

    def _task_changed(self, task_id: str, status: str | None, why: str | None) -> None:
        if task_id in self._tasks and (ending := _TASK_ENDINGS.get(status)):
            self._task_calls.discard(call_id := self._tasks.pop(task_id))
            self.run.finish(call_id, status=ending, details=None if ending == "done" else why)

    def _count(self, event: Json) -> None:
        """`usage` covers the main agent's last turn alone, so it is only a fallback."""
        models = [fields(model) for model in fields(event.get("modelUsage")).values()]
        if not models:
            report_usage(self.run, fields(event.get("usage")))
        self.run.usage(
            input_tokens=total(*(model.get(name) for model in models for name in _INPUT_COUNTS)),
            output_tokens=total(*(model.get("outputTokens") for model in models)),
            cost_usd=event.get("total_cost_usd"),
        )

    def _warn_of_denials(self, event: Json) -> None:
        for denial in map(fields, event.get("permission_denials") or ()):
            if denial.get("tool_use_id") not in self._denied:
                self._denied.add(denial.get("tool_use_id"))
                tool = denial.get("tool_name") or "a tool"
                self.run.warn("permission_denied", f"The agent was denied permission to use {tool}.")

    def _end(self, event: Json) -> None:
        subtype = event.get("subtype") or "unknown"
        cause = "tool_deferred" if event.get("deferred_tool_use") else event.get("terminal_reason")
        structured, text = event.get("structured_output"), event.get("result")
        result = text if structured is None else structured
        reason = event.get("stop_reason")
        if reason == "tool_use" and result not in (None, ""):  # structured output is given by a tool call
            reason = None
        if cause in _STOPS or subtype in _STOPS:
            conclude(self.run, _STOPS, cause if cause in _STOPS else subtype)
        elif event.get("is_error") or subtype.startswith("error"):
            errors = "\n".join(map(str, event.get("errors") or ()))
            self.run.fail(errors or text, cause if subtype == "success" else subtype)
        elif subtype != "success" or cause not in (None, "completed"):
            conclude(self.run, {}, cause if subtype == "success" else subtype)
        elif _REASONS.get(reason) != "success":
            conclude(self.run, _REASONS, reason)
        elif self._tasks or event.get("queued_turn_count"):
            message = "A result came while work went on in the background, and no final one followed."
            self.run.stop("unknown", message, hold=True)
        else:
            if text and not (self._said or self._streamed):
                self.run.text(text)
            self.run.succeed(result, hold=self._used_background)  # a task's end may start another turn


def _gist(arguments: Any) -> Any:
    """A command, or what a sub-agent is for in place of its prompt."""
    named = fields(arguments)
    return named.get("command") or ("prompt" in named and named.get("description")) or arguments
