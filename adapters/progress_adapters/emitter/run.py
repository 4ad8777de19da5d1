"""The state of a run on its producer's side: its text, usage and ending, and what viewers send back."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

from progress_adapters.emitter.errors import (
    DeliveryError,
    InvalidResultError,
    StoppedError,
    ending_for,
    logger,
)
from progress_adapters.emitter.questions import REFUSED, OpenQuestion, Questions
from progress_adapters.emitter.results import sendable
from progress_adapters.emitter.sender import Ending, Sender
from progress_adapters.emitter.sink import Pause, Sink
from progress_adapters.emitter.stages import StageKeys, Stages
from progress_adapters.stores.fitting import class_name
from progress_core import RunWarning
from progress_core.events import Error, Note, Result, Stop, Text, Usage
from progress_core.json_values import checked_copy, dump

_NO_RESULT = Error(message="The agent finished without a result.", code="no_result")
_STILL_WAITING = Stop(reason="needs_input", message="The agent is waiting for an answer or an approval.")
_NOT_TAKEN_BACK = RunWarning(
    code="text_not_taken_back",
    message="Some text was withdrawn, but a part cannot remove it.",
    count=1,
)
_LONGEST_DELTA = 2**20  # characters: well within a reader's frame, however they are escaped
_NO_WAY_BACK = "cannot take an answer. Use a store, such as sqlite:///runs.db, or run_live."


class OutgoingRun:
    """What stands behind an `Emitter`, for the other modules of this package. It is its sink's `Listener`."""

    def __init__(self, sink: Sink, sender: Sender, keys: StageKeys, result_type: Any) -> None:
        self.sender = sender
        self.stages = Stages(sender, keys)
        self.questions = Questions(self.stages, sink)
        self.last_call_was_truncated = False
        self.interrupted_calls: dict[str, str | None] = {}  # by stage key: the dialect that awaits approval
        self.shared_loop: asyncio.AbstractEventLoop | None = None  # one that `ask` must not block
        self._sink = sink
        self._has_way_back = sink.has_way_back
        self._writer: str | None = None  # a part's name for itself, once it has begun to write text
        self._result_type = result_type
        self._text: list[tuple[str | None, str]] = []  # each piece, with the followed call that it came from
        self._authors: set[str | None] = set()
        self._usage: dict[str, Any] = {}
        self._task: asyncio.Task[Any] | None = None
        self._has_cancelled_task = False
        self._was_unanswerable = False
        self._was_cancelled = False
        self._is_paused = False
        sink.listen(self)

    def add_text(self, delta: str, *, reset: bool = False, author: str | None = None) -> None:
        """`author` is the key of a followed call, whose text starts a paragraph."""
        if not isinstance(delta, str):
            raise ValueError(f"delta must be a string, not {type(delta).__name__}.")
        with self.sender.while_open():
            if reset:
                self._text, self._authors = [], set()
            if delta and author and self._text and author not in self._authors:
                delta = "\n\n" + delta
            if delta or reset:
                self._send_text(delta, reset=reset)
            if delta:
                self._text.append((author, delta))
                self._authors.add(author)

    def take_back_text(self, author: str) -> None:
        """Remove a followed call's text, by sending all other text afresh."""
        with self.sender.while_open():
            if author not in self._authors:
                return
            self._authors.remove(author)
            if self.sender.is_part:  # it knows nothing of the others' text
                self.sender.send(Note(warnings=(_NOT_TAKEN_BACK,)))
                return
            self._text = [piece for piece in self._text if piece[0] != author]
            self._send_text("".join(delta for _, delta in self._text), reset=True)

    def _send_text(self, delta: str, *, reset: bool) -> None:
        if self.sender.is_part and not self._writer:  # so that readers can tell if it dies in mid-text
            self._writer = secrets.token_hex(6)
            self.sender.send(Note(text_begun=self._writer))
        for start in range(0, len(delta) or 1, _LONGEST_DELTA):
            self.sender.send(Text(delta=delta[start : start + _LONGEST_DELTA], reset=reset or None))
            reset = False

    def add_usage(self, more: Usage) -> None:
        with self.sender.while_open():
            self._require_ownership("send its usage")
            for field, amount in more.model_dump(exclude_none=True).items():
                self._usage[field] = self._usage.get(field, 0) + amount
            self.sender.send(Usage(**self._usage))

    # Endings

    def give_result(self, value: Any) -> None:
        if self.interrupted_calls:  # whatever the work makes of the call, the framework has not finished
            self.give_ending(_STILL_WAITING)
            return
        try:
            result = Result(value=sendable(value, self._result_type))
        except ValueError as problem:
            raise InvalidResultError(f"The result is invalid: {problem}") from problem
        with self._giving_the_ending():
            self.sender.admit(result)
            self.sender.result = result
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

    def ask(self, message: str, answer_type: Any, timeout: float | None, *, blocking: bool) -> OpenQuestion:
        """Open a question. Where no answer could come, end the run as `needs_input` and cancel the work."""
        if not self._has_way_back and self.sender.is_part:
            raise RuntimeError(f"A part cannot ask here, because its destination {_NO_WAY_BACK}")
        if blocking and self._has_way_back and self.shared_loop and self.shared_loop is running_loop():
            raise RuntimeError("emit.ask() would block the event loop. Use `await emit.ask_async()`.")
        with self.sender.while_open():
            question = self.questions.open(message, answer_type, timeout)
            if not self._has_way_back:
                self.give_ending(Stop(reason="needs_input", message=message))
                self.sender.cancel_message = (
                    f"The run has ended as needs_input: its destination {_NO_WAY_BACK}"
                )
                self._was_unanswerable = True
        return question

    def outcome(self, asked: OpenQuestion) -> Any:
        """See `Questions.outcome`. Once a person has answered, what a framework waited for is settled."""
        if (answer := self.questions.outcome(asked)) is not REFUSED:
            self.interrupted_calls.clear()
        return answer

    def close_question(self, asked: OpenQuestion) -> None:
        self.questions.close(asked)
        if self.sender.stop_requested:
            self._cancel_task_soon()

    def pause(self, message: str, answer_type: Any, state: Any) -> NoReturn:
        try:
            state = checked_copy(to_jsonable_python(state, by_alias=True))
        except ValueError as problem:
            raise ValueError(f"state must be JSON: {problem}") from None
        self.sender.require("frame_bytes", len(dump(state)))
        with self._giving_the_ending():
            asked = self.questions.open(message, answer_type, waits=False)
            self._sink.keep(Pause(asked.stage.key, asked.question, state, class_name(answer_type)))
            self._end(Stop(reason="needs_input", message=message))
            self._is_paused, self.sender.cancel_message = True, "The run is paused until it is answered."
        raise asyncio.CancelledError(self.sender.cancel_message)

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
            is_stop_due = self.sender.stopping and not self.questions.answered  # an earlier answer goes first
            if self._task and (is_stop_due or self._was_cancelled) and not self._has_cancelled_task:
                self._has_cancelled_task = self._task.cancel()

    # The emitter's `with` block

    @property
    def is_open(self) -> bool:
        return self._sink.is_open

    def open(self) -> None:
        """Raise, before any work is done, if the destination will not have the run. May block."""
        try:
            self._sink.open()
        except StoppedError:
            raise
        except Exception as error:
            raise DeliveryError(f"The run cannot begin: {error}") from error

    def enter(self) -> None:
        self._task = asyncio.current_task() if running_loop() else None

    def leave(self, error: BaseException | None) -> StoppedError | None:
        """End the run if it is open. Gives what to raise in place of a cancellation that the run caused."""
        with self.sender.lock:
            task, self._task = self._task, None
            if task and self._has_cancelled_task:
                task.uncancel()
            was_stopped = self.sender.stop_requested or self._was_unanswerable or self._was_cancelled
            if self._writer and error is None and not self.sender.ended:
                self.sender.send_quietly(Note(text_ended=self._writer))
            self._end(self._ending_on_leaving(error))
        if was_stopped and isinstance(error, asyncio.CancelledError) and not (task and task.cancelling()):
            return StoppedError(self.sender.cancel_message or "The run was stopped.")
        return None

    def is_unwound_by(self, error: BaseException | None) -> bool:
        """Whether `error` only takes paused work out of the block, and so goes no further."""
        task = asyncio.current_task() if running_loop() else None
        return (
            self._is_paused and isinstance(error, asyncio.CancelledError) and not (task and task.cancelling())
        )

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
        if error is None and self.interrupted_calls:
            return _STILL_WAITING
        if self.last_call_was_truncated and (error is None or isinstance(error, InvalidResultError)):
            return Stop(reason="truncated")
        ending = _NO_RESULT if error is None else ending_for(error)
        if isinstance(ending, Error) and not self.sender.ended:
            if error is not None:
                logger.error("The work failed: %r", error)
            elif not self.sender.is_part:
                logger.error("The run has failed, because its emitter was left without a result.")
        return ending


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
