"""A demo scenario, played in this process."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from typing import Any

from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.scenarios import QUESTION_STAGE, Chunk, after_answer, chunks, until_question
from progress_adapters.stores.errors import InvalidAnswerError, NotOpenError


class Demo(Source):
    """With `asks`, the `question` scenario waits for its answer."""

    repeat = "safe"
    advice = "Run the demo again, or try another scenario."

    def __init__(self, scenario: str, *, paced: bool, asks: bool = False) -> None:
        self.name = f"demo {scenario}"
        self._scenario = scenario
        self._paced = paced
        self._asks = asks and scenario == "question"
        self._reply: asyncio.Future[bool] | None = None

    def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        return self._ask() if self._asks else play(chunks(self._scenario), paced=self._paced)

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        if self._reply is None or self._reply.done() or stage not in (None, QUESTION_STAGE):
            raise NotOpenError("The question is not open.")
        if not isinstance(value, bool):
            raise InvalidAnswerError("The answer does not fit the question: it takes true or false.")
        self._reply.set_result(value)

    async def _ask(self) -> AsyncGenerator[Delivery, None]:
        *opening, question = until_question()
        async for data in play(opening, paced=self._paced):
            yield data
        reply = self._reply = asyncio.Future()
        try:
            yield question.data
            approved = await reply
        finally:
            reply.cancel()
        async for data in play(after_answer(approved), paced=self._paced):
            yield data


async def play(script: Iterable[Chunk], *, paced: bool) -> AsyncGenerator[bytes, None]:
    for delay, data in script:
        await asyncio.sleep(delay if paced else 0)
        yield data
