"""The questions that wait for a viewer's answer."""

import secrets
import threading
from asyncio import CancelledError
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from progress_adapters.emitter.errors import logger
from progress_adapters.emitter.stages import OpenStage, Stages
from progress_core import Question
from progress_core.json_values import checked_copy, dump, quote

NOT_ACCEPTED: Any = object()

Reply = Future[str | None]  # the answer as JSON, or None if the wait is interrupted


@dataclass(frozen=True)
class OpenQuestion:
    stage: OpenStage
    answer_type: TypeAdapter[Any]
    reply: Reply


class Questions:
    """One emitter's open questions. They have their own lock, since a sink's thread must not wait."""

    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._lock = threading.Lock()
        self._waiting: dict[str, tuple[TypeAdapter[Any], Reply]] = {}
        self._count = 0

    def open(self, message: str, answer_type: Any) -> OpenQuestion:
        """Start a question's stage. `close` must follow."""
        if not (isinstance(message, str) and message.strip()):
            raise ValueError("A question needs a message.")
        adapter: TypeAdapter[Any] = TypeAdapter(answer_type)
        question, reply, sender = Question(message, _schema_of(adapter)), Reply(), self._stages.sender
        with sender.while_open():
            if sender.result:
                raise RuntimeError("The run has its result already, so it cannot ask a question.")
            # No key is used twice, even by a part that starts again, or an old answer could be taken as new.
            self._count += 1
            name = f"question-{secrets.token_hex(4) if sender.is_part else self._count}"
            node = self._stages.node_for(name, " ".join(message.split()))
            with self._lock:  # before it is sent, since the answer may come at once
                self._waiting[node.key] = adapter, reply
            if sender.stop_requested:  # just now, so that it missed this question
                self.interrupt_all()
            stage = self._stages.start_at(node, kind="question", question=question)
        return OpenQuestion(stage, adapter, reply)

    def deliver(self, stage_key: str, value: Any) -> bool:
        """Hand an answer to the code that waits for it. Gives whether the question was open."""
        return self._reply(stage_key, dump(value))

    def answer(self, stage_key: str, value: Any) -> None:
        """Check an answer that no store has checked, and deliver it. Raises `ValueError`."""
        if waiting := self._waiting.get(stage_key):
            try:
                waiting[0].validate_json(dump(checked_copy(value)), strict=True)
            except ValidationError as error:
                raise ValueError(f"The answer does not fit: {_first_problem(error)}") from None
        if not (waiting and self.deliver(stage_key, value)):
            raise ValueError(f"The question {stage_key!r} is not open.")

    def interrupt_all(self) -> None:
        for stage_key in self._waiting.copy():
            self._reply(stage_key, None)

    def outcome(self, question: OpenQuestion) -> Any:
        """After the wait: the answer, or `NOT_ACCEPTED`. Raises if the run is over or the time ran out."""
        self._reply(question.stage.key, None)
        with self._stages.sender.while_open():
            if (reply := question.reply.result()) is None:
                if self._stages.sender.stop_requested:  # too late for the run, whose result stands
                    raise CancelledError("The run was stopped.")
                self._stages.end(question.stage, "unfinished", "No answer came in time")
                raise TimeoutError(f"The question {question.stage.key!r} was not answered in time.")
        try:
            value = question.answer_type.validate_json(reply)
        except ValidationError as error:  # it fits the schema, but not one of the type's own validators
            logger.warning("The answer to %r was not accepted: %s", question.stage.key, _first_problem(error))
            question.stage.fail("The answer was not accepted")
            return NOT_ACCEPTED
        question.stage.finish()
        return value

    def close(self, question: OpenQuestion) -> None:
        """Take no more answers, and end the stage as `unfinished` if it has not ended."""
        self._reply(question.stage.key, None)
        self._stages.end(question.stage, "unfinished")

    def _reply(self, stage_key: str, reply: str | None) -> bool:
        with self._lock:
            if waiting := self._waiting.pop(stage_key, None):
                waiting[1].set_result(reply)
        return waiting is not None


def _schema_of(answer_type: TypeAdapter[Any]) -> dict[str, Any]:
    schema = answer_type.json_schema()
    if "const" in schema:  # a choice of one
        schema["enum"] = [schema.pop("const")]
    return schema


def _first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return quote(": ".join([*map(str, first["loc"]), first["msg"]]))
