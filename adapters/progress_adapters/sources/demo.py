"""A demo scenario, played in this process."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from typing import Any

from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.scenarios import QUESTION_STAGE, Chunk, after_answer, chunks, until_question
from progress_adapters.stores.errors import InvalidAnswerError, NotOpenError


class Demo(Source):
    repeat = "safe"
    advice = "Run the demo again, or try another scenario."

    def __init__(self, scenario: str, *, paced: bool) -> None:
        self.name = f"demo {scenario}"
        self._scenario = scenario
        self._paced = paced

    def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        return play(chunks(self._scenario), paced=self._paced)


class AskingDemo(Demo):
    """The `question` scenario, for a viewer who can answer it."""

    def __init__(self) -> None:
        super().__init__("question", paced=True)
        self._reply: asyncio.Future[bool] | None = None

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        *opening, question = until_question()
        async for data in play(opening, paced=True):
            yield data
        reply = self._reply = asyncio.Future()
        try:
            yield question.data
            approved = await reply
        finally:
            reply.cancel()
        async for data in play(after_answer(approved), paced=True):
            yield data

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        if self._reply is None or self._reply.done() or stage not in (None, QUESTION_STAGE):
            raise NotOpenError("The question is not open.")
        if not isinstance(value, bool):
            raise InvalidAnswerError("The answer does not fit the question: it takes true or false.")
        self._reply.set_result(value)


async def play(script: Iterable[Chunk], *, paced: bool) -> AsyncGenerator[bytes, None]:
    for delay, data in script:
        await asyncio.sleep(delay if paced else 0)
        yield data
