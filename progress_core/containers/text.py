"""A run's text, which grows without being copied for every delta."""

from dataclasses import dataclass
from functools import cached_property

from progress_core.json_values import fix_surrogates


@dataclass(frozen=True)
class TextBlocks:
    """Each block is over twice as long as the next, so a character is copied about log n times."""

    blocks: tuple[str, ...] = ()
    half_pair: str = ""  # a high surrogate that waits for the next delta

    @cached_property
    def whole(self) -> str:
        return "".join(self.blocks)

    def plus(self, more: str, *, final: bool = False) -> "TextBlocks":
        more, half_pair = self.half_pair + more, ""
        if not final and "\ud800" <= more[-1:] <= "\udbff":
            more, half_pair = more[:-1], more[-1]
        more = fix_surrogates(more)
        blocks = self.blocks
        while blocks and len(blocks[-1]) <= 2 * len(more):
            blocks, more = blocks[:-1], blocks[-1] + more
        return TextBlocks((*blocks, more), half_pair)
