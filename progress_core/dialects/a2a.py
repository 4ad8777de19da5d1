"""A2A 0.3 and 1, over JSON-RPC or REST."""

from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript

_STATES: Reasons = {
    "completed": "success",
    "failed": "failed",
    "rejected": "failed",
    "canceled": "cancelled",
    "cancelled": "cancelled",
    "input-required": "needs_input",
    "auth-required": "needs_input",
}
# Version 0.3's kind for each of version 1's keys
_KINDS = {
    "artifactUpdate": "artifact-update",
    "statusUpdate": "status-update",
    "task": "task",
    "message": "message",
}
_LIVE_REWRITES = 100  # each costs the whole text, so after these it is put in order once, at the end


class A2A(JsonDialect):
    name = "a2a"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._has_task = False
        self._texts: dict[str, list[str]] = {}  # by artifact
        self._others: dict[str, list[Json]] = {}  # its data and files
        self._writing: str | None = None
        self._rewrites = 0

    @staticmethod
    def matches(event: Json) -> bool:
        match _unwrapped(event):
            case ("task" | "status-update", {"status": {"state": str()}}):
                return True
            case ("artifact-update", {"artifact": dict()}) | ("message", {"messageId": _, "parts": _}):
                return True
        return "jsonrpc" in event and "error" in event

    def take(self, event: Json) -> None:
        match _unwrapped(event):
            case "artifact-update", update:
                self._has_task = True
                self._write(update["artifact"], update.get("append"))
            case "status-update", update:
                self._status(update["status"], hold=False)
            case "task", task:  # when a task is continued, this can still be in the state that it was left in
                for artifact in task.get("artifacts") or ():
                    self._write(artifact)
                self._status(task["status"], hold=True)
            case "message", message if message.get("role") in ("agent", "ROLE_AGENT"):
                self._write(message)
                if not self._has_task:
                    self._end("completed")
            case _ if event.get("error") is not None:
                report_error(self.run, event["error"])

    def _write(self, holder: Json, append: object = False) -> None:
        key = holder.get("artifactId") or holder.get("messageId", "")
        text, others = _content(holder)
        if append and key == self._writing and not others:  # the usual chunk
            self.run.text(text)
            self._texts[key].append(text)
            return
        is_new = key not in self._texts
        if is_new or not append:
            self._texts[key], self._others[key] = [], []
        self._texts[key].append(text)
        self._others[key] += others
        if append and key == self._writing:
            self.run.text(text)
        elif not is_new and (len(self._texts) == 1 or self._rewrites < _LIVE_REWRITES):
            self._rewrite()
        else:
            self._writing = key
            self.run.new_message()
            self.run.text(text)

    def _rewrite(self) -> None:
        self._rewrites += 1
        self._writing = next(reversed(self._texts))
        self.run.replace_text(map("".join, self._texts.values()))

    def _status(self, status: Json, *, hold: bool) -> None:
        self._has_task = True
        state = status.get("state", "").removeprefix("TASK_STATE_").lower().replace("_", "-")
        message = fields(status.get("message"))
        if message.get("role") in ("user", "ROLE_USER"):
            message = {}
        note, _ = _content(message)
        if state == "working":
            self.run.progress("task", note or (None if self.run.is_open("task") else "Working"))
        elif state == "completed":
            if not self._texts:
                self._write(message)
            if self.run.is_open("task"):
                self.run.finish("task")
            self._end(state)
        elif state in _STATES:
            self._end(state, note, hold=hold and _STATES[state] == "needs_input")

    def _end(self, state: str, message: str = "", *, hold: bool = False) -> None:
        if self._rewrites >= _LIVE_REWRITES and not hold:
            self._rewrite()
        result = self._result() if state == "completed" else None
        conclude(self.run, _STATES, state, message=message, result=result, assembled=True, hold=hold)

    def _result(self) -> object:
        """Data if there is any, else the text (None stands for it), else the files."""
        others = [part for parts in self._others.values() for part in parts]
        if data := [part["data"] for part in others if part.get("data") is not None]:
            return data[0] if len(data) == 1 else data
        return None if any(map(any, self._texts.values())) else others or None


def _unwrapped(event: Json) -> tuple[str, Json]:
    """A payload, and its kind as version 0.3 names it."""
    result = event.get("result") or event
    if "kind" in result:
        return result["kind"], result
    for key in result:
        if key in _KINDS:
            return _KINDS[key], result[key]
    return "", {}


def _content(holder: Json) -> tuple[str, list[Json]]:
    """The text of a message or an artifact, and its data and files."""
    text, others = "", []
    for part in holder.get("parts") or ():
        if (marks := part.get("metadata")) and (marks.get("adk_thought") or marks.get("adk_type")):
            continue  # Google's ADK sends reasoning and tool calls as parts too
        if "text" in part:
            text += part["text"]
        else:
            others.append(part)
    return text, others
