"""`Emitter`: one run, from its first stage to its one ending."""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping
from concurrent import futures
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Self, TypeVar, Unpack, overload

from progress_adapters.emitter.destinations import Destination, sink_for
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.emitter.following import AsyncStream, FollowOptions, follow
from progress_adapters.emitter.questions import REFUSED
from progress_adapters.emitter.run import OutgoingRun
from progress_adapters.emitter.sender import Sender
from progress_adapters.emitter.sink import Sink
from progress_adapters.emitter.stages import OpenStage, StageBlock, StageKeys
from progress_core import Limits, RunState, RunView
from progress_core.events import MAX_NAME, Error, Stop, Usage
from progress_core.view import T

A = TypeVar("A")  # the type of an answer


class Emitter:
    """Sends one run, inside `with` or `async with`. Its methods may be called from any thread or task.

    `to` is a path or an open file for JSON Lines, "-" for standard output, a `Tracker` or a store's URL. The
    result must satisfy `result_type`. `run_id` and, with `timings`, the time are put on each event. A call
    that would pass `limits`, which are those of the run's readers, raises `ValueError` and sends nothing.

    With `part`, a name for this share of the work, the emitter adds stages and text to a run that another
    emitter owns and ends. `parent` is then the key of the stage to put them under.

    A store lists the run with `title` and `labels`. Entering raises `StoppedError` if the run was stopped
    while it was queued, and `DeliveryError` if it has ended or has another worker.

    On a store, a viewer can stop the run. That cancels the task which entered the emitter, and makes the next
    call from any thread raise `CancelledError`. It leaves the `with` block as a `StoppedError`.
    """

    def __init__(
        self,
        to: Destination | Sink,
        *,
        result_type: Any = None,
        run_id: str | None = None,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        timings: bool = True,
        part: str | None = None,
        parent: str | None = None,
        limits: Limits | None = None,
    ) -> None:
        for option, name in {"run_id": run_id, "part": part, "parent": parent}.items():
            if name is not None and not (isinstance(name, str) and 0 < len(name) <= MAX_NAME):
                raise ValueError(f"{option} must be a string of 1 to {MAX_NAME} characters.")
        if parent and not part:
            raise ValueError("parent is a stage of another emitter's run, so it needs part.")
        if part and (title or labels):
            raise ValueError("title and labels are the whole run's, so a part cannot give them.")
        RunState(result_type=result_type)  # refuses a type that pydantic cannot use
        sink = sink_for(to, run_id=run_id, is_part=part is not None, title=title, labels=labels)
        sender = Sender(
            sink, run_id=run_id, is_part=part is not None, timings=timings, limits=limits or Limits()
        )
        self._run = OutgoingRun(sink, sender, StageKeys(part, parent), result_type)

    @property
    def ended(self) -> bool:
        """Whether the run has been given its ending, was cancelled, or has been asked to stop."""
        sender = self._run.sender
        return sender.ended or sender.result is not None or sender.stop_requested

    def stage(
        self,
        name: str,
        label: str | None = None,
        *,
        parent: OpenStage | None = None,
        kind: str | None = None,
        subject: str | None = None,
    ) -> AbstractContextManager[OpenStage, None]:
        """Send `running`, and then `done`, `failed` on an exception, or `unfinished` on cancellation.

        The stage sits under the block around it, or under `parent`. If a stage of the same name and label has
        failed or was left unfinished there, this is its retry. `kind` says what it is, such as "tool", and
        `subject` what it acts on, such as a path.
        """
        stages = self._run.stages
        return StageBlock(stages, lambda: stages.start(name, label, parent, kind, subject))

    def start(
        self,
        name: str,
        label: str | None = None,
        *,
        parent: OpenStage | None = None,
        kind: str | None = None,
        subject: str | None = None,
    ) -> OpenStage:
        """Start a stage that you end with its `finish` or `fail`. Only `parent=` nests another under it."""
        return self._run.stages.start(name, label, parent, kind, subject)

    def text(self, delta: str, *, reset: bool = False) -> None:
        """Add to the answer. With `reset`, it starts afresh."""
        self._run.add_text(delta, reset=reset)

    def add_usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Add to the run's totals."""
        self._run.add_usage(Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd))

    @overload
    def follow(
        self,
        stream: AsyncStream,
        name: str = ...,
        label: str | None = ...,
        *,
        result_type: type[T],
        **options: Unpack[FollowOptions],
    ) -> Coroutine[Any, Any, RunView[T]]: ...

    @overload
    def follow(
        self,
        stream: AsyncStream,
        name: str = ...,
        label: str | None = ...,
        *,
        result_type: Any = ...,
        **options: Unpack[FollowOptions],
    ) -> Coroutine[Any, Any, RunView]: ...

    @overload
    def follow(
        self,
        stream: Iterable[Any],
        name: str = ...,
        label: str | None = ...,
        *,
        result_type: type[T],
        **options: Unpack[FollowOptions],
    ) -> RunView[T]: ...

    @overload
    def follow(
        self,
        stream: Iterable[Any],
        name: str = ...,
        label: str | None = ...,
        *,
        result_type: Any = ...,
        **options: Unpack[FollowOptions],
    ) -> RunView: ...

    def follow(self, stream: Any, name: str = "model", label: str | None = None, **options: Any) -> Any:
        """Read a stream of any dialect as one stage, and return its final view. Await this for an async one.

        Its usage is added to the run's, and so is its text unless `text` is false. With `steps`, its own
        stages are nested under this one. `result_type`, `dialect` and `text_from` are those of `Tracker`.

        Raises `FollowError` if the stream ends `failed`, `incomplete` or `cancelled`, unless `check=False`.
        """
        return follow(self._run, stream, name, label, **options)

    @overload
    def ask(self, message: str, *, timeout: float | None = ...) -> str: ...
    @overload
    def ask(self, message: str, *, answer_type: type[A], timeout: float | None = ...) -> A: ...
    @overload
    def ask(self, message: str, *, answer_type: Any, timeout: float | None = ...) -> Any: ...

    def ask(self, message: str, *, answer_type: Any = str, timeout: float | None = None) -> Any:
        """Put a question to the run's viewers, and return the first answer that is an `answer_type`.

        Raises `TimeoutError` after `timeout` seconds, and `CancelledError` if the run is stopped. Where the
        destination cannot take an answer, the run ends as `needs_input`, and this raises `CancelledError`.
        """
        asked, answer = self._run.ask(message, answer_type, timeout, blocking=True), REFUSED
        try:
            while answer is REFUSED:
                if not futures.wait([asked.reply], asked.seconds_left).done:
                    self._run.questions.withdraw(asked)
                answer = self._run.outcome(asked)
        finally:
            self._run.close_question(asked)
        return answer

    @overload
    async def ask_async(self, message: str, *, timeout: float | None = ...) -> str: ...
    @overload
    async def ask_async(self, message: str, *, answer_type: type[A], timeout: float | None = ...) -> A: ...
    @overload
    async def ask_async(self, message: str, *, answer_type: Any, timeout: float | None = ...) -> Any: ...

    async def ask_async(self, message: str, *, answer_type: Any = str, timeout: float | None = None) -> Any:
        """`ask`, for async code."""
        asked, answer = self._run.ask(message, answer_type, timeout, blocking=False), REFUSED
        try:
            while answer is REFUSED:
                await asyncio.wait([asyncio.wrap_future(asked.reply)], timeout=asked.seconds_left)
                if not asked.reply.done():
                    await asyncio.to_thread(self._run.questions.withdraw, asked)
                answer = self._run.outcome(asked)
        finally:
            self._run.close_question(asked)
        return answer

    def pause(self, message: str, *, answer_type: Any = str, state: Any = None) -> NoReturn:
        """End the run as `needs_input`, and leave a question in its store, with nothing waiting on it.

        The work goes no further: a `CancelledError` takes it out of the emitter's block, and ends there. The
        answer starts a new run, in which `Runs` calls `on_answer` with it and `state`, any JSON value.
        """
        self._run.pause(message, answer_type, state)

    def result(self, value: Any) -> None:
        """End the run with its result, which is sent once no stage is open.

        An invalid one raises `ValueError`, and leaves the run open.
        """
        self._run.give_result(value)

    def error(self, message: str, *, code: str | None = None) -> None:
        """End the run as `failed`, with the stages around this call. Users see `message`."""
        self._run.give_ending(Error(message=message or "The agent failed.", code=code), failing_here=True)

    def needs_input(self, message: str | None = None) -> None:
        """End the run because it waits for an answer or an approval. Users see `message`."""
        self._run.give_ending(Stop(reason="needs_input", message=message))

    def truncated(self, message: str | None = None) -> None:
        """End the run as `incomplete`, because a limit cut its answer short. Users see `message`."""
        self._run.give_ending(Stop(reason="truncated", message=message))

    def __enter__(self) -> Self:
        self._run.open()
        self._run.enter()
        if self._run.sender.stop_requested:
            self.__exit__(None, asyncio.CancelledError(), None)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool | None:
        if self._run.sender.forked:  # the parent leaves this block too, and ends the run
            return None
        stopped = self._run.leave(error)
        is_paused = self._run.is_unwound_by(error)
        self._run.close(None if is_paused else error)
        if stopped:
            raise stopped from None
        return is_paused

    async def __aenter__(self) -> Self:
        self._run.shared_loop = asyncio.get_running_loop()
        try:
            if not self._run.is_open:
                await asyncio.to_thread(self._run.open)
            self._run.enter()
            if self._run.sender.stop_requested:
                raise asyncio.CancelledError
        except StoppedError:  # the run was never this emitter's
            raise
        except asyncio.CancelledError as cancellation:
            await self.__aexit__(None, cancellation, None)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> bool | None:
        if self._run.sender.forked:
            return None
        stopped = self._run.leave(error)
        is_paused = self._run.is_unwound_by(error)
        await asyncio.shield(asyncio.to_thread(self._run.close, None if is_paused else error))
        if stopped:
            raise stopped from None
        return is_paused


def run_of(emit: Emitter) -> OutgoingRun:
    """The run behind an emitter. A function, so that it is no part of the class's public face."""
    return emit._run
