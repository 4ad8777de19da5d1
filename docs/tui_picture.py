"""Make the README's picture from the real app: python docs/tui_picture.py [FILE]

Textual's own export loads a font from a CDN, which GitHub blocks, and misplaces wide characters.
"""

import asyncio
import re
import sys
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_adapters.sources.demo import Demo
from progress_adapters.sources.scenarios import DISCLAIMER, Products
from progress_adapters.tui.app import ProgressApp
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan

COLUMNS, ROWS = 98, 17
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
            "<title>agent-progress in a terminal: nested stages, a retry, a timeline and text</title>",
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


async def main(path: Path) -> None:
    settings = Settings(options={"result_type": Products}, timings=True)
    app = ProgressApp(Plan([Demo("parallel", paced=True)], settings, note=DISCLAIMER), stay=True)
    async with app.run_test(size=(COLUMNS, ROWS)):
        while not any((stage.completed or 0) >= 29 for stage in app.session.runs[0].view.stages):
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.3)
        lines: list[Iterable[Segment]] = list(app.screen._compositor.render_strips())
    path.write_text(svg(lines, COLUMNS), encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("tui.svg")))
