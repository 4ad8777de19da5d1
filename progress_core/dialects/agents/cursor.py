"""Cursor: `cursor-agent -p … --output-format stream-json`. It looks like Claude Code, but for its tools."""

from progress_core.dialects.agents.replies import Reply, Spending
from progress_core.dialects.agents.setbacks import (
    end_in_error,
    end_retry,
    retrying,
    warn_of_abandoned,
    warn_of_denials,
)
from progress_core.dialects.agents.tools import output_tail, start_tool
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code, text_of
from progress_core.dialects.reasons import conclude
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame
from progress_core.json_values import load

_DENIALS = "rejected", "permissionDenied", "writePermissionDenied"


class Cursor(TypedDialect):
    name = "cursor"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._reply = Reply(run)
        self._deltas: list[str] = []  # those that no line has repeated yet
        self._todos: dict[object, Json] = {}
        self._denied: list[str] = []
        self._cwd = ""
        self._has_spoken = False
        self._narration = ""  # the last text that a call followed

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "system", "subtype": "init", "apiKeySource": "login" | "env" | "flag"}:
                return "tools" not in event
            case {"type": "result", "request_id": _, "duration_api_ms": _}:
                return "num_turns" not in event
            case {"type": "tool_call", "subtype": _, "call_id": _, "tool_call": dict()}:
                return True
        return event["type"] in ("thinking", "assistant") and {"session_id", "timestamp_ms"} <= event.keys()

    def begins_run(self, frame: Frame) -> bool:
        return (frame.data["type"], frame.data.get("subtype")) == ("system", "init")

    def take(self, event: Json) -> None:
        self.run.at(event.get("timestamp_ms"))
        if event["type"] == "assistant":
            self._say(text_of(event["message"]["content"]), event)
            return
        self.run.identify(session_id=event.get("session_id"))
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._cwd = str(event.get("cwd") or "")
                self.run.identify(model=event.get("model"))
                self.run.begin()
            case "tool_call", "started" | "completed":
                end_retry(self.run)
                self._call(event["call_id"], event["tool_call"], ended=event["subtype"] == "completed")
            case "retry", "starting":
                self._reply.correct("")
                self._deltas.clear()
                retrying(self.run, None, event.get("attempt"), None)
            case "interaction_query", _ if self._deltas and self._deltas[-1] == "".join(self._deltas[:-1]):
                self._reply.correct(self._reply.draft.removesuffix(self._deltas[-1]))  # it was their repeat
                self._deltas.clear()
            case "error", _:
                end_in_error(self.run, *message_and_code(event))
            case "result", _:
                self._end(event)

    def _say(self, text: str, event: Json) -> None:
        """With `--stream-partial-output` a message comes as deltas, and then once more whole."""
        end_retry(self.run)
        self._has_spoken = True
        if "timestamp_ms" in event and "model_call_id" not in event:
            self._reply.add(text)
            self._deltas.append(text)
            return
        streamed, self._deltas = "".join(self._deltas), []
        if not streamed:
            self._reply.add(text)
        elif not streamed.rstrip().endswith(text.strip()):
            self._reply.correct(text)

    def _call(self, call_id: str, call: Json, *, ended: bool, parent: str | None = None) -> None:
        name, body = _name_and_body(call)
        if not self.run.is_open(call_id):
            start_tool(self.run, call_id, name, body.get("args"), parent=parent, cwd=self._cwd)
            if not parent:
                self._narration = self._reply.text.strip() or self._narration
                self._reply.begin_next()
        if not ended:
            return
        outcomes = (
            (key, value) for key, value in fields(body.get("result")).items() if isinstance(value, dict)
        )
        outcome, said = next(outcomes, ("success", {}))
        for number, step in enumerate(said.get("conversationSteps") or ()):  # a sub-agent's, all at its end
            if "toolCall" in step:
                self._call(f"{call_id}/{number}", step["toolCall"], ended=True, parent=call_id)
        if outcome != "success" or said.get("exitCode") or said.get("isError"):
            self.run.finish(call_id, status="failed", details=_why(said) or outcome)
            if outcome in _DENIALS:
                self._denied.append(name)
            return
        self.run.finish(call_id)
        if name == "updateTodos" and not parent:
            self._update_plan(fields(body.get("args")), said)

    def _update_plan(self, arguments: Json, outcome: Json) -> None:
        if not arguments.get("merge"):
            self._todos.clear()
        for todo in outcome.get("todos") or arguments.get("todos") or ():
            known = self._todos.setdefault(todo.get("id") or todo["content"], {"content": "", "status": ""})
            known.update({name: todo[name] for name in known if todo.get(name)})
        todos = self._todos.values()
        self.run.set_plan((todo["content"], todo["status"].removeprefix("TODO_STATUS_")) for todo in todos)

    def _end(self, event: Json) -> None:
        usage, said = fields(event.get("usage")), event.get("result")
        inputs = [usage.get("inputTokens"), usage.get("cacheReadTokens"), usage.get("cacheWriteTokens")]
        Spending(self.run).add(inputs, [usage.get("outputTokens")])
        warn_of_denials(self.run, self._denied)
        subtype = event.get("subtype") or "unknown"
        if event.get("is_error") or subtype.startswith("error"):
            end_retry(self.run, "failed")
            end_in_error(self.run, *message_and_code(event.get("error") or said))
            return
        end_retry(self.run)
        if said and not self._has_spoken:
            self._reply.add(said)
        answer, open_calls = self._reply.text.strip(), self.run.open_calls.values()
        last_words = answer or self._narration  # `result` joins narration and answer
        if said and not (last_words and said.rstrip().endswith(last_words)):
            answer = said
        if open_calls and not answer:
            self.run.stop("unknown", "The agent stopped at a tool call, before the model had answered.")
        else:
            warn_of_abandoned(self.run, open_calls)
            conclude(self.run, subtype, result=answer, assembled=answer != said)


def _name_and_body(call: Json) -> tuple[str, Json]:
    """A call is `{"readToolCall": {"args": …, "result": …}}`, beside keys that are of no interest."""
    if function := call.get("function"):
        arguments = load(str(function.get("arguments")).encode(errors="replace"))
        return function["name"], {**function, "args": fields(arguments)}
    key = next((key for key in call if key.endswith("ToolCall")), "tool")
    body = fields(call.get(key))
    if key == "mcpToolCall":
        request = fields(body.get("args"))
        return request.get("toolName") or request.get("name") or "mcp", {**body, "args": request.get("args")}
    return key.removesuffix("ToolCall"), body


def _why(outcome: Json) -> object:
    if outcome.get("exitCode"):
        return output_tail(outcome.get("stderr") or outcome.get("stdout") or "", outcome["exitCode"])
    return next(filter(None, map(outcome.get, ("errorMessage", "error", "message", "reason"))), None)
