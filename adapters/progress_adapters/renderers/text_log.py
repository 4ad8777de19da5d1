"""A run's text as the lines of a log, which can be added to but never changed."""

import re
import time
from io import StringIO

from progress_adapters.literal import literal
from progress_core.events import Text
from progress_core.json_values import cut_before, fix_surrogates

_LONGEST_HELD_LINE = 2000
_OPEN_WORD = re.compile(r"[!-~]{1,2000}|[\ud800-\udbff]")  # or half an emoji; matched from the end
_ORDINARY_WORD = re.compile(r"[(\"'`*]*(?:[A-Za-z]?[a-z']{0,15}|\d{1,4})[)\"'`*]*([.,:;!?]*)")
# Such as `$19.` or `src/a.py:`, but not a key that has dots in it.
_CLOSED_WORD = re.compile(r"(?!.*(?:(?=[A-Za-z]*\d)[A-Za-z\d]{9}|[A-Za-z]{20})).{1,200}[.,:;!?)`*\"']")
_MOST_REPEATED = 200  # characters before a correction, to show where it goes on


def quoted(text: str) -> list[str]:
    """The stream's own lines start with `| `, so that none can pass for a verdict."""
    return [f"| {line}".rstrip() for line in literal(fix_surrogates(text)).split("\n")]


class TextLog:
    """Each method gives the lines that are ready. The last line is held until it is whole, or is due."""

    def __init__(self) -> None:
        self.held_since = 0.0
        self._held = ""
        self._shown_part = ""  # of a word that was printed before it was known to be whole
        self._whole = StringIO(newline="")
        self._after_text = True  # otherwise a blank line only sets a new message apart, as other lines did

    def add(self, text: Text) -> list[str]:
        lines, delta = self._take_back(text.delta) if text.reset else ([], text.delta)
        self._whole.write(text.delta)
        if not self._held:
            self.held_since = time.monotonic()
        if delta:
            delta, self._shown_part = self._shown_part * (not delta[0].isspace()) + delta, ""
        if not self._after_text and not self._held:
            delta = delta.lstrip("\n")
            self._after_text = bool(delta)
        *whole_lines, self._held = (self._held + delta).split("\n")
        lines += [line for whole in whole_lines for line in quoted(whole)]
        return lines + self.whole_words() if len(self._held) > _LONGEST_HELD_LINE else lines

    def whole_words(self) -> list[str]:
        """A slow or endless line is shown in parts."""
        self.held_since = time.monotonic()
        shown, _, rest = self._held.rpartition(" ")
        if not shown:
            return self._release()
        self._held = rest
        return quoted(shown)

    def interrupt(self, *, is_final: bool = False) -> list[str]:
        """Another kind of line comes next."""
        lines = self._release(is_final=is_final)
        self._after_text = bool(self._held)
        return lines

    def _release(self, *, is_final: bool = False) -> list[str]:
        """A CI system masks only whole secrets. So a last word that may be the start of one stays held."""
        shown, self._held = self._held, ""
        if not is_final and (word := _OPEN_WORD.match(shown[::-1])):
            last = shown[-word.end() :]
            if ordinary := _ORDINARY_WORD.fullmatch(last):
                self._shown_part = "" if ordinary[1] else last
            elif _CLOSED_WORD.fullmatch(last):
                self._shown_part = last
            else:
                shown, self._held = shown.removesuffix(last), last
        return quoted(shown) if shown else []

    def _take_back(self, new: str) -> tuple[list[str], str]:
        """The lines that say what no longer holds, and the part of the new text that is still to be shown."""
        old, self._whole = self._whole.getvalue(), StringIO(newline="")
        kept = shared_length(old, new)
        if kept == len(old):
            return [], new[kept:]
        start = kept if kept == len(new) else _line_or_word_start(new, kept)
        lines, self._shown_part = self.interrupt(is_final=True), ""
        if start == 0:
            return [*lines, "(the text starts again)"], new
        count = len(old) - start
        return [*lines, f"(taken back: the last {count:,} character{'s' * (count > 1)})"], new[start:]


def shared_length(one: str, other: str) -> int:
    """The length of what both begin with. A loop over the characters would be a hundred times slower."""
    if one.startswith(other) or other.startswith(one):
        return min(len(one), len(other))
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if other.startswith(one[low:middle], low) else (low, middle - 1)
    return low


def _line_or_word_start(text: str, index: int) -> int:
    earliest = max(index - _MOST_REPEATED, 0)
    if (line_end := text.rfind("\n", earliest, index)) >= 0 or earliest == 0:
        return line_end + 1
    return cut_before(text, index)
