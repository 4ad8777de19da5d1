"""Make text from a stream safe for a terminal."""

import re

_UNSAFE = re.compile(
    r"""
      (?:\x1b\[|\x9b) [0-?]* [ -/]* [@-~]  # colours, cursor moves
    | (?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f]) [^\x07\x1b\x90\x98\x9c-\x9f\n]* (?:\x07|\x1b\\|\x9c)  # titles
    | [\x00-\x08\x0b-\x1f\x7f-\x9f]  # all controls but tab and line feed
    | [\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]  # bidi marks and overrides
    """,
    re.VERBOSE,
)


def literal(text: str) -> str:
    """Without escape sequences, control characters or bidi overrides. Tabs and line feeds stay."""
    return _UNSAFE.sub("", text).replace("\u2028", "\n").replace("\u2029", "\n")


def one_line(text: str) -> str:
    return " ".join(literal(text).split())


def spelled_out(text: str) -> str:
    """With what `literal` would drop shown as escapes, for text in which nothing may be hidden."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
