"""JSON as streams really send it: reading it, and making sure that a value can be written again."""

import json
import math
import re
import sys
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

MAX_DEPTH = 96 if sys.platform == "win32" else 128  # there, pydantic writes no more than 99 levels
_LONGEST_SECRET = 2000
_WORD = re.compile("[!-~]+")
_TOKEN = re.compile(r"[\w+/=.~-]+", re.ASCII)
# Legal in JSON, but a terminal would obey them, or a reader of lines would break at them.
_BETTER_ESCAPED = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands in for data that could not be decoded."""

    reason: str
    text: str
    whole: bool = False  # it has the form of JSON, so it was not cut short


def load(raw: bytes) -> Any:
    """Decode JSON, or say why not with an `Unreadable`."""
    try:
        return from_json(raw, cache_strings="keys")
    except ValueError:
        pass  # pydantic also refuses the half emoji that JavaScript servers send, so ask again
    text = raw.decode(errors="replace")
    try:
        value = json.loads(text)
    except json.JSONDecodeError:
        return Unreadable("is not JSON", text)
    except RecursionError:
        return Unreadable(f"nests over {MAX_DEPTH} deep", text, whole=True)
    except ValueError:
        return Unreadable("holds a number that is too long", text, whole=True)
    return value if text.encode() == raw else Unreadable("is not UTF-8", text, whole=True)


def dump(value: Any) -> str:
    """One compact line. Half an emoji is escaped, so that the line can be encoded."""
    line = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return line.encode(errors="backslashreplace").decode()


def escaped(json_text: str) -> str:
    """JSON that is safe to show and still means the same."""
    safe = _BETTER_ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)
    return safe.replace("##[", "##\\u005b")  # GitHub Actions obeys this anywhere in a line of its log


def fix_surrogates(text: str) -> str:
    """Join surrogate pairs, and replace a lone half with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cut_before(text: str, index: int) -> int:
    """The place at or before `index` where a cut splits no word. A CI system masks only whole secrets."""
    earliest = max(index - _LONGEST_SECRET, 0)
    backwards = text[earliest : index + 1][::-1]
    if index >= len(text) or not (word := _WORD.match(backwards)):
        return index
    if word.end() > index // 2:  # such as a URL or compact JSON, which would be lost whole
        word = _TOKEN.match(backwards)
    start = index + 1 - word.end() if word else index
    return index if start == earliest > 0 else start


def cut_after(text: str, index: int) -> int:
    """`cut_before`, for keeping the end."""
    return len(text) - cut_before(text[::-1], len(text) - index)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shorten_between_words(text: str, length: int) -> str:
    return text if len(text) <= length else text[: cut_before(text, length - 1)] + "…"


def quote(value: Any, length: int = 200) -> str:
    """The start of any value, for a person to read."""
    if isinstance(value, Unreadable):
        value = value.text
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (ValueError, TypeError, RecursionError):
        text = f"<{type(value).__name__}>"
    return fix_surrogates(shorten(text.strip(), length))


class InvalidValueError(ValueError):
    """Says what is wrong, and at which path."""

    def __init__(self, path: tuple[object, ...], problem: str) -> None:
        super().__init__(f"{quote('.'.join(map(str, path)))}: {problem}" if path else problem)


def checked_copy(value: Any, path: tuple[object, ...] = ()) -> Any:
    """A copy that any JSON reader will accept. Raises `InvalidValueError` where there is none."""
    if isinstance(value, str):
        return fix_surrogates(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidValueError(path, "NaN and Infinity are not JSON")
    if isinstance(value, int) and value.bit_length() > 14_000:  # Python would refuse to print it
        raise InvalidValueError(path, "the number is too long")
    if value is None or isinstance(value, int | float):
        return value
    if len(path) >= MAX_DEPTH:
        raise InvalidValueError(path[:1], f"nests over {MAX_DEPTH} deep")
    if isinstance(value, list | tuple):
        return [checked_copy(item, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {fix_surrogates(key): checked_copy(item, (*path, key)) for key, item in value.items()}
    raise InvalidValueError(path, f"this {type(value).__name__} is not JSON")
