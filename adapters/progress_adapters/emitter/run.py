"""The state of a run on its producer's side: its text, usage and ending, and what viewers send back."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic_core import to_jsonable_python

from progress_adapters.emitter.errors import (
    DeliveryError,
    InvalidResultError,
    StoppedError,
    ending_for,
    logger,
)
from progress_adapters.emitter.questions import OpenQuestion, Questions
from progress_adapters.emitter.sender import Ending, Sender
from progress_adapters.emitter.sink import Sink
from progress_adapters.emitter.stage_keys import StageKeys
from progress_adapters.emitter.stages import Stages
from progress_core import RunView, results
from progress_core.events import Error, Result, Stop, Text, Usage
from progress_core.json_values import checked_copy

_NO_RESULT = Error(message="The agent finished without a result.", code="no_result")
_NO_WAY_BACK = "cannot take an answer. Use a store, such as sqlite:///runs.db, or run_live."


class OutgoingRun:
    """What stands behind an `Emitter`, for the other modules of this package. It is its sink's `Listener`."""

    def __init__(self, sink: Sink, sender: Sender, keys: StageKeys, result_type: Any) -> None:
        self.sender = sender
        self.stages = Stages(sender, keys)
        self.questions = Questions(self.stages)
        self.text_length = 0
        self.last_call_was_truncated = False
        self.shared_loop: asyncio.AbstractEventLoop | None = None  # one that `ask` must not block
        self._has_way_back = sink.has_way_back
        self._result_type = result_type
        self._usage: dict[str, Any] = {}
        self._task: asyncio.Task[Any] | None = None
        self._has_cancelled_task = False
        self._was_unanswerable = False
        self._was_cancelled = False
        sink.listen(self)

    def add_text(self, delta: str, *, reset: bool) -> None:
        text = Text(delta=delta, reset=reset or None)
        with self.sender.while_open():
            if delta or reset:
                self.sender.send(text)
                self.text_length = len(delta) + (0 if reset else self.text_length)

    def add_usage(self, more: Usage) -> None:
        with self.sender.while_open():
            self._require_ownership("send its usage")
            for field, amount in more.model_dump(exclude_none=True).items():
                self._usage[field] = self._usage.get(field, 0) + amount
            self.sender.send(Usage(**self._usage))

    # Endings

    def give_result(self, value: Any) -> None:
        if isinstance(value, RunView):  # it would turn a call that failed into a success
            raise InvalidResultError("The result is invalid: it is a view. Give the view's `result`.")
        try:
            sent = checked_copy(to_jsonable_python(value, by_alias=True))
            results.validate(sent, self._result_type)
        except ValueError as problem:
            raise InvalidResultError(f"The result is invalid: {problem}") from problem
        with self._giving_the_ending():
            self.sender.result = Result(value=sent)
            self.stages.send_result_if_due()

    def give_ending(self, ending: Ending, *, failing_here: bool = False) -> None:
        with self._giving_the_ending():
            self._end(ending, failing_here=failing_here)

    @contextmanager
    def _giving_the_ending(self) -> Iterator[None]:
        with self.sender.while_open():
            self._require_ownership("end it")
            if self.sender.result:
                raise RuntimeError("The run has its result already, and can have only one ending.")
            yield
            self.sender.raise_failure()

    def _require_ownership(self, action: str) -> None:
        if self.sender.is_part:
            raise RuntimeError(f"A part adds stages and text. Only the run's own emitter can {action}.")

    def _end(self, ending: Ending, *, failing_here: bool = False) -> None:
        with self.sender.lock:
            if not self.sender.ended:
                self.stages.end_all(failing_here=failing_here)
                self.sender.end(ending)
                self.questions.interrupt_all()

    # The way back

    def ask(self, message: str, answer_type: Any, *, blocking: bool) -> OpenQuestion:
        """Open a question. Where no answer could come, end the run as `needs_input` and cancel the work."""
        if not self._has_way_back and self.sender.is_part:
            raise RuntimeError(f"A part cannot ask here, because its destination {_NO_WAY_BACK}")
        if blocking and self._has_way_back and self.shared_loop and self.shared_loop is _running_loop():
            raise RuntimeError("emit.ask() would block the event loop. Use `await emit.ask_async()`.")
        with self.sender.while_open():
            question = self.questions.open(message, answer_type)
            if not self._has_way_back:
                self.give_ending(Stop(reason="needs_input", message=message))
                self.sender.cancel_message = (
                    f"The run has ended as needs_input: its destination {_NO_WAY_BACK}"
                )
                self._was_unanswerable = True
        return question

    def answered(self, stage_key: str, value: Any) -> None:
        self.questions.deliver(stage_key, value)

    def delivery_failed(self, error: Exception) -> None:
        self.sender.note_failure(error)
        self.questions.interrupt_all()

    def stop_requested(self) -> None:
        self.sender.stop_requested = True
        self.questions.interrupt_all()
        self._cancel_task_soon()

    def cancel(self, message: str) -> bool:
        """End the run as `cancelled` now, and cancel its work, from any thread. False if it had ended."""
        with self.sender.lock:
            if self.sender.ended:
                return False
            self._was_cancelled = True
            self._end(Stop(reason="cancelled", message=message))
        self._cancel_task_soon()
        return True

    def _cancel_task_soon(self) -> None:
        if task := self._task:
            with suppress(RuntimeError):  # its loop has closed
                task.get_loop().call_soon_threadsafe(self._cancel_task)

    def _cancel_task(self) -> None:
        with self.sender.lock:
            if self._task and (self.sender.stopping or self._was_cancelled) and not self._has_cancelled_task:
                self._has_cancelled_task = self._task.cancel()

    # The emitter's `with` block

    def enter(self) -> None:
        self._task = asyncio.current_task() if _running_loop() else None
        if self.sender.stop_requested:
            self.stop_requested()

    def leave(self, error: BaseException | None) -> StoppedError | None:
        """End the run if it is open. Gives what to raise in place of a cancellation that the run caused."""
        with self.sender.lock:
            task, self._task = self._task, None
            if task and self._has_cancelled_task:
                task.uncancel()
            was_stopped = self.sender.stop_requested or self._was_unanswerable or self._was_cancelled
            self._end(self._ending_on_leaving(error))
        if was_stopped and isinstance(error, asyncio.CancelledError) and not (task and task.cancelling()):
            return StoppedError(self.sender.cancel_message or "The run was stopped.")
        return None

    def close(self, leaving_by: BaseException | None) -> None:
        """Wait until the sink has delivered everything."""
        try:
            self.sender.close()
        except DeliveryError as failure:
            if leaving_by is None:
                raise
            if not isinstance(leaving_by, DeliveryError):  # the author's own exception is not replaced
                logger.error("%s", failure)

    def _ending_on_leaving(self, error: BaseException | None) -> Ending:
        if error is None and self.sender.result:
            return self.sender.result
        if error is None and self.sender.stopping:
            return Stop(reason="cancelled")
        if self.last_call_was_truncated and (error is None or isinstance(error, InvalidResultError)):
            return Stop(reason="truncated")
        ending = _NO_RESULT if error is None else ending_for(error)
        if isinstance(ending, Error) and not self.sender.ended:
            if error is not None:
                logger.error("The work failed: %r", error)
            elif not self.sender.is_part:
                logger.error("The run has failed, because its emitter was left without a result.")
        return ending


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
