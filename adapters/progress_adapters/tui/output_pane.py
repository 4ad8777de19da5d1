"""The text as it streams in, and below it the result. It follows the end unless the user has scrolled."""

import re
from bisect import bisect_right
from itertools import accumulate

from rich.segment import Segment

from progress_adapters.tui.lines import QUIET, Line, rule, trimmed
from progress_adapters.tui.markdown import GrowingMarkdown
from progress_adapters.tui.pane import Pane
from progress_adapters.tui.result_lines import result_lines
from progress_core import RunView


def heading_note(view: RunView) -> Segment:
    is_cut = view.ended and view.status not in ("succeeded", "needs_input")
    return Segment("  as far as it came" if is_cut else "", QUIET)


class OutputPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.begin()

    def begin(self) -> None:
        self._text = GrowingMarkdown(0)
        self._result: list[Line] = []
        self._note = Segment("")
        self.following = True
        self.cursor: int | None = None

    @property
    def length(self) -> int:
        return len(self._text) + len(self._below_text)

    @property
    def _below_text(self) -> range:
        """Places in the result. After text, a blank line comes first. Alone, its title is the heading."""
        return range(-1 if self._text else 1, len(self._result)) if self._result else range(0)

    def update(self, view: RunView) -> None:
        if self._text.width != self.line_width:
            share = self.top / max(self.length, 1)
            self._text, self._result, self.cursor = GrowingMarkdown(self.line_width), [], None
            self.update(view)
            self.top = round(share * self.length)
        self._text.update(view.text)
        self._result = self._result or result_lines(view, self.line_width)
        self._note = heading_note(view)

    def paint(self) -> None:
        result_start = len(self._text) + 2 * bool(self._text)
        if self.following:  # to the end, but a long result is read from its start
            self.top = result_start
        shown = range(self.length)[self.window(self.length)]
        if self._result and self.top >= result_start:
            heading = [self.title("Result"), *self._result[0][1:]]
        else:
            heading = rule([self.title("Answer"), self._note], self.line_width) if self.length else []
        self.draw(
            heading,
            [trimmed(self._line(number)) for number in shown],
            self.length,
            range(0) if self.cursor is None else range(self.cursor, self.cursor + 1),
        )

    def move(self, lines: int) -> None:
        self.top += lines
        self.following = self.top >= self.length - self.room and not self._result

    def select(self, line: int) -> None:
        self.cursor, self.top, self.following = line, line - self.room // 2, False

    def matches(self, wanted: re.Pattern[str]) -> list[int]:
        """The lines on which a match starts. It may run on into the next."""
        lines = ["".join(part.text for part in self._line(n)) for n in range(self.length)]
        lines[len(self._text) :] = [line + "\n" for line in lines[len(self._text) :]]
        ends = list(accumulate(map(len, lines)))
        return list(dict.fromkeys(bisect_right(ends, hit.start()) for hit in wanted.finditer("".join(lines))))

    def _line(self, number: int) -> Line:
        if number < len(self._text):
            return self._text[number]
        place = self._below_text[number - len(self._text)]
        return self._result[place] if place >= 0 else []
