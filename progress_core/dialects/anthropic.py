"""Anthropic Messages."""

from typing import Literal

from progress_core.dialects.json_dialect import Json, TypedDialect, fields, report_error
from progress_core.dialects.reasons import conclude
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame

CALL_BLOCKS = "tool_use", "server_tool_use", "mcp_tool_use"
_MESSAGE_KEYS = {"id", "role", "model", "content", "usage", "stop_reason", "stop_sequence"}


class Anthropic(TypedDialect):
    name = "anthropic"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._began = self._ended = False
        self._calls: dict[int | None, str] = {}  # by block index
        self._open_texts: dict[int | None, object] = {}  # each one's part, by block index
        self._for_the_client: dict[str, str] = {}  # each tool's name, by call id
        self._usage: Json = {}
        self._earlier_usage: list[Json] = []
        self._message_id: str | None = None
        self._stop: Json = {}

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        match frame.name, frame.data:
            case "error" | "message", {"type": "error", "error": {"type": str()}}:
                return {"message", "sequence_number", "event"}.isdisjoint(frame.data)
        return super().recognises(frame)

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "message_start", "message": dict(message)}:  # other logs use this word too
                has_api_keys = message.keys() <= _MESSAGE_KEYS and message.keys() & {"usage", "stop_reason"}
                is_bare = message.keys() <= _MESSAGE_KEYS and not message.get("content")
                is_the_models = message.get("role", "assistant") == "assistant"
                return is_the_models and bool(has_api_keys or is_bare or message.get("type") == "message")
            case {"type": "content_block_delta", "delta": {"type": str()}}:
                return True
        return _is_whole_reply(event)

    def begins_run(self, frame: Frame) -> bool:
        return self.run.has_ended and self.opens_turn(frame.data)

    def opens_turn(self, event: Json) -> bool:
        starts = event.get("type") == "message_start" or _is_whole_reply(event)
        message_id = fields(event.get("message", event)).get("id")
        return bool(starts and (self._for_the_client or message_id != self._message_id))

    def take(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                self._delta(event["delta"], event.get("index"))
            case "message_start":
                self._begin(event["message"])
            case "content_block_start":
                self._block(event["content_block"], event.get("index"))
            case "content_block_stop":
                self._open_texts.pop(event.get("index"), None)
                self.run.add_details(self._calls.get(event.get("index"), ""), last=True)
            case "message_delta":
                self._count(event.get("usage"))
                if fields(event.get("delta")).get("stop_reason"):
                    self._stop = event["delta"]
            case "message_stop":
                self._end()
            case "message" if _is_whole_reply(event):
                self._begin(event)
                self._end()
            case "error":
                report_error(self.run, event)

    def _begin(self, message: Json) -> None:
        if self._ended:  # the client has run its tools, and asked again
            self._close_client_calls("done")
            self._earlier_usage += _with_compactions(self._usage)
            self._usage, self._calls, self._ended = {}, {}, False
            self.run.new_message()
        if self._calls:
            self.run.lose("A second message began before the first had ended.")
        self._began, self._stop, self._message_id = True, message, message.get("id")
        self.run.identify(model=message.get("model"))
        self._count(message.get("usage"))
        for index, block in enumerate(message.get("content") or ()):  # a call from running code comes whole
            self._block(block, index)
            self._open_texts.clear()

    def _block(self, block: Json, index: int | None) -> None:
        self._calls[index] = block.get("id", "")
        if block["type"] == "text":  # citations split a sentence over blocks, so one continues the last
            part = self._open_texts[index] = object() if self._open_texts.keys() - {index} else None
            self.run.text(block.get("text") or "", part=part)
        elif block["type"] in CALL_BLOCKS:
            caller = fields(block.get("caller")).get("tool_id")
            self.run.start(block["id"], block["name"], parent=caller, details=block.get("input"), kind="tool")
            if block["type"] == "tool_use":
                self._for_the_client[block["id"]] = block["name"]
        elif block["type"].endswith("_tool_result"):
            finish_call(self.run, block)
        elif block["type"] == "fallback":  # another model takes over, and the calls of the last are void
            self._close_client_calls("unfinished")
            self.run.identify(model=fields(block.get("to")).get("model"))

    def _close_client_calls(self, status: Literal["done", "unfinished"]) -> None:
        for call_id in self._for_the_client:
            self.run.finish(call_id, status=status)
        self._for_the_client = {}

    def _delta(self, delta: Json, index: int | None) -> None:
        match delta["type"]:
            case "text_delta":
                self.run.text(delta["text"], part=self._open_texts.get(index))
            case "input_json_delta":
                self.run.add_details(self._calls.get(index, ""), delta.get("partial_json") or "")

    def _count(self, usage: object) -> None:
        self._usage |= {name: count for name, count in fields(usage).items() if count is not None}
        report_usage(self.run, *self._earlier_usage, *_with_compactions(self._usage))

    def _end(self) -> None:
        self._ended = True
        if not self._began:
            self.run.lose("The start of the message did not arrive.")
        conclude(
            self.run,
            self._stop.get("stop_reason"),
            message=fields(self._stop.get("stop_details")).get("explanation"),
            unanswered=self._for_the_client.values(),
        )


def _is_whole_reply(event: Json) -> bool:
    is_the_models = event.get("type") == "message" and event.get("role", "assistant") == "assistant"
    return is_the_models and "stop_reason" in event and "content" in event


def _with_compactions(usage: Json) -> list[Json]:
    """A compaction's tokens are not among those at the top."""
    iterations = usage["iterations"] if isinstance(usage.get("iterations"), list) else ()
    return [usage, *(each for each in iterations if fields(each).get("type") == "compaction")]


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
