"""The text and usage in LangChain's AI messages. The same message comes in several modes, and counts once."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from progress_core.dialects.frameworks.objects import fields_of
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript

_ROLES = {"AIMessageChunk": "ai", "assistant": "ai", "user": "human", "ToolMessageChunk": "tool"}
_REASON_FIELDS = "finish_reason", "stop_reason", "stopReason", "done_reason"


@dataclass
class _Message:
    deltas: list[str] = field(default_factory=list)
    shown: int = 0  # deltas
    usage: Counter[str] = field(default_factory=Counter)
    has_ended: bool = False


class Messages:
    """Parallel nodes stream at once. The message that began first is shown, while the others wait."""

    def __init__(self, run: Transcript) -> None:
        self.finish_reason: str | None = None  # the provider's, for the latest message of the answer
        self._run = run
        self._messages: dict[str, _Message] = {}
        self._waiting: dict[str, _Message] = {}
        self._said: set[str] = set()
        self._usage: Counter[str] = Counter()

    @property
    def has_text(self) -> bool:
        return bool(self._said or self._waiting)

    def add_chunk(self, key: str, chunk: Json, *, is_answer: bool) -> None:
        message = self._messages.setdefault(key, _Message())
        self._count(message, message.usage + _usage_of(chunk))
        if is_answer:
            self._add(key, _text_of(chunk), chunk, ends=chunk.get("chunk_position") == "last")

    def add_whole(self, key: str | None, whole: Json, *, is_answer: bool, ends: bool = True) -> None:
        """Take all of a message so far, of which chunks may have come."""
        text, usage = _text_of(whole), _usage_of(whole)
        if key not in self._messages and self.has_had(whole):
            return
        message = self._messages.setdefault(key := key or f"#{len(self._messages)}", _Message())
        self._messages.setdefault(whole.get("id") or key, message)
        self._count(message, usage or message.usage)
        if is_answer and not message.has_ended:
            streamed = "".join(message.deltas)
            self._add(key, text[len(streamed) :] if text.startswith(streamed) else "", whole, ends=ends)

    def has_had(self, whole: Json) -> bool:
        """Also true of a node's copy of a message, which has the same text, another id and no usage."""
        is_copy = not whole.get("usage_metadata") and _text_of(whole) in self._said
        return is_copy or whole.get("id") in self._messages

    def flush(self) -> None:
        """Show the messages that still wait."""
        for message in self._waiting.values():
            message.has_ended = True
        self._show()

    def _add(self, key: str, delta: str, sent: Json, *, ends: bool) -> None:
        message, metadata = self._messages[key], fields(sent.get("response_metadata"))
        self._run.identify(model=metadata.get("model_name") or metadata.get("model"))
        if delta and not message.deltas:
            self.finish_reason = None
        self.finish_reason = _reason_in(metadata) or self.finish_reason
        if delta:
            message.deltas.append(delta)
            self._waiting.setdefault(key, message)
        message.has_ended = ends
        self._show()

    def _show(self) -> None:
        for key, message in list(self._waiting.items()):
            if not message.shown:
                self._run.new_message()
            self._run.text("".join(message.deltas[message.shown :]))
            message.shown = len(message.deltas)
            if not message.has_ended:
                return
            self._said.add("".join(message.deltas))
            del self._waiting[key]

    def _count(self, message: _Message, usage: Counter[str]) -> None:
        if usage != message.usage:
            self._usage += usage
            self._usage -= message.usage
            message.usage = usage
            self._run.usage(input_tokens=self._usage["input"], output_tokens=self._usage["output"])


def role_of(message: Json) -> str | None:
    role = message.get("role") or message.get("type")
    return _ROLES.get(role, role) if isinstance(role, str) else None


def messages_in(state: Any) -> list[Json]:
    """The AI and tool messages in a state or an update. Those before the user's last are earlier turns."""
    if isinstance(state, list):  # a node that made several writes
        return [message for update in state for message in messages_in(update)]
    found = []
    for channel, value in fields_of(state).items():
        latest: list[Json] = []
        for item in value if isinstance(value, list) else [value]:
            match item:
                case [str() as role, content] if channel == "messages":  # LangChain's shorthand
                    item = {"role": role, "content": content}
            if role_of(message := fields_of(item)) == "human":
                latest = []
            elif role_of(message) in ("ai", "tool") and "content" in message:
                latest.append(message)
        found += latest
    return found


def _text_of(message: Json) -> str:
    """Content is a string, or a list of strings and blocks. Reasoning is a block of another type."""
    content = message.get("content") or ""
    blocks = content if isinstance(content, list) else [content]
    return "".join(
        block if isinstance(block, str) else block["text"] if block.get("type") == "text" else ""
        for block in blocks
    )


def _usage_of(message: Json) -> Counter[str]:
    usage = fields(message.get("usage_metadata"))
    return +Counter(input=usage.get("input_tokens") or 0, output=usage.get("output_tokens") or 0)


def _reason_in(metadata: Json) -> str | None:
    incomplete = fields(metadata.get("incomplete_details")).get("reason")
    return incomplete or next(filter(None, map(metadata.get, _REASON_FIELDS)), None)
