"""Break text into lines of a width. Rich's wrapping takes a second a megabyte, and starts from the top."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.segment import Segment

from progress_adapters.literal import literal
from progress_adapters.tui.lines import Line, cells, trimmed

COLUMN_GAP = 2
LEAST_COLUMN = 12
_GAP = Segment(" " * COLUMN_GAP)


def wrap(text: str, width: int) -> list[str]:
    """Text from a stream, made safe, as lines."""
    return [piece.rstrip() for piece in _pieces(safe(text), width)]


def unstyled_lines(text: str, width: int) -> list[Line]:
    """Safe text as lines, which keep their spaces and line ends."""
    return [[Segment(piece)] for piece in _pieces(text, width) if piece]


def wrap_styled(spans: Line, width: int) -> list[Line]:
    """`unstyled_lines`, for text in several styles."""
    lines: list[Line] = []
    waiting = spans[::-1]
    for piece in filter(None, _pieces("".join(span.text for span in spans), width)):
        lines.append([])
        missing = len(piece)
        while missing > 0:
            text, style, _ = waiting.pop()
            lines[-1].append(Segment(text[:missing], style))
            if len(text) > missing:
                waiting.append(Segment(text[missing:], style))
            missing -= len(text)
    return lines


def table_lines(rows: list[list[Line]], width: int, on_the_right: list[bool]) -> list[Line] | None:
    """Rows of cells, of which the widest wrap. None if they would get too narrow to read."""
    sizes = [[cells(cell) for cell in row] for row in rows]
    wanted, room = list(map(max, zip(*sizes, strict=True))), width - COLUMN_GAP * (len(on_the_right) - 1)
    for limit in range(max(room, LEAST_COLUMN), LEAST_COLUMN - 1, -1):
        if sum(widths := [min(size, limit) for size in wanted]) <= room:
            break
    else:
        return None
    lines: list[Line] = []
    for row, row_sizes in zip(rows, sizes, strict=True):
        wrapped = (
            [cell] if size <= most else [trimmed(line) for line in wrap_styled(cell, most)]
            for cell, size, most in zip(row, row_sizes, widths, strict=True)
        )
        for texts in zip_longest(*wrapped):
            line: Line = []
            for text, most, is_right in zip(texts, widths, on_the_right, strict=True):
                padding = Segment(" " * (most - cells(text := text or [])))
                line += [padding, *text, _GAP] if is_right else [*text, padding, _GAP]
            lines.append(trimmed(line))
    return lines


def safe(text: str) -> str:
    """Text from a stream, with nothing that would move the cursor."""
    return literal(text).replace("\t", "    ")


def _pieces(text: str, width: int) -> Iterator[str]:
    width = max(width, 2)  # the widest character
    *paragraphs, last = text.split("\n")
    for paragraph in paragraphs:
        *whole, rest = _broken(paragraph, width)
        yield from whole
        yield rest + "\n"
    yield from _broken(last, width)


def _broken(paragraph: str, width: int) -> Iterator[str]:
    start = 0
    while (end := start + _fitting(paragraph, start, width)) < len(paragraph):
        space = paragraph.rfind(" ", start + 1, end + 1)
        if space >= 0 and cell_len(paragraph[end]) < 2:  # Chinese and Japanese break anywhere
            end = space + 1
        if end == len(paragraph):
            break
        yield paragraph[start:end]
        start = end
    yield paragraph[start:]


class _Cells(dict[int, str]):
    """For `str.translate`: a letter for each cell of a character, the last being `c`. `?` if it has none."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, ("?", "c", "-c")[cell_len(chr(code))])


_CELLS = _Cells()


def _fitting(paragraph: str, start: int, width: int) -> int:
    """How many characters fill a line."""
    if (text := paragraph[start : start + width + 1]).isascii():
        return width
    if "?" not in (letters := text.translate(_CELLS)):
        return letters.count("c", 0, width)
    return max(len(chop_cells(paragraph[start : start + 4 * width], width)[0]), 1)  # accents, joined emoji
