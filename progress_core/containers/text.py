"""A run's text, which grows without being copied for every delta."""

from dataclasses import dataclass, field

from progress_core.json_values import fix_surrogates


@dataclass(slots=True)
class TextBlocks:
    """Text in blocks, each over twice as long as the next, so a character is copied about log n times."""

    blocks: tuple[str, ...] = ()
    half_pair: str = ""  # a high surrogate that waits for the next delta
    _whole: str | None = field(default=None, compare=False)

    @property
    def whole(self) -> str:
        if self._whole is None:
            self._whole = "".join(self.blocks)
        return self._whole

    def plus(self, more: str, *, final: bool = False) -> "TextBlocks":
        blocks, more, half_pair = self.blocks, self.half_pair + more, ""
        if not more.isascii():
            if not final and "\ud800" <= more[-1] <= "\udbff":
                more, half_pair = more[:-1], more[-1]
            more = fix_surrogates(more)
        while blocks and len(blocks[-1]) <= 2 * len(more):
            blocks, more = blocks[:-1], blocks[-1] + more
        return TextBlocks((*blocks, more), half_pair)
