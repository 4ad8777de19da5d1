"""Draw a validated result: a table for a list of records, and a tree for the rest."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_adapters.literal import one_line
from progress_adapters.renderers import wording
from progress_adapters.tui.lines import ACTIVE, GOOD, QUIET, STRONG, Line, rule, trimmed
from progress_adapters.tui.markdown import markdown_lines
from progress_adapters.tui.wrapping import COLUMN_GAP, LEAST_COLUMN, column_widths, wrap
from progress_core import RunView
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
        yield from ([Segment(line)] for line in wrap(_text(value), width))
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
        value = _text(value)  # too deep to indent further
    indent = Segment(" " * lead.cell_length)
    for number, line in enumerate(_value(value, width - lead.cell_length)):
        yield [indent if number else lead, *line]


def _table(records: list[Any], width: int) -> list[Line] | None:
    if not all(isinstance(record, dict) and record for record in records):
        return None
    keys = list(dict.fromkeys(key for record in records for key in record))
    if len(keys) * (1 + COLUMN_GAP) > width:
        return None
    names = [one_line(key) for key in keys]
    rows = [[one_line(_text(record[key])) if key in record else "" for key in keys] for record in records]
    widths = column_widths([max(map(cell_len, column)) for column in zip(names, *rows, strict=True)], width)
    if widths is None:
        return None
    numeric = [all(type(record.get(key)) in (int, float, type(None)) for record in records) for key in keys]

    def draw(row: list[str]) -> Iterator[list[str]]:
        wrapped = (
            [text] if cell_len(text) <= size else wrap(text, size)
            for text, size in zip(row, widths, strict=True)
        )
        for texts in zip_longest(*wrapped, fillvalue=""):
            pads = (" " * (size - cell_len(text)) for size, text in zip(widths, texts, strict=True))
            yield [
                pad + text if right else text + pad
                for right, pad, text in zip(numeric, pads, texts, strict=True)
            ]

    gap = " " * COLUMN_GAP
    return [
        *(
            [part for text in texts for part in (Segment(gap), Segment(text, _HEADER))][1:]
            for texts in draw(names)
        ),
        *([Segment(gap.join(texts).rstrip())] for row in rows for texts in draw(row)),
    ]


def _is_leaf(value: Any) -> bool:
    return not (isinstance(value, dict | list) and value)


def _text(value: Any) -> str:
    return (
        str(value)
        if type(value) in (str, int, float) and value != ""
        else json.dumps(value, ensure_ascii=False)
    )
