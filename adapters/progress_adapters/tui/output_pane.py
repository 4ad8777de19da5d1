"""The text as it streams in, and below it the result: a table for a list of records, a tree for the rest."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_adapters.literal import one_line
from progress_adapters.tui.lines import ACTIVE, GOOD, QUIET, STRONG, Line, rule, trimmed
from progress_adapters.tui.markdown import GrowingMarkdown, markdown_lines
from progress_adapters.tui.pane import Pane
from progress_adapters.tui.wrapping import COLUMN_GAP, LEAST_COLUMN, table_lines, wrap
from progress_core import RunView, wording
from progress_core.view import result_as_json

_HEADER = QUIET + Style(underline=True)


def result_lines(view: RunView, width: int) -> list[Line]:
    """The result's lines. There are none until the run has succeeded, or if it only repeats the text."""
    if not wording.result_adds_to_text(view):
        return []
    title = [Segment("Result", STRONG), Segment(f"  {one_line(wording.validation(view))}", GOOD)]
    if wording.is_prose(view):
        return [rule(title, width), *map(trimmed, markdown_lines(view.result or "", width))]
    return [rule(title, width), *_value(result_as_json(view.result), width)]


def _value(value: Any, width: int) -> Iterator[Line]:
    if _is_leaf(value):
        yield from ([Segment(line)] for line in wrap(wording.cell(value), width))
    elif isinstance(value, dict):
        yield from _fields(value, width)
    elif table := _table(value, width):
        yield from table
    else:
        for item in value:
            yield from _hanging(Segment("• ", QUIET), item, width)


def _fields(record: dict[str, Any], width: int) -> Iterator[Line]:
    names = [one_line(name) for name in record]
    column = max((size for name in names if (size := cell_len(name) + COLUMN_GAP) <= width // 2), default=0)
    for name, value in zip(names, record.values(), strict=True):
        if _is_leaf(value) and (padding := column - cell_len(name)) >= COLUMN_GAP:
            yield from _hanging(Segment(name + " " * padding, ACTIVE), value, width)
        else:
            yield from ([Segment(line, ACTIVE)] for line in wrap(name, width))
            yield from _hanging(Segment("  "), value, width)


def _hanging(lead: Segment, value: Any, width: int) -> Iterator[Line]:
    if width - lead.cell_length < LEAST_COLUMN and not _is_leaf(value):
        value = wording.cell(value)  # too deep to indent further
    indent = Segment(" " * lead.cell_length)
    for number, line in enumerate(_value(value, width - lead.cell_length)):
        yield [indent if number else lead, *line]


def _table(records: list[Any], width: int) -> list[Line] | None:
    if not (table := wording.table(records, width // (1 + COLUMN_GAP))):
        return None
    head = [[Segment(one_line(name), _HEADER)] for name in table.columns]
    rows = [[[Segment(one_line(text))] for text in row] for row in table.rows]
    return table_lines([head, *rows], width, table.numeric)


def _is_leaf(value: Any) -> bool:
    return not (isinstance(value, dict | list) and value)


def heading_note(view: RunView) -> Segment:
    is_cut = view.ended and view.status not in ("succeeded", "needs_input")
    return Segment("  as far as it came" if is_cut else "", QUIET)


class OutputPane(Pane):
    """It follows the end, unless the user has scrolled."""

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
        return len(self._text.lines) + len(self._below_text)

    @property
    def _below_text(self) -> range:
        """Places in the result. After text, a blank line comes first. Alone, its title is the heading."""
        return range(-1 if self._text.lines else 1, len(self._result)) if self._result else range(0)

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
        result_start = len(self._text.lines) + 2 * bool(self._text.lines)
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
        lines[len(self._text.lines) :] = [line + "\n" for line in lines[len(self._text.lines) :]]
        ends = list(accumulate(map(len, lines)))
        return list(dict.fromkeys(bisect_right(ends, hit.start()) for hit in wanted.finditer("".join(lines))))

    def _line(self, number: int) -> Line:
        if number < len(self._text.lines):
            return self._text.lines[number]
        place = self._below_text[number - len(self._text.lines)]
        return self._result[place] if place >= 0 else []
