"""The text of one message, without the reasoning that a model may write at its start."""

import re
from io import StringIO
from typing import Literal

_Place = Literal["start", "thinking", "after thinking", "text"]

_OPENINGS = "<think>", "<thinking>"
_BEGINNINGS = {tag[:length] for tag in _OPENINGS for length in range(len(tag))}
_MAX_INDENT = 64  # white space that may come before the tag
_TAIL = 12  # enough to find a closing tag that is cut between two deltas
_LONE_CLOSING = re.compile(r"(?:^|\n)</think>\r?(?:\n|$)")


class Message:
    """`add` and `flush` give the text to show next, or None if what has been shown was reasoning."""

    __slots__ = ("_closing", "_hides_thinking", "_place", "_tail", "_text", "_undecided", "position")

    def __init__(self, hides_thinking: bool, after: "Message | None" = None) -> None:
        self.position: int = after.position + 1 if after else 0
        self._hides_thinking = hides_thinking
        self._closing: str = after._closing if after else ""
        self.clear(is_thinking=after is not None and after.is_thinking)  # a block can span a tool call

    def clear(self, *, is_thinking: bool = False) -> None:
        self._place: _Place = "thinking" if is_thinking else "start" if self._hides_thinking else "text"
        self._text = StringIO()
        self._undecided = ""  # it may turn out to be part of a tag
        self._tail = "\n" if self._place == "start" else None  # None once no lone closing tag can count

    @property
    def text(self) -> str:
        return self._text.getvalue()

    @property
    def is_thinking(self) -> bool:
        return self._place == "thinking"

    def add(self, delta: str) -> str | None:
        if self._place != "text":
            delta = self._past_thinking(delta)
        self._text.write(delta)
        if self._tail is not None:
            recent = self._tail + delta
            self._tail = recent[-_TAIL:]
            if "\n</think>" in recent and re.search(r"\n</think>\r?\n", recent) and self._drop_thinking():
                return None
        return delta

    def flush(self) -> str | None:
        """Nothing more will come, so what looked like the start of a tag is text."""
        if self._place == "start" and self._undecided:
            rest, self._undecided, self._place = self._undecided, "", "text"
            return self.add(rest)
        return None if (self._tail or "").endswith("\n</think>") and self._drop_thinking() else ""

    def _past_thinking(self, delta: str) -> str:
        text, self._undecided = self._undecided + delta, ""
        if self._place == "start":
            start = text.lstrip()
            if start.startswith(_OPENINGS):
                self._place, self._closing, self._tail = "thinking", f"</{start[1 : start.index('>')]}>", None
            elif len(text) < _MAX_INDENT and start in _BEGINNINGS:
                self._undecided = text
                return ""
        if self._place == "thinking":
            thought, closed, text = text.partition(self._closing)
            if not closed:
                self._undecided = thought[-_TAIL:]
                return ""
            self._place = "after thinking"
        if self._place == "after thinking":
            text = text.lstrip()
        if text:
            self._place = "text"
        return text

    def _drop_thinking(self) -> bool:
        """Where a chat template opens the block, only its end is sent, on a line of its own."""
        self._tail = None
        thought, rest = _LONE_CLOSING.split(self.text, maxsplit=1)
        if "<think>" in thought or thought.count("```") % 2:  # an answer about the tag
            return False
        self._place, self._text = "after thinking", StringIO()
        self.add(rest)
        return True
