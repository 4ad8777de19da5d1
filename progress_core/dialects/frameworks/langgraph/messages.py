"""The text and usage in LangChain's AI messages. The same message comes in several modes, and counts once."""

from collections import Counter
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

from progress_core.dialects.frameworks.objects import fields_of
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript

_ROLES = {"AIMessageChunk": "ai", "assistant": "ai", "user": "human", "ToolMessageChunk": "tool"}
_REASON_FIELDS = "finish_reason", "stop_reason", "stopReason", "done_reason"


@dataclass(eq=False)
class _Message:
    text: StringIO = field(default_factory=StringIO)
    usage: Counter[str] = field(default_factory=Counter)


class Messages:
    """Each message is a part of the text, since parallel nodes stream at once."""

    def __init__(self, run: Transcript) -> None:
        self.finish_reason: str | None = None  # the provider's, for the latest message of the answer
        self.has_text = False
        self._run = run
        self._messages: dict[str, _Message] = {}
        self._whole_texts: set[str] = set()
        self._usage: Counter[str] = Counter()

    def add_chunk(self, key: str, chunk: Json, *, is_answer: bool) -> None:
        message = self._messages.setdefault(key, _Message())
        self._count(message, message.usage + _usage_of(chunk))
        if is_answer:
            self._say(message, text_of(chunk), chunk, ends=chunk.get("chunk_position") == "last")

    def add_whole(self, key: str | None, whole: Json, *, is_answer: bool, ends: bool = True) -> None:
        """Take all of a message so far, of which chunks may have come."""
        if key not in self._messages and self.has_had(whole):
            return
        message = self._messages.setdefault(key := key or f"#{len(self._messages)}", _Message())
        self._messages.setdefault(whole.get("id") or key, message)
        self._count(message, _usage_of(whole) or message.usage)
        if is_answer:
            text, streamed = text_of(whole), message.text.getvalue()
            self._say(message, text[len(streamed) :] if text.startswith(streamed) else "", whole, ends=ends)

    def has_had(self, whole: Json) -> bool:
        """Also true of a node's copy of a message, which has the same text, another id and no usage."""
        is_copy = not whole.get("usage_metadata") and text_of(whole) in self._whole_texts
        return is_copy or whole.get("id") in self._messages

    def _say(self, message: _Message, delta: str, sent: Json, *, ends: bool) -> None:
        metadata = fields(sent.get("response_metadata"))
        self._run.identify(model=metadata.get("model_name") or metadata.get("model"))
        if delta:
            if not message.text.tell():
                self.finish_reason, self.has_text = None, True
            message.text.write(delta)
            self._run.text(delta, part=message)
        self.finish_reason = _reason_in(metadata) or self.finish_reason
        if ends and message.text.tell():
            self._whole_texts.add(message.text.getvalue())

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


def text_of(message: Json) -> str:
    """Content is a string, or a list of strings and blocks. Reasoning is a block of another type."""
    content = message.get("content")
    blocks = content if isinstance(content, list) else [content]
    texts = [fields(block).get("text") if fields(block).get("type") == "text" else block for block in blocks]
    return "".join(text for text in texts if isinstance(text, str))


def _usage_of(message: Json) -> Counter[str]:
    usage = fields(message.get("usage_metadata"))
    return +Counter(input=usage.get("input_tokens") or 0, output=usage.get("output_tokens") or 0)


def _reason_in(metadata: Json) -> str | None:
    incomplete = fields(metadata.get("incomplete_details")).get("reason")
    return incomplete or next(filter(None, map(metadata.get, _REASON_FIELDS)), None)
