"""A2A 0.3 and 1, over JSON-RPC or REST."""

from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error
from progress_core.dialects.reasons import conclude, outcome_of
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

# Version 0.3's kind for each of version 1's keys
_KINDS = {
    "artifactUpdate": "artifact-update",
    "statusUpdate": "status-update",
    "task": "task",
    "message": "message",
}


class A2A(JsonDialect):
    name = "a2a"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._has_task = False
        self._task_id: object = None
        self._wraps_data = False  # version 0.3 over REST has `{"data": {"data": …}}`
        self._has_text: dict[str, bool] = {}  # by artifact
        self._others: dict[str, list[Json]] = {}  # its data and files

    @staticmethod
    def matches(event: Json) -> bool:
        match _unwrapped(event):
            case ("task" | "status-update", {"status": {"state": str()}}):
                return True
            case ("artifact-update", {"artifact": dict()}) | ("message", {"messageId": _, "parts": _}):
                return True
            case ("message", {"messageId": _, "content": list()}):
                return True
        return "jsonrpc" in event and "error" in event

    def begins_run(self, frame: Frame) -> bool:
        return self.run.has_ended and _task_id(*_unwrapped(frame.data)) not in (None, self._task_id)

    def take(self, event: Json) -> None:
        kind, payload = _unwrapped(event)
        self._task_id = self._task_id or _task_id(kind, payload)
        if kind != "artifact-update" and "kind" not in payload:
            self._wraps_data |= _is_older_rest(payload)
        if not self._has_task:
            self.run.identify(session_id=payload.get("contextId"))
        match kind:
            case "artifact-update":
                self._has_task = True
                self._write(payload["artifact"], payload.get("append"))
            case "status-update":
                self.run.at(payload["status"].get("timestamp"))
                self._status(payload["status"], hold=False)
            case "task":  # when a task is continued, this can still be in the state that it was left in
                for artifact in payload.get("artifacts") or ():
                    self._write(artifact)
                self._status(payload["status"], hold=True)
            case "message" if payload.get("role") in ("agent", "ROLE_AGENT"):
                self._write(payload)
                if not self._has_task:
                    self._end("completed")
            case _ if event.get("error") is not None:
                report_error(self.run, event["error"])

    def _write(self, holder: Json, append: object = False) -> None:
        key = holder.get("artifactId") or holder.get("messageId", "")
        text, others = _content(holder)
        self.run.text(text, part=key, replace=not append)
        if not append or key not in self._others:
            self._has_text[key], self._others[key] = False, []
        if text:
            self._has_text[key] = True
        if others:
            self._others[key] += others

    def _status(self, status: Json, *, hold: bool) -> None:
        self._has_task = True
        state = status.get("state", "").lower().removeprefix("task_state_").replace("_", "-")
        message = fields(status.get("message"))
        if message.get("role") in ("user", "ROLE_USER"):
            message = {}
        note, _ = _content(message)
        if state == "working":
            self.run.progress("task", note or (None if self.run.is_open("task") else "Working"), kind="agent")
        elif outcome_of(state) == "success":
            if not self._others:
                self._write(message)
            if self.run.is_open("task"):
                self.run.finish("task")
            self._end(state)
        elif outcome_of(state) != "unknown":
            self._end(state, note, hold=hold and outcome_of(state) == "needs_input")

    def _end(self, state: str, message: str = "", *, hold: bool = False) -> None:
        conclude(self.run, state, message=message, result=self._result(), assembled=True, hold=hold)

    def _result(self) -> object:
        """Data if there is any, else the text (None stands for it), else the files."""
        others = [part for parts in self._others.values() for part in parts]
        if data := [part["data"] for part in others if part.get("data") is not None]:
            if self._wraps_data:
                data = [each["data"] if fields(each).keys() == {"data"} else each for each in data]
            return data[0] if len(data) == 1 else data
        return None if any(self._has_text.values()) else others or None


def _unwrapped(event: Json) -> tuple[str, Json]:
    """A payload, and its kind as version 0.3 names it."""
    result = event.get("result") or event
    if "kind" in result:
        return result["kind"], result
    for key in result:
        if key in _KINDS:
            return _KINDS[key], result[key]
    return ("task", result) if result.keys() >= {"id", "contextId", "status"} else ("", {})  # from GetTask


def _task_id(kind: str, payload: Json) -> object:
    return payload.get("id") if kind == "task" else payload.get("taskId") or payload.get("messageId")


def _is_older_rest(payload: Json) -> bool:
    """Version 1 has no `final`, and its messages have `parts` where these have `content`."""
    messages = payload, fields(payload.get("status")).get("message"), *(payload.get("history") or ())
    return "final" in payload or any("content" in fields(message) for message in messages)


def _content(holder: Json) -> tuple[str, list[Json]]:
    """The text of a message or an artifact, and its data and files."""
    text, others = "", []
    for part in holder.get("parts") or holder.get("content") or ():  # version 0.3 over REST has `content`
        if (marks := part.get("metadata")) and (marks.get("adk_thought") or marks.get("adk_type")):
            continue  # Google's ADK sends reasoning and tool calls as parts too
        if "text" in part:
            text += part["text"]
        else:
            others.append(part)
    return text, others
