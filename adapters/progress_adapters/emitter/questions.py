"""The questions that wait for a viewer's answer."""

import secrets
import threading
import time
from asyncio import CancelledError
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from progress_adapters.emitter.errors import NoAnswerError
from progress_adapters.emitter.sink import Sink
from progress_adapters.emitter.stages import OpenStage, Stages
from progress_adapters.stores.errors import InvalidAnswerError, NotOpenError
from progress_adapters.stores.fitting import as_type, checked_answer
from progress_core import Question
from progress_core.events import Progress
from progress_core.json_values import dump
from progress_core.view import DEADLINE

REFUSED: Any = object()
_CHECKED_BY_THEIR_SCHEMA = ("bool", "str", "int", "float", "literal", "enum")

Reply = Future[str | None]  # the answer as JSON, or None if the wait is interrupted


@dataclass
class OpenQuestion:
    question: Question
    answer_type: Any
    expires_at: float | None  # on the monotonic clock
    reply: Reply = field(default_factory=Reply)
    stage: OpenStage = field(init=False)

    @property
    def seconds_left(self) -> float | None:
        return None if self.expires_at is None else max(0, self.expires_at - time.monotonic())


class Questions:
    """One emitter's open questions. They have their own lock, since a sink's thread must not wait."""

    def __init__(self, stages: Stages, sink: Sink) -> None:
        self._stages = stages
        self._sender = stages.sender
        self._sink = sink
        self._lock = threading.Lock()
        self._waiting: dict[str, OpenQuestion] = {}
        self._count = 0
        self.answered: set[str] = set()  # the stages whose answer has yet to be returned

    def open(
        self, message: str, answer_type: Any, timeout: float | None = None, *, waits: bool = True
    ) -> OpenQuestion:
        """Start a question's stage. If it `waits` for its answer, `close` must follow."""
        if not (isinstance(message, str) and message.strip()):
            raise ValueError("A question needs a message.")
        if timeout is not None and not timeout >= 0:
            raise ValueError("timeout must be a number of seconds, or None.")
        adapter: TypeAdapter[Any] = TypeAdapter(answer_type)
        schema, expires_at = adapter.json_schema(schema_generator=_AnswerSchema), None
        if timeout is not None and timeout < threading.TIMEOUT_MAX:
            schema[DEADLINE], expires_at = round(time.time() + timeout, 3), time.monotonic() + timeout
        asked = OpenQuestion(Question(message, schema), answer_type, expires_at)
        with self._sender.while_open():
            if self._sender.result:
                raise RuntimeError("The run has its result already, so it cannot ask a question.")
            # No key is used twice, even by a part that starts again, or an old answer could be taken as new.
            self._count += 1
            name = f"question-{secrets.token_hex(4) if self._sender.is_part else self._count}"
            node = self._stages.node_for(name, " ".join(message.split()))
            if waits and adapter.core_schema["type"] not in _CHECKED_BY_THEIR_SCHEMA:
                self._sink.may_refuse(node.key)
            if waits:
                self._expect(node.key, asked)
            asked.stage = self._stages.start_at(
                node, kind="question", question=asked.question if waits else None
            )
        return asked

    def _expect(self, stage_key: str, asked: OpenQuestion) -> None:
        """Call this before sending the question, since the answer may come at once."""
        with self._lock:
            self._waiting[stage_key] = asked
        if self._sender.stop_requested:  # just now, so that it missed this question
            self.interrupt_all()

    def deliver(self, stage_key: str, value: Any) -> bool:
        """Hand an answer to the code that waits for it. Gives whether the question was open."""
        return self._reply(stage_key, dump(value))

    def answer(self, stage_key: str, value: Any) -> None:
        """Check an answer that no store has checked, and deliver it. Raises `ValueError`."""
        if asked := self._waiting.get(stage_key):
            as_type(checked_answer(value, asked.question.schema), asked.answer_type)
        if not (asked and self.deliver(stage_key, value)):
            raise NotOpenError(f"The question {stage_key!r} is not open.")

    def interrupt_all(self) -> None:
        for stage_key in self._waiting.copy():
            self._reply(stage_key, None)

    def withdraw(self, asked: OpenQuestion) -> None:
        """The time is up. The sink decides whether an answer came first, and this blocks until it has."""
        try:
            self._sink.withdraw(asked.stage.key)
        except Exception as error:
            self._sender.note_failure(error)
        self._reply(asked.stage.key, None)

    def outcome(self, asked: OpenQuestion) -> Any:
        """Once there is a reply: the answer, or `REFUSED`. Raises if the run is over or the time ran out."""
        stage = asked.stage
        if (reply := asked.reply.result()) is None:
            with self._sender.while_open():
                if self._sender.stop_requested:  # too late for the run, whose result stands
                    raise CancelledError("The run was stopped.")
                self._stages.end(stage, "unfinished", "No answer came in time")
            raise NoAnswerError("No answer came in time.", code="no_answer")
        try:
            value = as_type(reply, asked.answer_type)
        except InvalidAnswerError as refusal:
            with self._sender.while_open():
                asked.reply = Reply()
                self.answered.discard(stage.key)
                self._expect(stage.key, asked)
                self._sink.refuse(stage.key, str(refusal))
                self._sender.send(Progress(stage=stage.key, status="running", question=asked.question))
            return REFUSED
        if self._sender.stopping:  # the answer came first, so it stands
            self._stages.end(stage, "done")
        else:
            stage.finish()
        return value

    def close(self, asked: OpenQuestion) -> None:
        """Take no more answers, and end the stage as `unfinished` if it has not ended."""
        self._reply(asked.stage.key, None)
        self.answered.discard(asked.stage.key)
        self._stages.end(asked.stage, "unfinished")

    def _reply(self, stage_key: str, reply: str | None) -> bool:
        with self._lock:
            if asked := self._waiting.pop(stage_key, None):
                if reply is not None:
                    self.answered.add(stage_key)
                asked.reply.set_result(reply)
        return asked is not None


class _AnswerSchema(GenerateJsonSchema):
    """A schema that a form can be drawn from, and that refuses a mistyped key, which pydantic would drop."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return _closed(super().model_schema(schema))

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return _closed(super().typed_dict_schema(schema))

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        generated = super().literal_schema(schema)
        if "const" in generated:  # a choice of one
            generated["enum"] = [generated.pop("const")]
        return generated

    def enum_schema(self, schema: core_schema.EnumSchema) -> JsonSchemaValue:
        return super().enum_schema(schema) | {"enumNames": [member.name for member in schema["members"]]}


def _closed(schema: JsonSchemaValue) -> JsonSchemaValue:
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema
