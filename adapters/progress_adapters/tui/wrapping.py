"""Break text into lines of a width. Rich's wrapping takes a second a megabyte, and starts from the top."""

from collections.abc import Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment

from progress_adapters.literal import literal
from progress_adapters.tui.lines import Line

COLUMN_GAP = 2
LEAST_COLUMN = 12
_LONGEST_ESCAPE = 256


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


def column_widths(wanted: list[int], width: int) -> list[int] | None:
    """Share a table's width, so that its widest columns wrap. None if they would get too narrow to read."""
    room = width - COLUMN_GAP * (len(wanted) - 1)
    for limit in range(max(room, LEAST_COLUMN), LEAST_COLUMN - 1, -1):
        if sum(widths := [min(size, limit) for size in wanted]) <= room:
            return widths
    return None


class GrowingText:
    """A text that is wrapped as it grows. `lines` keep their spaces and line ends, so they join up again."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: list[str] = []
        self._text = ""
        self._taken = 0  # characters that need no second look
        self._whole_lines = 0
        self._open_line = ""

    def update(self, text: str) -> None:
        if text is self._text:
            return
        if not text.startswith(self._text):
            self._taken, self._whole_lines, self._open_line = 0, 0, ""
        self._text = text
        # An escape sequence near the end may be half here, so it is read again with what follows it.
        escape = text.find("\x1b", max(self._taken, len(text) - _LONGEST_ESCAPE))
        settled = len(text) if escape < 0 else escape
        *whole, self._open_line = _pieces(self._open_line + safe(text[self._taken : settled]), self.width)
        rest = _pieces(self._open_line + safe(text[settled:]), self.width)
        self.lines[self._whole_lines :] = [*whole, *filter(None, rest)]
        self._taken, self._whole_lines = settled, self._whole_lines + len(whole)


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
    if "?" not in (cells := text.translate(_CELLS)):
        return cells.count("c", 0, width)
    return max(len(chop_cells(paragraph[start : start + 4 * width], width)[0]), 1)  # accents, joined emoji
