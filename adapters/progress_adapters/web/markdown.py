"""An answer's Markdown as trees of harmless elements, in pieces, so that only its end is parsed again.

A node is a string, or a list of a tag, its properties and its children. No tag loads or links anything.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple
from zlib import crc32

from markdown_it import MarkdownIt
from markdown_it.token import Token

from progress_adapters.renderers.text_log import shared_length

PIECE_LENGTH = 4000
_DEEPEST = 24
# The page has h1 to h3 of its own.
_TAGS = {"h1": "h4", "h2": "h4", "h3": "h5", "h4": "h5", "h5": "h5", "h6": "h5", "a": "span"}

Node = str | list[Any]


class _Reopening(NamedTuple):
    """What a piece needs to go on with a block that the piece before it cut."""

    lines: str = ""  # a fence, or a table's head
    number: int | None = None  # of a list's next item


class _Piece(NamedTuple):
    end: int  # its place in the text
    mark: int  # a checksum of the text up to there
    reopening: _Reopening
    content: dict[str, Any]


class GrowingText:
    """The pieces of one text. They depend on the text alone, so every server cuts it in the same places."""

    def __init__(self) -> None:
        self._text = ""
        self._settled = [
            _Piece(0, 0, _Reopening(), {})
        ]  # those that more text will not change, after a sentinel
        self._tail: dict[str, Any] | None = None

    def after(self, text: str, count: int = 0, mark: int = 0, *, most: int | None = None) -> dict[str, Any]:
        """What a viewer lacks who has `count` settled pieces with this mark. At most `most` are parsed."""
        self._take(text)
        is_whole = self._settle(most)
        settled = self._settled
        if count >= len(settled) and not is_whole:  # it has them from a server that was further on
            return {"keep": count, "pieces": [], "count": count, "mark": mark, "more": True}
        keep = count if count < len(settled) and settled[count].mark == mark else 0
        last = len(settled) - 1 if most is None else min(keep + most, len(settled) - 1)
        pieces = [piece.content for piece in settled[keep + 1 : last + 1]]
        more = not is_whole or last < len(settled) - 1
        if text and not more:
            self._tail = self._tail or _content(settled[-1].reopening, text[settled[-1].end :])
            pieces.append(self._tail)
        return {"keep": keep, "pieces": pieces, "count": last, "mark": settled[last].mark, "more": more}

    def _take(self, text: str) -> None:
        if text == self._text:
            return
        kept = shared_length(self._text, text)
        # A piece's end was chosen by looking at the text that follows it.
        while len(self._settled) > 1 and self._settled[-2].end + PIECE_LENGTH >= kept:
            self._settled.pop()
        self._text, self._tail = text, None

    def _settle(self, most: int | None) -> bool:
        """Cut pieces off until the rest is short. Says whether it is."""
        before = len(self._settled)
        while len(self._text) - (last := self._settled[-1]).end > PIECE_LENGTH:
            if len(self._settled) - before == most:
                return False
            source, reopening = _cut(last.reopening, self._text[last.end : last.end + PIECE_LENGTH])
            mark = crc32(source.encode(errors="replace"), last.mark)
            content = _content(last.reopening, source)
            self._settled.append(_Piece(last.end + len(source), mark, reopening, content))
        return True


def _cut(reopening: _Reopening, window: str) -> tuple[str, _Reopening]:
    """The window's next piece. It ends between blocks, or else between items, lines or words."""
    whole_lines = window[: window.rfind("\n") + 1]
    if not whole_lines:
        return window[: window.rfind(" ") + 1] or window, reopening
    lines = [line + "\n" for line in (reopening.lines + whole_lines).split("\n")[:-1]]
    first = reopening.lines.count("\n")
    tokens = _parse(reopening, whole_lines.replace("\r", " "), inline=False)
    blocks = [(token, token.map) for token in tokens if token.level == 0 and token.map]
    if not blocks:
        return whole_lines, _Reopening()
    block, (start, end) = blocks[-1]  # it may be unfinished
    if start > first:
        return "".join(lines[first:start]), _Reopening()
    items = [token.map[0] for token in tokens if token.level == 1 and token.tag == "li" and token.map]
    if len(items) > 1:
        number = int(block.attrs.get("start", 1)) + len(items) - 1 if block.tag == "ol" else None
        return "".join(lines[first : items[-1]]), _Reopening(number=number)
    is_open_fence = block.type == "fence" and block.content.count("\n") == end - start - 1
    is_open_table = block.tag == "table" and end == len(lines)
    head = lines[start : start + (1 if is_open_fence else 2 if is_open_table else 0)]
    return whole_lines, _Reopening("".join(head))


def _content(reopening: _Reopening, source: str) -> dict[str, Any]:
    return {"source": source, "nodes": _tree(_parse(reopening, source, inline=True))}


def _parse(reopening: _Reopening, source: str, *, inline: bool) -> list[Token]:
    tokens = _parser(inline=inline).parse(reopening.lines + source)
    if reopening.number is not None and tokens and tokens[0].tag == "ol":
        tokens[0].attrs["start"] = reopening.number
    return tokens


def _tree(tokens: Iterable[Token]) -> list[Node]:
    root: list[Node] = []
    holders = [root]
    addresses = []
    for token in _flattened(tokens):
        if token.hidden:  # the paragraphs of a tight list
            continue
        if token.nesting == 0:
            holders[-1].append(_leaf(token))
        elif token.nesting > 0 and len(holders) > _DEEPEST:
            holders.append(holders[-1])
        elif token.nesting > 0:
            node: list[Any] = [_TAGS.get(token.tag, token.tag), _properties(token)]
            holders[-1].append(node)
            holders.append(node)
        else:
            holders.pop()
        if token.type == "link_open":
            addresses.append(token.attrs["href"])
        elif token.type == "link_close":
            holders[-1].append(_address(addresses.pop()))
    return root


def _flattened(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token.children or ()) if token.type == "inline" else [token]


def _leaf(token: Token) -> Node:
    match token.type:
        case "softbreak" | "hardbreak":
            return "\n"
        case "hr":
            return ["hr", {}]
        case "code_inline":
            return ["code", {}, token.content]
        case "fence" | "code_block":
            return ["pre", {}, token.content]
        case "image":
            return ["span", {}, token.content, _address(token.attrs["src"])]
    return token.content


def _address(address: object) -> Node:
    return ["bdi", {"className": "address"}, f" ({address})"]


def _properties(token: Token) -> dict[str, Any]:
    if "start" in token.attrs:
        return {"start": token.attrs["start"]}
    if "style" in token.attrs:
        return {"className": str(token.attrs["style"]).removeprefix("text-align:")}
    return {}


class _Parser(MarkdownIt):
    """An address is only ever shown, so any will do, and it stays as it was written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.disable(["reference", "autolink"])  # a definition would vanish, and may be in another piece
    if not inline:
        parser.core.ruler.disable(["inline", "text_join"])
    return parser
