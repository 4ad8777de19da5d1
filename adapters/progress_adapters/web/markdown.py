"""An answer's pieces of Markdown as trees of harmless elements.

A node is a string, or a list of a tag, its properties and its children. No tag loads or links anything.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any
from zlib import crc32

from markdown_it.token import Token

from progress_adapters.renderers.markdown_pieces import Piece, Pieces

# The page has h1 to h3 of its own.
_TAGS = {"h1": "h4", "h2": "h4", "h3": "h5", "h4": "h5", "h5": "h5", "h6": "h5", "a": "span"}

Node = str | list[Any]


class GrowingText:
    """Tells each viewer the pieces that it lacks. Every server cuts a text in the same places."""

    def __init__(self) -> None:
        self._pieces = Pieces()
        self._marks = [0]  # checksums of the text up to each piece's end

    def after(self, text: str, count: int = 0, mark: int = 0, *, most: int | None = None) -> dict[str, Any]:
        """For a viewer who has `count` settled pieces with this mark. At most `most` are cut, and sent."""
        marks, before = self._marks, self._pieces.take(text)
        del marks[before + 1 :]
        for piece in islice(iter(self._pieces.settle, None), most):
            marks.append(crc32(piece.source.encode(errors="replace"), marks[-1]))
        more = len(marks) - 1 - before == most
        if count >= len(marks) and more:  # it has them from a server that was further on
            return {"keep": count, "pieces": [], "count": count, "mark": mark, "more": True}
        keep = count if count < len(marks) and marks[count] == mark else 0
        pieces = self._pieces.settled[keep : most and keep + most]
        last = keep + len(pieces)
        more = more or last < len(marks) - 1
        if text and not more:
            pieces.append(self._pieces.tail)
        return {
            "keep": keep,
            "pieces": list(map(_content, pieces)),
            "count": last,
            "mark": marks[last],
            "more": more,
        }


@lru_cache(maxsize=256)
def _content(piece: Piece) -> dict[str, Any]:
    """`joins` is how many elements, each within the last, go on from the piece before."""
    if (tokens := piece.tokens()) is None:
        return {"source": piece.source}
    joins = sum(token.meta["continued"] for token in tokens)
    return {"source": piece.source, "nodes": _tree(tokens), "joins": joins}


def _tree(tokens: Iterable[Token]) -> list[Node]:
    holders: list[list[Node]] = [[]]
    addresses = []
    for token in _flattened(tokens):
        if token.hidden:  # the paragraphs of a tight list
            continue
        if token.nesting == 0:
            holders[-1].append(_leaf(token))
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
    return holders[0]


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
            return ["pre", {}, ["code", {}, token.content]]
        case "image":
            return ["span", {}, token.content, _address(token.attrs["src"])]
    return token.content


def _address(address: object) -> Node:
    return ["bdi", {"className": "address"}, f" ({address})"]


def _properties(token: Token) -> dict[str, Any]:
    if box := token.meta.get("box"):
        return {"className": "task done" if "☑" in box else "task"}
    if "start" in token.attrs:
        return {"start": token.attrs["start"]}
    if "style" in token.attrs:
        return {"className": str(token.attrs["style"]).removeprefix("text-align:")}
    return {}
