"""Put a stream's text into Markdown so that it stays text.

Backslashes are not enough: GitHub finds addresses, @names and #numbers after it has removed them.
It leaves code alone, so whatever is not a plain word is set as code.
"""

import re
import textwrap
from itertools import groupby

from progress_adapters.literal import literal, one_line
from progress_core.json_values import cut_after, cut_before, fix_surrogates, shorten_between_words

_PLAIN_WORD = re.compile(r"""[("']?[^\W_]+(?:[-'’,][^\W_]+)*[)"'%]?[.,;:!?]?|[·…—]""")
# A commit, a ticket, or the start of a numbered list.
_REFERENCE = re.compile(r"\b[0-9a-f]{7,}\b|[a-z]-\d|^\d+[.)]$", re.IGNORECASE)
_LONGEST_INLINE = 300
_WIDEST_LINE = 120


def inline(text: str) -> str:
    """As part of a line, or a cell of a table."""
    runs = groupby(_clipped(text).split(), _is_plain)
    return " ".join(" ".join(words) if is_plain else code(" ".join(words)) for is_plain, words in runs)


def code(text: str) -> str:
    text = _clipped(text) or "…"
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def block(text: str, most_bytes: int, *, language: str = "text", keep_end: bool = False) -> str:
    """A fenced block of about `most_bytes` at most. Long lines of prose are wrapped, as no reader will."""
    # The fences must be longer than any row of backticks inside.
    text = re.sub(r"`{20}(?=`)", r"\g<0> ", literal(fix_surrogates(text))).strip("\n")
    data = text.encode()
    length = len((data[-most_bytes:] if keep_end else data[:most_bytes]).decode(errors="ignore"))
    kept = text[cut_after(text, len(text) - length) :] if keep_end else text[: cut_before(text, length)]
    lines = kept.split("\n")
    body = "\n".join(map(_wrapped, lines) if language == "text" else lines)
    fence = "`" * max(_longest_backticks(body) + 1, 3)
    fenced = f"{fence}{language}\n{body}\n{fence}"
    if not (left_out := len(data) - len(kept.encode())):
        return fenced
    return f"{fenced}\n\n*The {'first' if keep_end else 'last'} {left_out:,} bytes are left out.*"


def _is_plain(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word)) and not _REFERENCE.search(word)


def _clipped(text: str) -> str:
    return shorten_between_words(one_line(fix_surrogates(text)), _LONGEST_INLINE)


def _wrapped(line: str) -> str:
    if len(line) <= _WIDEST_LINE:
        return line
    return textwrap.fill(
        line, _WIDEST_LINE, break_long_words=False, break_on_hyphens=False, expand_tabs=False
    )


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
