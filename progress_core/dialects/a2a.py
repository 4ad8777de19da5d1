"""A2A 0.3 and 1, over JSON-RPC or REST."""

from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_STATES: Reasons = {
    "completed": "success",
    "failed": "failed",
    "rejected": "failed",
    "canceled": "cancelled",
    "cancelled": "cancelled",
    "input-required": "needs_input",
    "auth-required": "needs_input",
}
# Version 1's key for each of version 0.3's kinds, and the field that the payload must have.
_KINDS = {
    "artifact-update": ("artifactUpdate", "artifact"),
    "status-update": ("statusUpdate", "status"),
    "task": ("task", "status"),
    "message": ("message", "messageId"),
}
_LIVE_REWRITES = 100  # each costs the whole text, so after these it is put in order once, at the end


class A2A(JsonDialect):
    name = "a2a"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._has_task = False
        self._artifacts: dict[str, list[Json]] = {}  # the parts of each
        self._writing: str | None = None
        self._rewrites = 0

    @staticmethod
    def tells(event: Json) -> bool:
        if "jsonrpc" in event and "error" in event:
            return True
        kind, payload = _unwrapped(event)
        return _KINDS[kind][1] in payload and (kind != "task" or "state" in payload["status"])

    def read(self, frame: Frame) -> None:
        self.take(frame.data)

    def take(self, event: Json) -> None:
        if event.get("error"):
            report_error(self.run, event["error"])
            return
        kind, payload = _unwrapped(event)
        match kind:
            case "artifact-update":
                artifact = payload["artifact"]
                self._write(artifact.get("artifactId", ""), _parts(artifact), append=payload.get("append"))
            case "status-update":
                self._status(payload["status"], hold=False)
            case "task":  # when a task is continued, this can still be in the state that it was left in
                for artifact in payload.get("artifacts") or ():
                    self._write(artifact.get("artifactId", ""), _parts(artifact))
                self._status(payload["status"], hold=True)
            case "message" if payload.get("role") in ("agent", "ROLE_AGENT"):
                self._write(payload["messageId"], _parts(payload))
                if not self._has_task:
                    self._end("completed")
        self._has_task |= kind not in ("message", "")

    def _write(self, key: str, parts: list[Json], *, append: object = False) -> None:
        replaces = key in self._artifacts and not append
        in_order = key not in self._artifacts or (key == next(reversed(self._artifacts)) and not replaces)
        if not append:
            self._artifacts[key] = []
        self._artifacts.setdefault(key, []).extend(parts)
        if not in_order and (len(self._artifacts) == 1 or self._rewrites < _LIVE_REWRITES):
            self._rewrites += 1
            self.run.replace_text(map(_text, self._artifacts.values()))
            self._writing = next(reversed(self._artifacts))
            return
        if replaces or key != self._writing:
            self._writing = key
            self.run.new_message()
        self.run.text(_text(parts))

    def _status(self, status: Json, *, hold: bool) -> None:
        state = status.get("state", "").removeprefix("TASK_STATE_").lower().replace("_", "-")
        message = fields(status.get("message"))
        parts = [] if message.get("role") in ("user", "ROLE_USER") else _parts(message)
        if state == "working":
            self.run.progress("task", _text(parts) or (None if self.run.is_open("task") else "Working"))
        elif state == "completed":
            if not any(self._artifacts.values()):
                self._write("", parts)
            if self.run.is_open("task"):
                self.run.finish("task")
            self._end(state)
        elif state in _STATES:
            self._end(state, _text(parts), hold=hold and _STATES[state] == "needs_input")

    def _end(self, state: str, message: str = "", *, hold: bool = False) -> None:
        if self._rewrites >= _LIVE_REWRITES and not hold:
            self.run.replace_text(map(_text, self._artifacts.values()))
        result = self._result() if state == "completed" else None
        conclude(self.run, _STATES, state, message=message, result=result, assembled=True, hold=hold)

    def _result(self) -> object:
        """Data if there is any, else the text (None stands for it), else the files."""
        parts = [part for artifact in self._artifacts.values() for part in artifact]
        if data := [part["data"] for part in parts if part.get("data") is not None]:
            return data[0] if len(data) == 1 else data
        return None if _text(parts) else [part for part in parts if "text" not in part] or None


def _unwrapped(event: Json) -> tuple[str, Json]:
    """A payload, and its kind as version 0.3 names it."""
    result = event.get("result", event)
    if "kind" in result:
        return result["kind"], result
    for kind, (key, _) in _KINDS.items():
        if key in result:
            return kind, result[key]
    return "", {}


def _parts(holder: Json) -> list[Json]:
    """Google's ADK sends reasoning and tool calls as parts too, and marks them."""
    return [
        part
        for part in holder.get("parts") or ()
        if not ((marks := part.get("metadata")) and (marks.get("adk_thought") or marks.get("adk_type")))
    ]


def _text(parts: list[Json]) -> str:
    return "".join([part.get("text") or "" for part in parts])
