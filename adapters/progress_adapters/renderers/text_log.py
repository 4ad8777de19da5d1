"""A run's text as the lines of a log, which can be added to but never changed."""

import time
from io import StringIO

from progress_adapters.literal import literal
from progress_core.events import Text
from progress_core.json_values import fix_surrogates

_LONGEST_HELD_LINE = 2000
_MOST_REPEATED = 200  # characters before a correction, to show where it goes on


def quoted(text: str) -> list[str]:
    """The stream's own lines start with `| `, so that none can pass for a verdict."""
    return [f"| {line}".rstrip() for line in literal(fix_surrogates(text)).split("\n")]


class TextLog:
    """Each method gives the lines that are ready. The last line is held until it is whole, or is due."""

    def __init__(self) -> None:
        self.held_since = 0.0
        self._held = ""
        self._whole = StringIO(newline="")
        self._after_text = True  # otherwise a blank line only sets a new message apart, as other lines did

    def add(self, text: Text) -> list[str]:
        lines, delta = self._take_back(text.delta) if text.reset else ([], text.delta)
        self._whole.write(text.delta)
        if not self._held:
            self.held_since = time.monotonic()
        if not self._after_text:
            delta = delta.lstrip("\n")
            self._after_text = bool(delta)
        *whole_lines, self._held = (self._held + delta).split("\n")
        lines += [line for whole in whole_lines for line in quoted(whole)]
        return lines + self.whole_words() if len(self._held) > _LONGEST_HELD_LINE else lines

    def whole_words(self) -> list[str]:
        """A slow or endless line is shown in parts."""
        shown, _, rest = self._held.rpartition(" ")
        if not shown:
            is_half_an_emoji = "\ud800" <= rest[-1:] <= "\udbff"
            shown, rest = (rest[:-1], rest[-1]) if is_half_an_emoji else (rest, "")
        self._held, self.held_since = rest, time.monotonic()
        return quoted(shown) if shown else []

    def interrupt(self) -> list[str]:
        """Another kind of line comes next."""
        held, self._held, self._after_text = self._held, "", False
        return quoted(held) if held else []

    def _take_back(self, new: str) -> tuple[list[str], str]:
        """The lines that say what no longer holds, and the part of the new text that is still to be shown."""
        old, self._whole = self._whole.getvalue(), StringIO(newline="")
        kept = shared_length(old, new)
        if kept == len(old):
            return [], new[kept:]
        start = kept if kept == len(new) else _line_or_word_start(new, kept)
        lines = self.interrupt()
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
    return text.rfind(" ", earliest, index) + 1 or index
