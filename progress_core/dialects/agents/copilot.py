"""GitHub Copilot CLI: `copilot -p … --output-format json`."""

from collections.abc import Hashable
from typing import Any

from progress_core.dialects.agents.copilot_todos import Todos
from progress_core.dialects.agents.replies import Reply, Spending
from progress_core.dialects.agents.setbacks import (
    end_in_error,
    end_retry,
    retrying,
    warn_of_abandoned,
    warn_of_denials,
)
from progress_core.dialects.agents.tools import output_tail, show_patched_files, start_tool
from progress_core.dialects.json_dialect import Json, TypedDialect, fields
from progress_core.dialects.reasons import conclude, limit_reached
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_OPENINGS = "session.mcp_server", "session.skills_loaded", "session.tools_updated", "assistant.turn_start"
_FAMILIES = "session.", "user.", "assistant.", "tool."
# A reply that hit the limit on output tokens is continued this often. The last try then passes as whole.
_CONTINUATIONS = 2


class Copilot(TypedDialect):
    name = "copilot"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._reply, self._spending, self._todos = Reply(run), Spending(run), Todos(run)
        self._calls: dict[str, tuple[str, Any]] = {}  # the name and arguments of each open call
        self._agents: dict[str, str] = {}  # the call that started each sub-agent, by the agent's id
        self._working: dict[str, str] = {}  # what each sub-agent that has not ended is for, by its call
        self._denied: list[str] = []
        self._message: Json | None = None  # the main agent's, from its latest request
        self._model_finished = False  # the latest request succeeded, though its message may not have come
        self._continued = 0
        self._status: object = None  # of the latest request that failed
        self._tries = 0
        self._has_ending = False  # an error, an abort or a limit is held
        self._summary: str | None = None  # with which autopilot declared its task complete

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "result", "sessionId": _, "exitCode": _}:
                return True
            case {"type": "assistant.message", "data": {"messageId": _}}:
                return True
            case {"type": str(kind), "data": dict()}:
                return kind.startswith(_FAMILIES if "parentId" in event else _OPENINGS)
        return False

    def begins_run(self, frame: Frame) -> bool:
        return self.run.has_ended and frame.data["type"].startswith((*_OPENINGS, "user.message"))

    def event_id(self, frame: Frame) -> Hashable | None:
        event = frame.data
        if event.get("ephemeral") or not event.get("id"):
            return None
        data = fields(event.get("data"))  # in a log that was shared, all ids may be one placeholder
        return event["id"], event["type"], event.get("timestamp"), data.get("toolCallId"), data.get("content")

    def take(self, event: Json) -> None:
        self.run.at(event.get("timestamp"))
        kind, data = event["type"], fields(event.get("data"))
        parent = data.get("parentToolCallId") or self._agents.get(event.get("agentId", ""))
        match kind:
            case "tool.execution_start":
                self._calls[data["toolCallId"]] = data["toolName"], data.get("arguments")
                start_tool(
                    self.run, data["toolCallId"], data["toolName"], data.get("arguments"), parent=parent
                )
            case "tool.execution_complete":
                self._call_ended(data, parent)
            case "subagent.started":
                self._agents[event.get("agentId") or data["toolCallId"]] = data["toolCallId"]
                self._working[data["toolCallId"]] = data.get("agentDisplayName") or "a sub-agent"
            case "subagent.completed" | "subagent.failed":
                self._agent_ended(data)
            case "result":
                self._end(event)
            case _ if not (parent or event.get("agentId")):
                self._main_agent(kind, data)
        if kind == "assistant.message":
            self._spending.add([], [data.get("outputTokens")])

    def _main_agent(self, kind: str, data: Json) -> None:
        match kind:
            case "assistant.message_delta":
                self._reply.add(data["deltaContent"])
            case "assistant.message":
                self._replied(data)
            case "session.tools_updated":
                self.run.identify(model=data.get("model"))
            case "assistant.turn_start":
                self._begin_request()
            case "model.call_finished":
                self._model_finished = data.get("outcome") == "success"
            case "model.call_failure":
                self._status = data.get("statusCode")
            case "assistant.turn_retry":
                self._tries += 1
                self._reply.correct("")
                retrying(self.run, self._status or data.get("reason"), self._tries, None)
            case "session.warning":
                self.run.warn("server_warning", data["message"])
            case "session.task_complete" if data.get("success", True):
                self._summary = data.get("summary") or ""
            case "session.error" | "abort" | "session.autopilot_stopped" | "session.task_complete":
                self._hold_ending(kind, data)

    def _begin_request(self) -> None:
        self.run.begin()
        if self._model_finished and self._message is None:  # the only sign of the limit on output tokens
            self._continued += 1
            self._reply.keep()
        else:
            if self._message is None:
                self._reply.correct("")
            self._continued = 0
            self._reply.begin_next()
        self._message, self._model_finished = None, False

    def _replied(self, message: Json) -> None:
        """One reply may come as several messages, of which only those in its last phase are the answer."""
        earlier, text = self._message, message["content"]
        self.run.identify(model=message.get("model"))
        self.run.withdraw_ending()
        end_retry(self.run)
        if self._continued and text and not self._reply.text:
            self.run.lose("Without streaming, Copilot prints only the last piece of a long answer.")
        if earlier and (earlier.get("toolRequests") or earlier.get("phase") != message.get("phase")):
            self._reply.correct("")
            self._reply.begin_next()
        elif earlier and earlier["content"] and text:
            text = f"\n\n{text}"
        self._reply.correct(text)
        self._reply.keep()
        self._message, self._tries, self._has_ending = message, 0, False
        if text or message.get("toolRequests"):
            self._summary = None

    def _call_ended(self, data: Json, parent: str | None) -> None:
        call_id, error = data["toolCallId"], fields(data.get("error"))
        name, arguments = self._calls.pop(call_id, ("a tool", None))
        if not data["success"]:
            self._working.pop(call_id, None)
            self.run.finish(call_id, status="failed", details=error.get("message"))
            if error.get("code") in ("denied", "rejected"):
                self._denied.append(name)
        elif exit_code := fields(data.get("shellExecution")).get("exitCode"):
            output = fields(data.get("result")).get("content") or ""
            self.run.finish(call_id, status="failed", details=output_tail(output, exit_code))
        elif call_id not in self._working and self.run.is_open(call_id):  # else its sub-agent decides
            show_patched_files(self.run, call_id, name, arguments)
            self.run.finish(call_id)
            if not parent:
                self._todos.follow(name, fields(arguments))

    def _agent_ended(self, data: Json) -> None:
        call_id, error = data["toolCallId"], data.get("error")
        if self._working.pop(call_id, None):
            self.run.finish(call_id, status="failed" if error else "done", details=error)

    def _hold_ending(self, kind: str, data: Json) -> None:
        """The last line has only an exit code, which is 0 even after some of these."""
        match kind, data:
            case "session.error", {"errorType": "context_limit"}:
                end_in_error(self.run, data.get("message"), data["errorType"], hold=True)
            case "session.error", _:
                code = data.get("errorCode") or data.get("errorType")
                end_in_error(self.run, data.get("message"), code, hold=True)
            case "abort", _:
                conclude(self.run, "aborted", hold=True)
            case "session.task_complete", {"outcome": "blocked"}:
                self.run.stop("needs_input", data.get("summary"), hold=True)
            case "session.autopilot_stopped", {"reason": "cap_reached"}:
                limit_reached(self.run, "turns", "--max-autopilot-continues", hold=True)
            case "session.autopilot_stopped", {"reason": reason} if reason != "task_complete":
                if not self._has_ending:
                    conclude(self.run, reason, hold=True)
            case _:
                return
        self._has_ending = True

    def _end(self, event: Json) -> None:
        self.run.identify(session_id=event.get("sessionId"))
        end_retry(self.run, "failed")
        warn_of_denials(self.run, self._denied)
        warn_of_abandoned(self.run, self._working.values())
        if self._has_ending:
            self.run.release_ending()
        elif event["exitCode"] != 0:
            self.run.fail(f"Copilot ended with exit code {event['exitCode']}, and gave no reason.")
        elif self._summary is not None:
            self.run.succeed(self._summary or self._reply.text)
        elif self._message is None or self._message.get("toolRequests"):
            self.run.stop("unknown", "The agent ended before the model had answered.")
        elif self._continued >= _CONTINUATIONS:
            limit_reached(self.run, "output tokens")
        else:
            self.run.succeed(self._reply.text, assembled=self._continued > 0)
