"""What the protocols of JSON objects have in common: how one is told, and how errors and text are wrapped."""

from abc import abstractmethod
from typing import Any

from progress_core.dialects.base import Dialect
from progress_core.dialects.transcript import Transcript
from progress_core.events import DATA_MODELS, MAX_DETAIL, Error, read_error
from progress_core.frame import Frame
from progress_core.json_values import load, quote

Json = dict[str, Any]

# Pydantic AI's UI adapters send a typed output as a tool call's arguments, and answer that call with this.
OUTPUT_ACCEPTED = "Final result processed."
JOINED_LATE = "The stream was joined after its text had begun."

_ABORT_CODES = "abort", "aborted", "AbortError", "cancelled", "canceled"
# What the error replies of APIs, gateways and web frameworks hold. With any other key, it may be a log line.
_ERROR_REPLY_KEYS = {
    *("error", "error_type", "message", "detail", "title", "type", "object", "code", "param"),
    *("status", "statusCode", "request_id", "timestamp", "path", "instance", "success"),
    *("error_description", "requestId", "user_id"),
}


class JsonDialect(Dialect):
    """Each frame is an object that says what it is. An SSE name, where there is one, only repeats that."""

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        event = frame.data
        is_native = frame.name in DATA_MODELS or isinstance(event.get("event"), str)
        names = None, "message", event.get("type"), event.get("kind"), event.get("object")
        return not is_native and frame.name in names and cls.matches(event)

    @staticmethod
    @abstractmethod
    def matches(event: Json) -> bool:
        """Whether no other protocol would send this."""

    @abstractmethod
    def take(self, event: Json) -> None:
        """Write down what the event says."""

    def opens_turn(self, event: Json) -> bool:
        """Whether this event, after a success or a question, begins another turn of the same run."""
        return False

    def read(self, frame: Frame) -> None:
        self.take(frame.data)


class TypedDialect(JsonDialect):
    """Each event has a `type`."""

    def read(self, frame: Frame) -> None:
        event = frame.data
        if "type" in event:
            self.take(event)
        elif event.get("error"):  # from a gateway in between
            report_error(self.run, event)
        elif event:
            self.take(event if frame.name in (None, "message") else {**event, "type": frame.name})


def fields(value: Any) -> Json:
    """For the objects that servers leave out, or send as null."""
    return value if isinstance(value, dict) else {}


def text_of(content: Any) -> str:
    """The text in a string or in a list of typed parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") in ("text", "output_text"))
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("neither text nor parts")


def report_error(run: Transcript, error: Any) -> None:
    """Some servers report the user's own stop as an error."""
    message, code = message_and_code(error)
    if code in _ABORT_CODES:
        run.stop("cancelled", message if isinstance(message, str) else None)
    else:
        run.fail(message, code)


def error_reply(value: Any) -> Error | None:
    """The error in an object that is nothing but an error reply."""
    if type(value) is not dict or not value.keys() <= _ERROR_REPLY_KEYS:
        return None
    if isinstance(value.get("detail"), str) and not value.get("error"):  # FastAPI, and RFC 9457
        status = value.get("status")
        is_error = len(value) == 1 or (isinstance(status, int) and status >= 400)
        return read_error({"message": value["detail"], "code": status}) if is_error else None
    is_named = "error" in (value.get("type"), value.get("object"))
    if not (is_named or (value.get("error") and isinstance(value["error"], str | dict))):
        return None
    message, code = message_and_code(value)
    return read_error({"message": quote(message, MAX_DETAIL), "code": code})


def report_any_error(run: Transcript, data: Any) -> None:
    """For a frame that is named `error`, whatever it holds."""
    if fields(data).get("error"):
        run.fail(*message_and_code(data))
    else:
        error = read_error(data)
        run.fail(error.message, error.code)


def message_and_code(error: Any) -> tuple[Any, Any]:
    """Each proxy on the way may wrap an error once more, as an object or as JSON in a string."""
    code = None
    for _ in range(8):
        if isinstance(error, str) and isinstance(inner := load(error.encode(errors="replace")), dict):
            error = inner
        if not isinstance(error, dict):
            break
        codes = error.get("code"), error.get("type"), code
        code = next((found for found in codes if found not in (None, "", "error")), None)
        wrapped = fields(error.get("error")) or error.get("message") or error.get("error")
        if not wrapped:
            break
        error = wrapped
    return error, code
