"""Checked by mypy, and never run. Strict mode reports a `type: ignore` that is not needed."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal, assert_type

from pydantic import BaseModel

from progress_adapters import Emitter, ProgressResponse
from progress_core import RunView


class Offer(BaseModel):
    price: int


class FrameworkRun:
    def stream_events(self) -> AsyncIterator[object]:
        raise NotImplementedError


async def find(emit: Emitter, product: str, pages: int = 1) -> Offer:
    return Offer(price=19)


def responses(chunks: Iterator[bytes], events: AsyncIterator[object]) -> None:
    ProgressResponse(find, "lamp")
    ProgressResponse(find, "lamp", 2, result_type=Offer)
    ProgressResponse(lambda emit: emit.text("Hello"))
    ProgressResponse(chunks, dialect="anthropic")
    ProgressResponse(events, result_type=Offer)
    ProgressResponse(FrameworkRun())
    ProgressResponse(find, 3, 4)  # type: ignore
    ProgressResponse(find)  # type: ignore
    ProgressResponse(find, "lamp", 2, 3)  # type: ignore
    ProgressResponse(chunks, "lamp")  # type: ignore


async def calls(emit: Emitter, chunks: Iterator[bytes], events: AsyncIterator[object]) -> None:
    assert_type(emit.follow(chunks), RunView[Any])
    assert_type(emit.follow(chunks, result_type=Offer, steps=True).result, Offer | None)
    assert_type(await emit.follow(events, result_type=Offer), RunView[Offer])
    assert_type(await emit.follow(FrameworkRun(), result_type=list[Offer]), RunView[list[Offer]])
    assert_type(emit.follow(chunks, result_type=int | str), RunView[Any])
    emit.follow(chunks, step=True)  # type: ignore


async def questions(emit: Emitter) -> None:
    assert_type(emit.ask("Which?"), str)
    assert_type(emit.ask("Buy?", answer_type=bool, timeout=600), bool)
    assert_type(await emit.ask_async("Offer?", answer_type=Offer), Offer)
    choice: Literal["a", "b"] = emit.ask("Which?", answer_type=Literal["a", "b"])
    emit.start(choice, kind="tool").finish()
