"""MCP: the reply to one `tools/call`, with its progress."""

from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error
from progress_core.dialects.reasons import Reasons, conclude, outcome_of
from progress_core.frame import Frame
from progress_core.json_values import quote

_RESULT_TYPES: Reasons = {None: "success"}
_RESULT_FIELDS = frozenset({"content", "structuredContent", "isError", "inputRequests", "requestState"})
_REQUESTS = "elicitation/create", "sampling/createMessage", "roots/list"
_CANCELLED, _URL_ELICITATION = -32800, -32042


class Mcp(JsonDialect):
    name = "mcp"
    hides_thinking = False  # a tool's output is data
    _reply_id: object = None

    @staticmethod
    def matches(event: Json) -> bool:
        if "method" in event:
            return event["method"] in ("notifications/progress", "notifications/message", *_REQUESTS)
        return "jsonrpc" in event and ("error" in event or _answers_a_call(event["result"]))

    def begins_run(self, frame: Frame) -> bool:
        """A log of a whole session has one reply for each call."""
        event = frame.data
        is_news = "method" not in event or event["method"] == "notifications/progress"
        return (
            self.run.has_ended and is_news and event.get("id", ()) != self._reply_id and self.matches(event)
        )

    def take(self, event: Json) -> None:
        if "method" not in event:
            self._reply_id = event.get("id")
        match event:  # the server's own requests have ids too, so `method` is looked at first
            case {"method": "notifications/progress"}:
                self._progress(event["params"])
            case {"method": method} if method in _REQUESTS:  # held: the call goes on once it is answered
                self.run.stop("needs_input", _question(event), hold=True)
            case {"method": _}:
                pass
            case {"error": error} if error is not None:
                self._error(error)
            case {"result": result} if task := _task(result):
                self._task_status(task)
            case {"result": result} if _answers_a_call(result):
                self._result(result)

    def _progress(self, params: Json) -> None:
        call_id = str(params.get("progressToken", "call"))
        label = params.get("message") or (None if self.run.is_open(call_id) else "Tool call")
        self.run.progress(
            call_id, label, completed=params["progress"], total=params.get("total"), kind="tool"
        )

    def _error(self, error: Json) -> None:
        code, message = fields(error).get("code"), fields(error).get("message")
        if code == _CANCELLED or (code, message) == (0, "Request cancelled"):
            self.run.stop("cancelled", message)
        elif code == _URL_ELICITATION:
            self.run.stop("needs_input", message)
        else:
            report_error(self.run, error)

    def _task_status(self, task: Json) -> None:
        """A task stands for a call that is answered later, so its own `completed` is no success."""
        outcome, message = outcome_of(task["status"]), task.get("statusMessage")
        if task.get("error"):
            self._error(task["error"])
        elif outcome == "success" and _answers_a_call(fields(task.get("result"))):
            self._result(task["result"])
        elif outcome in ("success", "unknown"):
            status = quote(task["status"], 60)
            self.run.stop("unknown", f"The call became a task ({status}), but no result came.", hold=True)
        else:
            conclude(self.run, task["status"], message=message, hold=outcome == "needs_input")

    def _result(self, result: Json) -> None:
        content = result.get("content") or []
        texts = [part["text"] for part in content if part["type"] == "text"]
        kind = "task" if "task" in result else result.get("resultType")
        if result.get("isError"):
            self.run.fail("\n".join(texts) or result.get("structuredContent"))
        elif outcome_of(kind, _RESULT_TYPES) == "success":
            self.run.replace_text(texts)
            for call_id in self.run.open_calls:
                self.run.finish(call_id)
            text, structured = "\n\n".join(texts), result.get("structuredContent")
            unstructured = text if text or len(texts) == len(content) else content
            self.run.succeed(unstructured if structured is None else structured)
        else:
            questions = map(_question, fields(result.get("inputRequests")).values())
            conclude(self.run, kind, _RESULT_TYPES, message="\n".join(questions))


def _answers_a_call(result: Json) -> bool:
    """A log of a whole session also has the replies to `initialize` and `tools/list`."""
    return bool(_task(result)) or not _RESULT_FIELDS.isdisjoint(result)


def _task(result: Json) -> Json | None:
    match result.get("task", result):
        case {"taskId": _, "status": str()}:
            return fields(result.get("task", result))
    return None


def _question(request: Json) -> str:
    return fields(request.get("params")).get("message") or f"The server asks for {request.get('method')}."
