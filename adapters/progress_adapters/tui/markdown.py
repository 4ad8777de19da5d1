"""Draw Markdown as it streams in. A link shows its address."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from progress_adapters.literal import one_line
from progress_adapters.renderers.markdown_pieces import Piece, Pieces
from progress_adapters.tui.lines import ACTIVE, PLAIN, QUIET, STRONG, Line
from progress_adapters.tui.wrapping import safe, table_lines, unstyled_lines, wrap_styled

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_MARKUP = re.compile(r"[*_`~|\[]|^ *([-+#>]|\d+[.)])", re.MULTILINE)
_LEAST_WIDTH = 8
_MOST_STYLED_AT_ONCE = (
    50_000  # characters. Of a burst, only the end is styled, or the keys would wait for it.
)
_UNDERLINED = Style(underline=True)
_SPANS = {"strong": STRONG, "em": Style(italic=True), "s": Style(strike=True), "link": _UNDERLINED}
_END = Segment("\n")


class GrowingMarkdown:
    """Styled lines. They keep their spaces and line ends, so that a search can join them."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: list[Line] = []
        self._pieces = Pieces()
        self._settled: list[tuple[int, str]] = [
            (0, "")
        ]  # after each piece: the whole lines, and the open one

    def update(self, text: str) -> None:
        if text is self._pieces.text:
            return
        del self._settled[self._pieces.take(text) + 1 :]
        del self.lines[self._settled[-1][0] :]
        while piece := self._pieces.settle():
            self.lines += self._drawn(piece, is_styled=len(text) - piece.end < _MOST_STYLED_AT_ONCE)
            is_open = not piece.source.endswith("\n") and len(self.lines) > self._settled[-1][0]
            open_line = self.lines.pop()[0].text if is_open else ""
            self._settled.append((len(self.lines), open_line))
        self.lines += self._drawn(self._pieces.tail, is_styled=True)

    def _drawn(self, piece: Piece, *, is_styled: bool) -> list[Line]:
        if is_styled and not piece.in_long_line:
            return styled_lines(piece, self.width)
        return unstyled_lines(self._settled[-1][1] + safe(piece.source), self.width)


def markdown_lines(text: str, width: int) -> list[Line]:
    """The lines of a text that is complete."""
    markdown = GrowingMarkdown(width)
    markdown.update(text.rstrip())
    return markdown.lines


def styled_lines(piece: Piece, width: int) -> list[Line]:
    """Line breaks are kept, since agents break lines on purpose."""
    piece = piece._replace(source=safe(piece.source), lead=safe(piece.lead))
    if not _MARKUP.search(piece.lead + piece.source) or (tokens := piece.tokens()) is None:
        return unstyled_lines(piece.source, width)
    from markdown_it.tree import SyntaxTreeNode

    lines = list(_Blocks(piece.lead + piece.source).children(SyntaxTreeNode(tokens), width))
    ends_in_code = next((leaf.content for leaf in reversed(tokens) if not leaf.nesting), "").endswith("\n\n")
    return [*lines, [_END]] if piece.source.endswith("\n\n") and not ends_in_code else lines


class _Blocks:
    def __init__(self, source: str) -> None:
        self._source_lines = source.split("\n")

    def children(self, parent: "SyntaxTreeNode", width: int) -> Iterator[Line]:
        for number, node in enumerate(parent.children):
            if number and node.map and not self._source_lines[node.map[0] - 1].strip(" >"):
                yield [_END]
            yield from self._block(node, width)

    def _block(self, node: "SyntaxTreeNode", width: int) -> Iterator[Line]:
        match node.type:
            case "paragraph":
                yield from wrap_styled([*_spans(node, PLAIN), _END], width)
            case "heading":
                style = STRONG + _UNDERLINED if node.tag == "h1" else STRONG
                yield from wrap_styled([*_spans(node, style), _END], width)
            case "fence" | "code_block":
                code = wrap_styled([Segment(node.content, ACTIVE)], width - 2)
                yield from ([Segment("  "), *line] for line in code)
            case "hr":
                yield [Segment("┄" * width, QUIET), _END]
            case "table":
                yield from _table(node, width)
            case "blockquote":
                yield from self._indented(node, "│ ", "│ ", width)
            case "list_item":
                marker = f"{node.info}{node.markup} " if node.info else ""
                marker = marker + node.meta.get("box", "") or "• "
                blank = " " * len(marker)
                yield from self._indented(node, blank if node.meta["continued"] else marker, blank, width)
            case _:
                yield from self.children(node, width)

    def _indented(self, node: "SyntaxTreeNode", first: str, rest: str, width: int) -> Iterator[Line]:
        if width - len(first) < _LEAST_WIDTH:
            first = rest = ""
        for number, line in enumerate(list(self.children(node, width - len(first))) or [[_END]]):
            yield [Segment(rest if number else first, QUIET), *line]


def _spans(parent: "SyntaxTreeNode", style: Style) -> Iterator[Segment]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield _END
        elif node.type in ("text", "text_special", "code_inline"):
            yield Segment(node.content, style + ACTIVE if node.type == "code_inline" else style)
        else:
            yield from _spans(node, style + _SPANS.get(node.type, PLAIN))
            if node.type in ("link", "image"):
                target = " ".join(str(value) for name, value in node.attrs.items() if name != "alt")
                yield Segment(f" ({one_line(target)})", QUIET)  # a title may hold entities, decoded


def _table(table: "SyntaxTreeNode", width: int) -> Iterator[Line]:
    rows = [
        [list(_spans(cell, STRONG if cell.type == "th" else PLAIN)) for cell in row.children]
        for part in table.children
        for row in part.children
    ]
    if not rows:
        return
    on_the_right = [
        cell.attrs.get("style") == "text-align:right" for cell in table.children[0].children[0].children
    ]
    if lines := table_lines(rows, width, on_the_right):
        yield from ([*line, _END] for line in lines)
        return
    for row in rows:  # too narrow for columns
        parts = [part for cell in row for part in (Segment(" | ", QUIET), *cell)]
        yield from wrap_styled([*parts[1:], _END], width)
