"""OpenAI Responses."""

from collections.abc import Hashable

from progress_core.dialects.json_dialect import Json, TypedDialect, fields, report_error, text_of
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_REASONS: Reasons = {
    "completed": "success",
    "incomplete": "truncated",
    "max_output_tokens": "truncated",
    "max_messages": "truncated",
    "reasoning_deadline_exceeded": "truncated",
    "cancelled": "cancelled",
    "failed": "failed",
    "content_filter": "failed",
    "refusal": "failed",
}
# When one of these items is done, only its arguments are: the call is open until an output item answers it.
_NEED_AN_OUTPUT = frozenset(
    {
        "function_call",
        "custom_tool_call",
        "computer_call",
        "shell_call",
        "local_shell_call",
        "apply_patch_call",
        "mcp_approval_request",
    }
)
_LABELS = {"mcp_list_tools": "List MCP tools", "computer_call": "Computer use"}
_ARGUMENTS = "arguments", "input", "action", "actions", "queries", "code", "operation"


class OpenAIResponses(TypedDialect):
    name = "openai-responses"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._speaking: int | None = -1  # the output index of the last text
        self._spoken: set[int | None] = set()
        self._calls: dict[int | None, str] = {}  # by output index, since some proxies change items' ids
        self._done: dict[int | None, Json] = {}  # messages, by output index
        self._refusal: list[str] = []

    @staticmethod
    def matches(event: Json) -> bool:
        kind: str = event["type"]
        return kind.startswith("response.") or (kind == "error" and "sequence_number" in event)

    def event_id(self, frame: Frame) -> Hashable | None:
        event = frame.data
        kind, number = event.get("type"), event.get("sequence_number")
        if not number and kind != "response.created":  # some proxies send only 0
            return None
        return number if kind == "response.output_text.delta" else (kind, number)  # and some reuse numbers

    def take(self, event: Json) -> None:
        match event["type"]:
            case "response.output_text.delta":
                self._say(event.get("output_index"), event["delta"])
            case "response.refusal.delta":
                self._refusal.append(text_of(event["delta"]))
            case "response.output_item.added" if event.get("item"):
                self._added(event.get("output_index"), event["item"])
            case "response.output_item.done" if event.get("item"):
                self._item_done(event.get("output_index"), event["item"])
            case "response.mcp_call.failed" | "response.mcp_list_tools.failed":
                self.run.finish(self._calls[event.get("output_index")], status="failed")
            case "response.completed" | "response.incomplete" | "response.failed" | "response.cancelled":
                self._end(event["type"].removeprefix("response."), fields(event.get("response")))
            case "error" | "response.error":
                report_error(self.run, event)

    def _say(self, index: int | None, text: str) -> None:
        if index != self._speaking:
            self._speaking = index
            self._spoken.add(index)
            self.run.new_message()
        self.run.text(text)

    def _added(self, index: int | None, item: Json) -> None:
        if label := _label(item):
            self._calls[index] = item.get("call_id") or item.get("id") or f"item-{index}"
            self.run.start(self._calls[index], label, details=_arguments(item))

    def _item_done(self, index: int | None, item: Json) -> None:
        if item["type"] == "message":
            self._done[index] = item
            if self._spoken.isdisjoint((index, None)):  # it came with no deltas
                self._say(index, text_of(item.get("content")))
        elif item["type"].endswith("_output"):
            if self.run.is_open(call_id := item.get("call_id") or item.get("id", "")):
                self._finish(call_id, item)
        elif _label(item):
            if index not in self._calls:
                self._added(index, item)
            elif self.run.is_open(self._calls[index]) and (arguments := _arguments(item)):
                self.run.start(self._calls[index], details=arguments)
            if not _needs_output(item):
                self._finish(self._calls[index], item)

    def _finish(self, call_id: str, item: Json) -> None:
        if item.get("error") or item.get("status") in ("failed", "incomplete"):
            self.run.finish(call_id, status="failed", details=item.get("error") or item.get("output"))
        elif self.run.is_open(call_id):
            self.run.finish(call_id)

    def _catch_up(self, output: list[Json]) -> None:
        """A resumed response may show a call, or its output, only in its last event."""
        seen = set(self._calls.values())
        for number, item in enumerate(output, 1):
            is_unseen = _needs_output(item) and item.get("call_id") and item["call_id"] not in seen
            if is_unseen or item["type"].endswith("_output"):
                self._item_done(-number, item)

    def _end(self, kind: str, response: Json) -> None:
        usage = fields(response.get("usage"))
        self.run.usage(
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cost_usd=usage.get("cost"),
        )
        if response.get("error"):
            report_error(self.run, response["error"])
            return
        output = response.get("output") or []
        self._catch_up(output)
        messages = [item for item in output if item["type"] == "message" and item.get("content")]
        if not messages and self._spoken <= self._done.keys():  # ChatGPT's backend leaves `output` empty
            messages = list(self._done.values())
        if any(texts := [text_of(message.get("content")) for message in messages]):
            self.run.replace_text(texts)  # a resumed stream lacks the first deltas
        parts = [part for message in messages for part in message.get("content") or ()]
        refusal = "".join(self._refusal or [fields(part).get("refusal") or "" for part in parts])
        answers = [text_of(item.get("content")) for item in messages if item.get("phase") != "commentary"]
        status = response.get("status") or kind
        reason = kind if status == "completed" else status
        conclude(
            self.run,
            _REASONS,
            "refusal" if refusal else fields(response.get("incomplete_details")).get("reason") or reason,
            message=refusal,
            unanswered=self.run.open_calls.values(),
            result="\n\n".join(answers) if 0 < len(answers) < len(messages) else None,
            assembled=True,
        )


def _label(item: Json) -> str | None:
    """A tool's own name, or a built-in tool's type in words. None for an item that is no call."""
    kind: str = item["type"]
    if not kind.endswith("_call") and kind not in ("mcp_list_tools", "mcp_approval_request"):
        return None
    return item.get("name") or _LABELS.get(kind) or kind.removesuffix("_call").replace("_", " ").capitalize()


def _needs_output(item: Json) -> bool:
    return item["type"] in _NEED_AN_OUTPUT or item.get("execution") == "client"


def _arguments(item: Json) -> object:
    arguments = next(filter(None, map(item.get, _ARGUMENTS)), None)
    return fields(arguments).get("query") or arguments
