"""minagent: `POST /stream` answers with named SSE frames, which have no ids."""

from typing import Any

from progress_core.dialects.base import Dialect
from progress_core.dialects.json_dialect import report_any_error
from progress_core.frame import Frame

TOKEN = "token"  # a stream may open with text, so a damaged first frame of this name is a loss

_TELLING_FIELDS: dict[str | None, str] = {
    TOKEN: "text",
    "tool_call": "name",
    "tool_result": "result",
    "step": "kind",
    "final": "content",
    "error": "detail",
}


class Minagent(Dialect):
    name = "minagent"
    hides_thinking = False

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        name, data = _unwrapped(frame)
        return isinstance(data, dict) and _TELLING_FIELDS.get(name) in data and "message" not in data

    def read(self, frame: Frame) -> None:
        name, data = _unwrapped(frame)
        match name:
            case "token":
                self.run.text(data["text"])
            case "tool_call":
                self.run.start(_id(data), data["name"], details=data.get("arguments"), kind="tool")
            case "tool_result":
                self.run.finish(_id(data), data.get("name") or "", details=data.get("result"), kind="tool")
            case "final":
                self.run.succeed(data["content"])
            case "error" if isinstance(data, dict) and "detail" in data:
                self.run.fail(data["detail"])
            case "error":
                report_any_error(self.run, data)
            case None if frame.data.get("error"):  # from a gateway in between
                report_any_error(self.run, frame.data)


def _id(call: dict[str, Any]) -> str:
    return "" if call["id"] is None else str(call["id"])


def _unwrapped(frame: Frame) -> tuple[str | None, Any]:
    """Outside SSE, the name travels beside the data."""
    if frame.name is None:
        return frame.data.get("event"), frame.data.get("data")
    return frame.name, frame.data if frame.name in _TELLING_FIELDS else None
