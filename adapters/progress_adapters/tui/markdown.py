"""Style Markdown as it streams in. The text is cut into short chunks, and only the last is parsed again."""

import re
from collections.abc import Iterator

from rich.segment import Segment

from progress_adapters.tui.lines import Line
from progress_adapters.tui.markdown_blocks import styled_lines
from progress_adapters.tui.wrapping import GrowingText, safe, unstyled_lines

_LONGEST_CHUNK = 4000  # characters. A single line that is longer is not styled.
_MOST_STYLED_AT_ONCE = 50_000  # of a burst, only the end is styled, or the keys would wait for it
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_LIST_ITEM = re.compile(r"([-*+]|\d{1,9}[.)]) ")
_TABLE_HEAD = re.compile(r"^.*\|.*\n[ |:]*-[ |:-]*\n", re.MULTILINE)


class GrowingMarkdown:
    """A sequence of styled lines. They keep their spaces and line ends, so that a search can join them."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._clear()

    def _clear(self) -> None:
        self._text = ""
        self._taken = 0  # characters, up to the end of the last whole line
        self._chunk = ""  # whole lines that may yet be continued
        self._fence = ""  # the backticks that opened a code block, until it closes
        self._settled: list[Line] = []
        self._open: list[Line] = []
        self._long_line = GrowingText(self.width)

    def __len__(self) -> int:
        return len(self._settled) + len(self._open) + len(self._long_line.lines)

    def __getitem__(self, number: int) -> Line:
        if number < len(self._settled):
            return self._settled[number]
        if (number := number - len(self._settled)) < len(self._open):
            return self._open[number]
        return [Segment(self._long_line.lines[number - len(self._open)])]

    def __iter__(self) -> Iterator[Line]:
        return (self[number] for number in range(len(self)))

    def update(self, text: str) -> None:
        if text is self._text:
            return
        if not text.startswith(self._text):
            self._clear()
        self._text = text
        if last_line := text.rfind("\n", self._taken) + 1:
            self._add_lines(safe(text[self._taken : last_line]))
            self._taken, self._long_line = last_line, GrowingText(self.width)
        if len(unfinished := text[self._taken :]) > _LONGEST_CHUNK:
            self._long_line.update(unfinished)
            unfinished = ""
        self._open = styled_lines(self._chunk + safe(unfinished), self.width)

    def _add_lines(self, text: str) -> None:
        remaining = len(text)
        for line in text.split("\n")[:-1]:
            remaining -= len(line) + 1
            is_long = len(line) > _LONGEST_CHUNK
            if is_long or len(self._chunk) > _LONGEST_CHUNK or self._starts_a_block(line):
                draw = styled_lines if remaining < _MOST_STYLED_AT_ONCE else unstyled_lines
                self._settled += draw(self._chunk, self.width)
                self._chunk = self._continuation(line) if draw is styled_lines or self._fence else ""
            if is_long:
                self._settled += unstyled_lines(line + "\n", self.width)
            else:
                self._chunk += line + "\n"
                self._track_fence(line)

    def _starts_a_block(self, line: str) -> bool:
        after_a_gap = self._chunk.endswith("\n\n") and bool(line[:1].strip())
        return not self._fence and (after_a_gap or bool(_LIST_ITEM.match(line)))

    def _continuation(self, line: str) -> str:
        """What the next chunk must start with, if the cut fell inside a code block or a table."""
        if self._fence:
            return self._fence + "\n"
        head = "|" in line and not self._chunk.endswith("\n\n") and _TABLE_HEAD.search(self._chunk)
        return head[0] if head and len(head[0]) < _LONGEST_CHUNK // 4 else ""

    def _track_fence(self, line: str) -> None:
        if found := _FENCE.match(line):
            if not self._fence:
                self._fence = found[1]
            elif found[1].startswith(self._fence) and line.strip() == found[1]:
                self._fence = ""


def markdown_lines(text: str, width: int) -> list[Line]:
    """The lines of a text that is complete."""
    markdown = GrowingMarkdown(width)
    markdown.update(text.rstrip())
    return list(markdown)
