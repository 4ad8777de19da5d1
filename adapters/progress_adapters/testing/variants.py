"""What a network can do to one good stream."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from progress_adapters.testing.replaying import Stream, bytes_of
from progress_core.limits import Limits
from progress_core.wire.framing import Framer

_RANDOM_CUTTINGS = 5


@dataclass(frozen=True)
class Variant:
    """A stream as a reader might receive it. `name` says how, and suits a test's id."""

    name: str
    chunks: tuple[bytes, ...] = field(repr=False)

    def __str__(self) -> str:
        return self.name


def cut(stream: Stream) -> list[Variant]:
    """The stream, stopped before each frame and in the middle of each. None has its last frame whole."""
    frames = _frames(bytes_of(stream))[0]
    variants = []
    for index, frame in enumerate(frames):
        variants += [
            Variant(f"cut-before-{index + 1}", (*frames[:index],)),
            Variant(f"cut-inside-{index + 1}", (*frames[:index], frame[: _inside_last_line(frame)])),
        ]
    return variants


def duplicated(stream: Stream) -> list[Variant]:
    """Each frame sent twice, then all of them, then a server that starts again just before its last frame."""
    frames, rest = _frames(bytes_of(stream))
    variants = [
        Variant(f"twice-{index + 1}", (*frames[: index + 1], *frames[index:], *rest))
        for index in range(len(frames))
    ]
    return [
        *variants,
        Variant("twice-each", (*(frame for frame in frames for _ in range(2)), *rest)),
        Variant("started-again", (*frames[:-1], *frames, *rest)),
    ]


def rechunked(stream: Stream, *, seed: int = 0) -> list[Variant]:
    """The same bytes: whole, one at a time, and cut at random places, also inside characters."""
    whole, chance = bytes_of(stream), random.Random(seed)
    places = range(1, len(whole))
    variants = [Variant("whole", (whole,)), Variant("byte-by-byte", _split(whole, places))]
    for number in range(1, _RANDOM_CUTTINGS + 1):
        chosen = sorted(chance.sample(places, min(len(places), 2**number)))
        variants.append(Variant(f"random-{number}", _split(whole, chosen)))
    return variants


def _split(whole: bytes, places: Iterable[int]) -> tuple[bytes, ...]:
    return tuple(whole[start:end] for start, end in pairwise([0, *places, len(whole)]))


def _inside_last_line(frame: bytes) -> int:
    """The middle of a frame's last line. The middle of all its bytes may lie in a comment before it."""
    content = frame.rstrip()
    return len(content) - max(len(content.splitlines()[-1]) // 2, 1)


def _frames(whole: bytes) -> tuple[list[bytes], list[bytes]]:
    """The bytes of each frame, with whatever leads up to it, and the bytes that follow the last."""
    framer = Framer(max(Limits().frame_bytes, len(whole)), lambda line: True)
    frames, lines = [], []
    for line in whole.splitlines(keepends=True):
        lines.append(line)
        if framer.feed(line):
            frames.append(b"".join(lines))
            lines.clear()
    if any(framer.close()):  # it must be ended, or its copy would run into it
        frames.append(b"".join(lines) + (b"\n\n" if framer.framing == "sse" else b"\n"))
        lines.clear()
    if not frames:
        raise ValueError("The stream has no frames to make variants of.")
    return frames, lines
