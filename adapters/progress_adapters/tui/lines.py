"""Styled lines, which the screen and the summary share. A segment is never read as markup."""

import re
import time
from collections.abc import Iterator, Mapping

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_core import RunStatus, StageStatus
from progress_core.wording import SYMBOLS

Line = list[Segment]

# Only the terminal's own colours, which its owner has tuned to its background.
PLAIN = Style()
QUIET = Style(dim=True)
STRONG = Style(bold=True)
ACTIVE = Style(color="cyan")
GOOD = Style(color="green")
BAD = Style(color="red")
WARNING = Style(color="yellow")
FOUND = Style(reverse=True, dim=False)

COLOURS: dict[RunStatus | StageStatus, Style] = {
    "idle": QUIET,
    "pending": QUIET,
    "running": ACTIVE,
    "done": GOOD,
    "succeeded": GOOD,
    "failed": BAD,
    "unfinished": WARNING,
    "incomplete": WARNING,
    "cancelled": PLAIN,
    "needs_input": Style(color="magenta"),
}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


def symbol(status: RunStatus | StageStatus) -> Segment:
    """Two cells. Running work spins."""
    spins = status in ("running", "idle")
    glyph = _SPINNER[int(time.monotonic() * 10) % len(_SPINNER)] if spins else SYMBOLS[status]
    return Segment(f"{glyph} ", COLOURS[status])


def cells(line: Line) -> int:
    return sum(cell_len(segment.text) for segment in line)


def clipped(line: Line, width: int) -> Line:
    if cells(line) <= width:
        return line
    return [*trimmed(Segment.adjust_line_length(line, width - 1)), Segment("…", QUIET)] if width > 0 else []


def trimmed(line: Line) -> Line:
    while line and not line[-1].text.strip():
        line = line[:-1]
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else line


def fitted(line: Line, width: int) -> Line:
    """Exactly `width` cells."""
    line = clipped(line, width)
    return [*line, Segment(" " * (width - cells(line)))]


def rule(title: Line, width: int, stroke: str = "─") -> Line:
    line = clipped([*title, Segment(" ")] if title else [], width)
    return [*line, Segment(stroke * (width - cells(line)), QUIET)]


def tally(counts: Mapping[RunStatus, int] | Mapping[StageStatus, int]) -> Line:
    """`2 failed · 1 running`. What went wrong comes first, so that it is the last to be clipped."""
    line: Line = []
    ranks = {"failed": 0, "running": 1, "incomplete": 2, "succeeded": 4}
    for status, count in sorted(counts.items(), key=lambda item: ranks.get(item[0], 3)):
        if count:
            words = Segment(f"{count:,} {status.replace('_', ' ')}", BAD if status == "failed" else QUIET)
            line += [Segment(" · " if line else "  ", QUIET), words]
    return line


def marked(line: Line, wanted: re.Pattern[str]) -> Iterator[Segment]:
    for text, style, _ in line:
        start = 0
        for found in wanted.finditer(text):
            yield Segment(text[start : found.start()], style)
            yield Segment(found[0], FOUND)
            start = found.end()
        yield Segment(text[start:], style)
