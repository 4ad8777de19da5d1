"""Cut an answer's Markdown into pieces that are parsed one by one, so that a frame parses only its end.

HTML, entities and addresses stay as they were sent. The terminal and the page each draw a piece's tokens.
"""

import re
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from progress_adapters.renderers.text_log import shared_length

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

LONGEST = 4000  # characters in a piece
_SHORTEST = 400
_MOST_GAPS_TRIED = 8
_DEEPEST = 20  # the parser drops whatever is nested further
# Outside code, a block or an item at the margin ends all that was open, and no parser is needed to see that.
_NEW_BLOCK = re.compile(r"\n\n(?=[^\s\d*+-]|\*\*)|\n(?=([-*+] |\d{1,9}[.)] ))")
_CLOSED_FENCE = re.compile(r"^```[^`\n]*\n(?:(?!.*```).*\n)*```\n", re.MULTILINE)
_MARGIN = re.compile(r"(?:[ \t>]|(?:[-*+]|\d{1,9}[.)])(?=\s))*")
_LEAVES = ("paragraph_open", "heading_open", "table_open", "fence", "code_block", "hr")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class Piece(NamedTuple):
    source: str
    end: int = 0  # its place in the text
    lead: str = ""  # lines that reopen the lists, quotes, table or code block in which it starts
    in_long_line: bool = False  # too long for one piece, and so not styled

    def tokens(self) -> list["Token"] | None:
        """None if it is shown as it was sent. A block that began in an earlier piece is `continued`."""
        whole, first = self.lead + self.source, self.lead.count("\n")
        if self.in_long_line or whole.startswith(("{", "[{")):  # JSON is not prose
            return None
        tokens = _parser(inline=True).parse(whole)
        if any(token.level >= _DEEPEST - 1 for block in tokens for token in (block, *(block.children or ()))):
            return None
        kept: list[Token] = []
        skipped = 0  # open blocks that lie wholly in the lead
        for token in tokens:
            if skipped or (token.map and token.map[1] <= first):
                skipped += token.nesting
                continue
            token.meta["continued"] = bool(token.map and token.map[0] < first)
            if token.children:
                _adjust(token.children, kept[-2] if len(kept) > 1 else token)
            kept.append(token)
        return kept


class Pieces:
    """The pieces of a growing text. They depend on the text alone, and not on how it arrived."""

    def __init__(self) -> None:
        self.text = ""
        self.settled: list[Piece] = []  # more text will not change them
        self._next = [Piece("")]  # for each of those and for the tail: where and how it starts

    @property
    def tail(self) -> Piece:
        start = self._next[-1]
        return start._replace(source=self.text[start.end :], end=len(self.text))

    def take(self, text: str) -> int:
        """Replace the text. Gives the number of settled pieces that still hold."""
        if not text.startswith(self.text):
            kept = shared_length(self.text, text)
            while self.settled and self._next[-2].end + LONGEST >= kept:  # its end was chosen by what follows
                del self.settled[-1], self._next[-1]
        self.text = text
        return len(self.settled)

    def settle(self) -> Piece | None:
        """Cut one more piece off, unless the rest is short."""
        _, start, lead, in_long_line = self._next[-1]
        window = self.text[start : start + LONGEST]
        is_full = len(self.text) - start > LONGEST
        next_lead = lead
        if in_long_line and "\n" in window:
            length = window.index("\n") + 1
        elif gap := _plain_gap(lead, window):
            length, next_lead = gap.end(), f"{gap[1]}#\n" if gap[1] else ""
        elif not is_full:
            return None
        elif "\n" in window:
            length, next_lead = _cut(lead, window[: window.rindex("\n") + 1])
        else:
            length, in_long_line = window.rfind(" ") + 1 or LONGEST, True
        self.settled.append(Piece(window[:length], start + length, lead, in_long_line))
        self._next.append(Piece("", start + length, next_lead, window[length - 1] != "\n"))
        return self.settled[-1]


def _plain_gap(lead: str, window: str) -> re.Match[str] | None:
    for gap in islice(_NEW_BLOCK.finditer(window, _SHORTEST), _MOST_GAPS_TRIED):
        before = _CLOSED_FENCE.sub("", lead + window[: gap.end()])
        if "```" not in before and "~~~" not in before:
            return gap
    return None


def _cut(lead: str, whole_lines: str) -> tuple[int, str]:
    """The length of a piece that ends before the last block, or else inside it, and the next one's lead."""
    text = (lead + whole_lines).replace("\r\n", " \n").replace("\r", " ")
    lines, first = text.split("\n")[:-1], lead.count("\n")
    blocks = [(token, token.map) for token in _parser(inline=False).parse(text) if token.map]
    last = max((start for token, (start, _) in blocks if token.type in _LEAVES), default=0)
    cut = last if last > first else len(lines)
    reopening: dict[int, str] = {}  # by line, since an item and its code block may begin on the same
    for token, (start, end) in blocks:
        if not start < cut <= end:
            continue
        if token.type in ("list_item_open", "blockquote_open") and (margin := _MARGIN.match(lines[start])):
            reopening[start] = f"{margin[0].rstrip()} #"  # a heading, since no later line can continue one
        elif token.type == "fence" and token.content.count("\n") == end - start - 1:  # not closed yet
            reopening[start] = lines[start]
        elif token.type == "table_open":
            reopening |= {start: lines[start], start + 1: lines[start + 1]}
    next_lead = "".join(f"{line}\n" for line in reopening.values())
    return sum(len(line) + 1 for line in lines[first:cut]), next_lead if len(next_lead) <= LONGEST else ""


def _adjust(spans: list["Token"], above: "Token") -> None:
    """`above` opens a list's item, if these spans are its first."""
    for span in spans:
        if span.tag == "strong" and span.markup == "__":  # far more often __init__.py than bold
            span.type, span.tag, span.nesting, span.content = "text", "", 0, "__"
    if (
        above.type == "list_item_open"
        and spans[0].type == "text"
        and (box := _BOXES.get(spans[0].content[:4]))
    ):
        spans[0].content, above.meta["box"] = spans[0].content[4:], box


@cache
def _parser(*, inline: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        """An address is only ever shown, so any will do, and it stays as it was written."""

        def validateLink(self, url: str) -> bool:
            return True

        def normalizeLink(self, url: str) -> str:
            return url

    parser = Parser("commonmark", {"html": False, "maxNesting": _DEEPEST}).enable(["table", "strikethrough"])
    parser.disable(["entity", "reference", "lheading", "autolink"])  # each would make some text vanish
    if not inline:
        parser.core.ruler.disable(["inline", "text_join"])
    return parser
