"""A demo scenario, played in this process."""

import asyncio
from collections.abc import AsyncGenerator, Iterable

from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.scenarios import Chunk, chunks


class Demo(Source):
    repeat = "safe"
    advice = "Run the demo again, or try another scenario."

    def __init__(self, scenario: str, *, paced: bool) -> None:
        self.name = f"demo {scenario}"
        self._scenario = scenario
        self._paced = paced

    def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        return play(chunks(self._scenario), paced=self._paced)


async def play(script: Iterable[Chunk], *, paced: bool) -> AsyncGenerator[bytes, None]:
    for delay, data in script:
        await asyncio.sleep(delay if paced else 0)
        yield data
