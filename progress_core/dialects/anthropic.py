"""Anthropic Messages."""

from progress_core.dialects.json_dialect import Json, TypedDialect, fields, report_error, total
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

STOP_REASONS: Reasons = {
    "end_turn": "success",
    "stop_sequence": "success",
    "tool_use": "needs_input",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "server_timeout": "truncated",
    "pause_turn": "truncated",
    "compaction": "truncated",
    "refusal": "failed",
    "schema_enforcement_failed": "failed",
}
CALL_BLOCKS = "tool_use", "server_tool_use", "mcp_tool_use"
_INPUT_COUNTS = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"


class Anthropic(TypedDialect):
    name = "anthropic"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._began = False
        self._calls: dict[int | None, str] = {}  # by block index
        self._for_the_client: list[str] = []
        self._usage: Json = {}
        self._stop: Json = {}

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        match frame.name, frame.data:
            case "error", {"type": "error", "error": {"type": str()}} if "message" not in frame.data:
                return True
        return super().recognises(frame)

    @staticmethod
    def matches(event: Json) -> bool:
        return event["type"] == "message_start" and "message" in event

    def take(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                self._delta(event["delta"], event.get("index"))
            case "message_start":
                self._begin(event["message"])
            case "content_block_start":
                self._block(event["content_block"], event.get("index"))
            case "content_block_stop":
                self.run.add_details(self._calls.get(event.get("index"), ""), last=True)
            case "message_delta":
                self._count(event.get("usage"))
                if fields(event.get("delta")).get("stop_reason"):
                    self._stop = event["delta"]
            case "message_stop":
                self._end()
            case "error":
                report_error(self.run, event)

    def _begin(self, message: Json) -> None:
        if self._calls:
            self.run.lose("A second message began before the first had ended.")
        self._began, self._stop = True, message
        self._count(message.get("usage"))
        for index, block in enumerate(message.get("content") or ()):  # a call from running code comes whole
            self._block(block, index)

    def _block(self, block: Json, index: int | None) -> None:
        self._calls[index] = block.get("id", "")
        if block["type"] == "text":  # citations split a sentence over blocks, so no break
            self.run.text(block.get("text") or "")
        elif block["type"] in CALL_BLOCKS:
            caller = fields(block.get("caller")).get("tool_id")
            self.run.start(block["id"], block["name"], parent=caller, details=block.get("input"))
            if block["type"] == "tool_use":
                self._for_the_client.append(block["name"])
        elif block["type"].endswith("_tool_result"):
            finish_call(self.run, block)

    def _delta(self, delta: Json, index: int | None) -> None:
        match delta["type"]:
            case "text_delta":
                self.run.text(delta["text"])
            case "input_json_delta":
                self.run.add_details(self._calls.get(index, ""), delta.get("partial_json") or "")

    def _count(self, usage: object) -> None:
        self._usage |= {name: count for name, count in fields(usage).items() if count is not None}
        report_usage(self.run, self._usage)

    def _end(self) -> None:
        if not self._began:
            self.run.lose("The start of the message did not arrive.")
        conclude(
            self.run,
            STOP_REASONS,
            self._stop.get("stop_reason"),
            message=fields(self._stop.get("stop_details")).get("explanation"),
            unanswered=self._for_the_client,
        )


def finish_call(run: Transcript, block: Json) -> None:
    """End the call that a block of any `…tool_result` type answers."""
    content = block.get("content")
    outcome = fields(content)
    if block.get("is_error") or outcome.get("type", "").endswith("_error") or outcome.get("return_code"):
        texts = [fields(part).get("text") for part in content] if isinstance(content, list) else ()
        why = outcome.get("error_code") or outcome.get("stderr") or next(filter(None, texts), content)
        run.finish(block["tool_use_id"], status="failed", details=why)
    else:
        run.finish(block["tool_use_id"])


def report_usage(run: Transcript, usage: Json) -> None:
    """Other protocols count cached tokens as input, so they are added here."""
    run.usage(
        input_tokens=total(*map(usage.get, _INPUT_COUNTS)),
        output_tokens=usage.get("output_tokens"),
        cost_usd=usage.get("cost"),
    )
