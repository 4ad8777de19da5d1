"""Draw one chunk of Markdown. HTML and entities stay as they were sent, and a link shows its address."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from progress_adapters.literal import one_line
from progress_adapters.tui.lines import ACTIVE, PLAIN, QUIET, STRONG, Line, cells, fitted, trimmed
from progress_adapters.tui.wrapping import COLUMN_GAP, column_widths, unstyled_lines, wrap_styled

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_MARKUP = re.compile(r"[*_`~|\[]|^ *([-+#>]|\d+[.)])", re.MULTILINE)
_DEEPEST = 20  # the parser drops whatever is nested further
_LEAST_WIDTH = 8
_UNDERLINED = Style(underline=True)
_SPANS = {"strong": STRONG, "em": Style(italic=True), "s": Style(strike=True), "link": _UNDERLINED}
_END = Segment("\n")


def styled_lines(source: str, width: int) -> list[Line]:
    """`source` has been made safe. Its line breaks are kept, since agents break lines on purpose."""
    if not _MARKUP.search(source) or source.startswith(("{", "[{")):  # JSON is not prose
        return unstyled_lines(source, width)
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser().parse(source)
    if any(token.level >= _DEEPEST - 1 for block in tokens for token in (block, *(block.children or ()))):
        return unstyled_lines(source, width)
    lines = list(_Blocks(source).children(SyntaxTreeNode(tokens), width))
    ends_in_code = bool(tokens) and tokens[-1].content.endswith("\n\n")
    return [*lines, [_END]] if source.endswith("\n\n") and not ends_in_code else lines


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    return parser.enable(["table", "strikethrough"]).disable(["entity", "reference", "lheading", "autolink"])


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
                marker = f"{node.info}{node.markup} " if node.info else "• "
                yield from self._indented(node, marker, " " * len(marker), width)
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
        elif node.type == "strong" and node.markup == "__":  # far more often __init__.py than bold
            yield from (Segment("__", style), *_spans(node, style), Segment("__", style))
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
    widths = column_widths([max(map(cells, column)) for column in zip(*rows, strict=True)], width)
    for row in rows:
        if widths is None:  # too narrow for columns
            parts = [part for cell in row for part in (Segment(" | ", QUIET), *cell)]
            yield from wrap_styled([*parts[1:], _END], width)
            continue
        for texts in zip_longest(*map(wrap_styled, row, widths)):
            padded = (
                fitted(trimmed(text or []), size + COLUMN_GAP)
                for text, size in zip(texts, widths, strict=True)
            )
            yield [*trimmed([part for cell in padded for part in cell]), _END]
