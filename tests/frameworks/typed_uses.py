"""Uses of the API for mypy to check. They are never run. An unused `type: ignore` is an error."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any, Literal, assert_type

from pydantic import BaseModel

from progress_adapters import Emitter, ProgressResponse, ashow, awatch, show, watch
from progress_adapters.testing import replay
from progress_core import RunView, Tracker


class Products(BaseModel):
    names: list[str]


async def the_result_has_the_type_given(url: str) -> None:
    for view in watch(url, result_type=Products):
        assert_type(view, RunView[Products])
        assert_type(view.result, Products | None)
    async for view in awatch(url, result_type=Products, timeout=5):
        assert_type(view.result, Products | None)
    assert_type(Tracker(result_type=Products).view, RunView[Products])
    assert_type(replay(b"", result_type=Products), RunView[Products])
    assert_type(replay(b"", result_type=list[Products]), RunView[list[Products]])
    assert_type(show(url, result_type=Products), RunView[Products])
    assert_type(await ashow(url, result_type=Products), RunView[Products])


def any_type_will_do(url: str) -> None:
    assert_type(next(watch(url)), RunView[Any])
    assert_type(Tracker().view, RunView[Any])
    assert_type(next(watch(url, result_type=Products | str)), RunView[Products | str])
    assert_type(replay(url, result_type=Annotated[int, "count"]), RunView[int])
    assert_type(Tracker(result_type=Literal["yes", "no"]).view, RunView[Literal["yes", "no"]])


class RunResultStreaming:
    """The shape of the OpenAI Agents SDK's class. mypy takes minutes over the frameworks themselves."""

    async def stream_events(self) -> AsyncIterator[int]:
        yield 1


def a_frameworks_object_is_a_source(
    openai_agents: RunResultStreaming,
    pydantic_ai: AbstractAsyncContextManager[AsyncIterator[int]],
    gemini: Coroutine[Any, Any, AsyncIterator[Products]],
    langgraph: AsyncIterator[dict[str, Any]],
) -> None:
    ProgressResponse(openai_agents)
    show(pydantic_ai)
    awatch(gemini)
    replay(langgraph)


def wrong_calls_are_errors(url: str) -> None:
    def work(emit: Emitter, question: str) -> None: ...

    ProgressResponse(work, "Find a lamp.")
    ProgressResponse(work, 3, 4)  # type: ignore[arg-type, call-arg]
    watch(3)  # type: ignore[arg-type]
    watch(url, result_typ=Products)  # type: ignore[call-arg]
