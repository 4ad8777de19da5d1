"""The text of a run as a dialect writes it: messages set apart, and a leading <think> block left out."""

from io import StringIO
from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"
_MAX_INDENT = 64  # white space that may come before the tag


class Answer:
    """Each method gives the text that may now be shown. A tag can be cut anywhere between two deltas."""

    def __init__(self, hides_thinking: bool) -> None:
        self.hides_thinking = hides_thinking
        self.place: Literal["start", "thinking", "after thinking", "text"] = "start"
        self._undecided = ""  # it may turn out to be part of a tag
        self._shown = StringIO(newline="")

    @property
    def whole(self) -> str:
        return self._shown.getvalue()

    def add(self, delta: str) -> str:
        if self.place != "text":
            return self._begin(self._past_thinking(delta) if self.hides_thinking else delta)
        self._shown.write(delta)
        return delta

    def flush(self) -> str:
        """Nothing more will come, so what looked like the start of a tag is text."""
        if self.place != "start":
            return ""
        rest, self._undecided = self._undecided, ""
        return self._begin(rest)

    def end_message(self) -> str:
        rest = self.flush()
        if self.place != "thinking":
            self.place = "start"
        return rest

    def _begin(self, text: str) -> str:
        if text == "":
            return text
        text = ("\n\n" if self._shown.tell() else "") + text
        self._shown.write(text)
        self.place = "text"
        return text

    def _past_thinking(self, delta: str) -> str:
        text, self._undecided = self._undecided + delta, ""
        if self.place == "start":
            if not text.lstrip().startswith(_OPEN):
                if len(text) < _MAX_INDENT and _OPEN.startswith(text.lstrip()):
                    text, self._undecided = "", text
                return text
            self.place = "thinking"
        if self.place == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            if not closed:
                self._undecided = thought[-len(_CLOSE) :]
                return ""
            self.place = "after thinking"
        return text.lstrip()
