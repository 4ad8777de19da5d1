"""`Emitter`: one run, from its first stage to its one ending."""

import asyncio
from collections.abc import AsyncIterable, Coroutine, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self, Unpack, overload

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from progress_adapters.emitter.destinations import Destination, sink_for
from progress_adapters.emitter.errors import DeliveryError, InvalidResultError, ending_for, logger
from progress_adapters.emitter.following import Following, FollowOptions
from progress_adapters.emitter.outlet import Ending, Outlet
from progress_adapters.emitter.rows import Rows
from progress_adapters.emitter.sink import Sink
from progress_adapters.emitter.stages import OpenStage, StageBlock, Stages
from progress_adapters.watching.watch import feed_for
from progress_core import RunState, RunView, results
from progress_core.events import MAX_NAME, Error, Result, Stop, Text, Usage
from progress_core.json_values import checked_copy

_NO_RESULT = Error(message="The agent finished without a result.", code="no_result")


class Emitter:
    """Sends one run, inside `with` or `async with`. Its methods may be called from any thread or task.

    `to` is a path or an open file for JSON Lines, "-" for standard output, a `Tracker` or a Redis URL. The
    result must satisfy `result_type`. `run_id` and, with `timings`, the time are put on each event.

    With `part`, a name for this share of the work, the emitter adds stages and text to a run that another
    emitter owns and ends. `parent` is then the key of the stage to put them under.
    """

    def __init__(
        self,
        to: Destination | Sink,
        *,
        result_type: Any = None,
        run_id: str | None = None,
        timings: bool = True,
        part: str | None = None,
        parent: str | None = None,
    ) -> None:
        for option, name in {"run_id": run_id, "part": part, "parent": parent}.items():
            if name is not None and not (isinstance(name, str) and 0 < len(name) <= MAX_NAME):
                raise ValueError(f"{option} must be a string of 1 to {MAX_NAME} characters.")
        if parent and not part:
            raise ValueError("parent is a stage of another emitter's run, so it needs part.")
        RunState(result_type=result_type)  # refuses a type that pydantic cannot use
        joining = part is not None
        sink = sink_for(to, run_id=run_id, joining=joining)
        self._outlet = Outlet(sink, run_id=run_id, joining=joining, timings=timings)
        self._stages = Stages(self._outlet, Rows(part, parent))
        self._result_type = result_type
        self._result: Result | None = None
        self._usage: dict[str, Any] = {}
        self._text_length = 0

    @property
    def ended(self) -> bool:
        """Whether the run has been given its ending, or was cancelled."""
        return self._outlet.ended or self._result is not None

    def stage(
        self, name: str, label: str | None = None, *, parent: OpenStage | None = None
    ) -> AbstractContextManager[OpenStage, None]:
        """Send `running`, and then `done`, `failed` on an exception, or `unfinished` on cancellation.

        The stage sits under the one around it, or under `parent`. If a stage of the same name and label has
        failed or was left unfinished there, this is its retry.
        """
        return StageBlock(self._stages, name, label, parent, self._send_result_if_due)

    def text(self, delta: str, *, reset: bool = False) -> None:
        """Add to the answer. With `reset`, it starts afresh."""
        text = Text(delta=delta, reset=reset or None)
        with self._outlet.while_open():
            if delta or reset:
                self._outlet.send(text)
                self._text_length = len(delta) + (0 if reset else self._text_length)

    def add_usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Add to the run's totals."""
        more = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)
        with self._outlet.while_open():
            self._require_ownership("send its usage")
            for field, amount in more.model_dump(exclude_none=True).items():
                self._usage[field] = self._usage.get(field, 0) + amount
            self._outlet.send(Usage(**self._usage))

    @overload
    def follow(
        self,
        stream: AsyncIterable[Any],
        name: str = ...,
        label: str | None = ...,
        **options: Unpack[FollowOptions],
    ) -> Coroutine[Any, Any, RunView]: ...

    @overload
    def follow(
        self,
        stream: Iterable[Any],
        name: str = ...,
        label: str | None = ...,
        **options: Unpack[FollowOptions],
    ) -> RunView: ...

    def follow(
        self, stream: Any, name: str = "model", label: str | None = None, **options: Unpack[FollowOptions]
    ) -> Any:
        """Read a stream of any dialect as one stage, and return its final view. Await this for an async one.

        Its usage is added to the run's, and so is its text unless `text` is false. However the stream ends,
        the run goes on. `result_type` and `dialect` are those of `Tracker`.
        """
        # A whole response can be iterated too, but gives only its fields.
        if isinstance(stream, str | dict | BaseModel) or not isinstance(stream, Iterable | AsyncIterable):
            raise TypeError(f"Cannot follow a {type(stream).__name__}. Give a stream of events or bytes.")
        block = self.stage(name, label, parent=options.pop("parent", None))
        text = options.pop("text", True)
        following = Following(self, block, feed_for(stream, options), text=text)
        return following.to_the_end_async() if isinstance(stream, AsyncIterable) else following.to_the_end()

    def result(self, value: Any) -> None:
        """End the run with its result, which is sent once no stage is open.

        An invalid one raises `ValueError`, and leaves the run open.
        """
        if isinstance(value, RunView):  # it would turn a call that failed into a success
            raise InvalidResultError("The result is invalid: it is a view. Give the view's `result`.")
        try:
            sent = checked_copy(to_jsonable_python(value, by_alias=True))
            results.validate(sent, self._result_type)
        except ValueError as problem:
            raise InvalidResultError(f"The result is invalid: {problem}") from problem
        with self._ending():
            self._result = Result(value=sent)
            self._send_result_if_due()

    def error(self, message: str, *, code: str | None = None) -> None:
        """End the run as `failed`, with the stages around this call. Users see `message`."""
        with self._ending():
            self._end(Error(message=message or "The agent failed.", code=code), failing_here=True)

    def needs_input(self, message: str | None = None) -> None:
        """End the run because it waits for an answer or an approval. Users see `message`."""
        with self._ending():
            self._end(Stop(reason="needs_input", message=message))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._leave(error)
        self._close(error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._leave(error)
        await asyncio.shield(asyncio.to_thread(self._close, error))

    def _require_ownership(self, action: str) -> None:
        if self._outlet.joining:
            raise RuntimeError(f"A part adds stages and text. Only the run's own emitter can {action}.")

    @contextmanager
    def _ending(self) -> Iterator[None]:
        with self._outlet.while_open():
            self._require_ownership("end it")
            if self._result:
                raise RuntimeError("The run has its result already, and can have only one ending.")
            yield
            self._outlet.raise_failure()

    def _send_result_if_due(self) -> None:
        """A result waits for open stages, so that each can end as it really does."""
        with self._outlet.lock:
            if self._result and not self._stages.open:
                self._end(self._result)

    def _end(self, ending: Ending, *, failing_here: bool = False) -> None:
        with self._outlet.lock:
            if not self._outlet.ended:
                self._stages.end_all(failing_here=failing_here)
                self._outlet.end(ending)

    def _leave(self, error: BaseException | None) -> None:
        ending = ending_for(error) if error is not None else self._result or _NO_RESULT
        if isinstance(ending, Error) and not self._outlet.ended:
            if error is not None:
                logger.error("The work failed: %r", error)
            elif not self._outlet.joining:
                logger.error("The run has failed, because its emitter was left without a result.")
        self._end(ending)

    def _close(self, leaving_by: BaseException | None) -> None:
        try:
            self._outlet.close()
        except DeliveryError as failure:
            if leaving_by is None:
                raise
            if not isinstance(leaving_by, DeliveryError):  # the author's own exception is not replaced
                logger.error("%s", failure)
