"""Make the README's picture from the real app: python docs/tui_picture.py [FILE]

Textual's own export loads a font from a CDN, which GitHub blocks, and misplaces wide characters.
"""

import asyncio
import re
import sys
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from html import escape
from pathlib import Path
from unittest.mock import patch

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_adapters.sources.iterables import AsyncItems
from progress_adapters.tui.app import ProgressApp
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan

SESSION = Path(__file__).parent.parent / "fixtures/dialects/claude-code-session.jsonl"
LAST_CALL = b"Run all the tests"  # the picture is taken while it runs
COLUMNS, ROWS = 98, 27
CELL, LINE, MARGIN = 8.4, 20, 14
FONTS = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
# The background, the foreground, and the terminal's colours 1 to 6.
DARK = ["#14171c", "#dde2e8", "#f47067", "#6bc46d", "#daaa3f", "#6cb6ff", "#dcbdfb", "#56d4dd"]
# Fonts leave gaps in these, so they are drawn: each stroke's start and end across a cell, and its thickness.
STROKES = {"─": (0, 1, 1), "━": (0, 1, 3), "╸": (0, 0.5, 3), "╺": (0.5, 1, 3)}


def svg(lines: list[Iterable[Segment]], columns: int, palette: list[str] = DARK) -> str:
    width, height = round(columns * CELL + 2 * MARGIN), len(lines) * LINE + 2 * MARGIN
    shapes = [shape for row, line in enumerate(lines) for shape in _line(line, MARGIN + row * LINE, palette)]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="14" role="img">',
            "<title>agent-progress in a terminal: a coding agent's plan, calls and answer</title>",
            f'<rect width="{width}" height="{height}" rx="8" fill="{palette[0]}"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _line(line: Iterable[Segment], top: int, palette: list[str]) -> Iterator[str]:
    x: float = MARGIN
    for text, given, _ in line:
        style = given or Style()
        colour = palette[style.color.number + 1 if style.color and style.color.number else 1]
        paint = f'fill="{colour}"' + ' opacity=".55"' * bool(style.dim)
        # Each word and symbol is placed by itself, so that columns line up in any font.
        for piece in re.findall(r"[!-~]+|─+|━+|.", text):
            width = cell_len(piece) * CELL
            if piece[0] in STROKES:
                start, end, thick = STROKES[piece[0]]
                yield _box(x + start * width, top + (LINE - thick) / 2, (end - start) * width, thick, paint)
            elif style.reverse:
                yield _box(x, top, width, LINE, paint)
            if style.underline:
                yield _box(x, top + LINE - 2, width, 1, paint)
            if piece[0] not in STROKES and piece != " ":
                ink = (
                    f'fill="{palette[0]}"'
                    if style.reverse
                    else paint + ' font-weight="bold"' * bool(style.bold)
                )
                fit = f' textLength="{width:.1f}"' * (len(piece) > 1)
                yield f'<text x="{x:.1f}" y="{top + 15}"{fit} {ink}>{escape(piece)}</text>'
            x += width


def _box(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" {paint}/>'


class Playback:
    """The session, on a clock of its own: the file has no times, so plausible ones are made up."""

    def __init__(self) -> None:
        self.now = time.time()
        self.paused = asyncio.Event()

    async def lines(self) -> AsyncIterator[bytes]:
        previous = b""
        for line in SESSION.read_bytes().splitlines(keepends=True):
            self.now += 2.3 if b'"type":"assistant"' in line else 6.4 if b'"Bash"' in previous else 0.2
            yield (previous := line)
            if LAST_CALL in line:
                self.now += 4.1
                self.paused.set()
                await asyncio.Event().wait()


async def main(path: Path) -> None:
    playback = Playback()
    source = AsyncItems(playback.lines())
    source.name = "claude"
    app = ProgressApp(Plan([source], Settings(timings=True), note="A made-up session"), stay=True)
    with patch("time.time", lambda: playback.now):
        async with app.run_test(size=(COLUMNS, ROWS)) as pilot:
            await playback.paused.wait()
            await pilot.pause(0.5)
            lines: list[Iterable[Segment]] = list(app.screen._compositor.render_strips())
    path.write_text(svg(lines, COLUMNS), encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("tui.svg")))
