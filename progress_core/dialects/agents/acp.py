"""The Agent Client Protocol: both sides of a conversation, or the agent's alone. Each turn is a run.

A line does not say who spoke, and each side counts its requests from 0. So a reply is known by its shape.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Self

from progress_core.dialects.agents.acp_calls import ToolCall, permission_stage
from progress_core.dialects.agents.claude_code import TOKEN_LIMITS
from progress_core.dialects.agents.codex import LIMIT
from progress_core.dialects.agents.setbacks import end_retry, retrying, warn_of_abandoned, warn_of_denials
from progress_core.dialects.json_dialect import Json, JsonDialect, fields, message_and_code
from progress_core.dialects.reasons import conclude
from progress_core.dialects.retractable import Piece, RetractableText
from progress_core.dialects.transcript import Transcript
from progress_core.events import MAX_DETAIL, Progress
from progress_core.frame import Frame

# In the `_meta` of our own `session/cancel`: why, or the stage of a question that no one can answer.
REASON, UNATTENDED = "agent-progress/reason", "agent-progress/unattended"

CLAUDE, CODEX = "@agentclientprotocol/claude-agent-acp", "@agentclientprotocol/codex-acp"
COPILOT, GEMINI, OPENCODE = "Copilot", "gemini-cli", "OpenCode"

_NEEDS_LOGIN = -32000
_CLIENTS_ERRORS = -32601, -32602, -32800  # how a client turns a request down
_AGENTS_REQUESTS = "fs/", "terminal/", "elicitation/", "session/request_permission"
# What agents send as a piece of the answer, though the model never said it.
_NOTICES = {
    COPILOT: ("Info: ", "Warning: "),
    CODEX: ("Warning: ", "Config warning: ", "*Context compacted"),
    GEMINI: ("[MODE_UPDATE] ",),
}
_COPILOT_ERROR, _COPILOT_CANCELLED = "Error: ", "Info: Operation cancelled by user"
_CLAUDE_ERROR = "API Error: "
_ENDED = "\0"  # in place of a message's id, so that the next chunk begins another


@dataclass
class _Conversation:
    """What outlasts a turn."""

    has_client: bool = False  # whether the client's side was recorded too
    agent: str | None = None
    logins: list[str] = field(default_factory=list)
    prompts: deque[Json] = field(default_factory=deque)  # that were sent during another turn
    cwd: str = ""
    session_id: str | None = None
    model: str | None = None
    costs: dict[str | None, float] = field(default_factory=dict)  # each session's total


class Acp(JsonDialect):
    name = "acp"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._conversation = _Conversation()
        self._prompt: Json | None = None
        self._agents_requests: dict[Any, str] = {}  # the method of each that awaits its reply, by id
        self._setup_error: Any = None
        self._is_cancelled = False
        self._cancel_reason: str | None = None
        self._unanswerable: ToolCall | None = None
        self._earlier_cost = 0.0
        self._text = RetractableText(run)
        self._message_id: object = None
        self._last_chunk: Piece | None = None
        self._calls: dict[str, ToolCall] = {}  # those that are open
        self._last_call: ToolCall | None = None  # unless text has followed it
        self._ended_calls: set[str] = set()
        self._sub_agents: set[str] = set()
        self._permissions: dict[str, tuple[ToolCall, list[Json]]] = {}  # those that are open, by stage
        self._refused: dict[str, str] = {}  # the label of each call, by its id
        self._failure: str | None = None  # that the agent has told of, though it will say `end_turn`

    @staticmethod
    def matches(event: Json) -> bool:
        match event:  # MCP has `initialize` too, but its version is a date
            case {"params": {"protocolVersion": int()}} | {"result": {"protocolVersion": int()}}:
                return "jsonrpc" in event
            case {"method": str(method), "params": {"sessionId": _} | {"cwd": _}}:
                return method.startswith("session/")
        return False

    def begins_run(self, frame: Frame) -> bool:
        if not self.run.has_ended:
            return False
        match frame.data:
            case {"method": "initialize" | "session/prompt"}:
                return True
            case {"params": {"update": {"sessionUpdate": "agent_message_chunk" | "tool_call"}}} | {
                "result": {"stopReason": _}
            }:
                return not self._conversation.has_client or bool(self._conversation.prompts)
        return bool(self._conversation.prompts)

    def resume(self, earlier: Self) -> None:
        self._conversation = earlier._conversation
        if self._conversation.prompts:
            self._begin_turn(self._conversation.prompts.popleft())
        elif not self._conversation.has_client:
            self._begin_turn(None)

    def take(self, event: Json) -> None:
        match event:
            case {"method": "session/update"}:
                self._update(event["params"]["update"], event["params"].get("sessionId"))
            case {"method": str(method)}:
                self._request(method, event, fields(event.get("params")))
            case {"error": error} if error is not None:
                self._error(event.get("id"), error)
            case {"result": {"stopReason": _} as result} if self._answers_the_prompt(event.get("id")):
                self._end_turn(result)
            case {"result": result}:
                self._result(event.get("id"), fields(result))

    def input_ended(self) -> None:
        if self._setup_error is not None:
            self._fail(self._setup_error)
        elif self._is_cancelled:
            self._end_cancelled()
        elif self._permissions:
            call, _ = next(iter(self._permissions.values()))
            self.run.stop("needs_input", f"The agent is waiting for permission to use {call.in_words}.")

    def _request(self, method: str, request: Json, params: Json) -> None:
        if method.startswith(_AGENTS_REQUESTS) and "id" in request:
            self._agents_requests[request["id"]] = method
        match method:
            case "initialize":
                self._conversation = _Conversation(has_client=True)
                self.run.begin()
            case "session/new" | "session/load" | "session/resume":
                self._conversation.has_client, self._conversation.cwd = True, str(params.get("cwd") or "")
                self._conversation.session_id = params.get("sessionId")
            case "session/prompt" if self._prompt is None:
                self._begin_turn(request)
            case "session/prompt":
                self._conversation.prompts.append(request)
            case "session/cancel":
                why = fields(params.get("_meta"))
                self._is_cancelled, self._cancel_reason = True, why.get(REASON)
                if asked := self._permissions.get(str(why.get(UNATTENDED))):
                    self._unanswerable = asked[0]
            case "session/request_permission":
                self._ask(permission_stage(request["id"]), params)
            case "$/cancel_request":
                self._withdraw(permission_stage(params.get("requestId")))

    def _result(self, request_id: Any, result: Json) -> None:
        self._agents_requests.pop(request_id, None)
        if "outcome" in result:
            self._answered(permission_stage(request_id), result["outcome"].get("optionId"))
        elif "protocolVersion" in result:
            self._conversation.agent = fields(result.get("agentInfo")).get("name")
            methods = result.get("authMethods") or ()
            self._conversation.logins = [each.get("description") or each["name"] for each in methods]
        elif self._prompt is None or self.run.has_ended:
            self._conversation.session_id = result.get("sessionId", self._conversation.session_id)
            self._identify(_model_in(result))

    def _error(self, request_id: Any, error: Any) -> None:
        method = self._agents_requests.get(request_id)
        if method and (method != "session/request_permission" or error.get("code") in _CLIENTS_ERRORS):
            del self._agents_requests[request_id]
            self._withdraw(permission_stage(request_id))
        elif self._prompt is None and self._conversation.has_client:
            self._setup_error = error  # the client may yet log in, and try again
        elif self._answers_the_prompt(request_id):
            if self._is_cancelled:
                self._end_cancelled()
            else:
                self._fail(error)

    def _begin_turn(self, prompt: Json | None) -> None:
        conversation = self._conversation
        if prompt:
            conversation.has_client, conversation.session_id = True, prompt["params"]["sessionId"]
        self._prompt, self._setup_error = prompt, None
        self._earlier_cost = conversation.costs.get(conversation.session_id, 0.0)
        self._identify(None)
        self.run.begin()

    def _answers_the_prompt(self, request_id: Any) -> bool:
        return self._prompt is None or request_id in (self._prompt.get("id"), None)

    def _identify(self, model: object) -> None:
        if isinstance(model, str) and model not in ("default", "auto"):
            self._conversation.model = model
        self.run.identify(model=self._conversation.model, session_id=self._conversation.session_id)

    def _update(self, update: Json, session_id: str | None) -> None:
        conversation, meta = self._conversation, fields(update.get("_meta"))
        conversation.session_id = conversation.session_id or session_id
        parent = fields(meta.get("claudeCode")).get("parentToolUseId")
        if session_id in self._sub_agents:
            parent = session_id
        elif session_id != conversation.session_id:
            return
        is_history = conversation.has_client and self._prompt is None  # which a loaded session sends again
        match update["sessionUpdate"]:
            case "usage_update" if not parent:
                self._count_cost(fields(update.get("cost")), is_history)
                self._identify(meta.get("_claude/model"))
            case "config_option_update":
                self._identify(_model_in(update))
            case _ if is_history:
                pass
            case "agent_message_chunk" if not parent and update["content"]["type"] == "text":
                self._chunk(update["content"]["text"], update.get("messageId"), meta)
            case "tool_call":
                self._call(update, parent)
            case "tool_call_update" if update["toolCallId"] not in self._ended_calls:
                self._call(update, parent)
            case "plan" | "plan_update" if "entries" in (plan := update.get("plan", update)):
                self._set_plan(plan["entries"], parent, plan.get("planId"))
            case "subagent_update":
                self._sub_agent(update, parent)
            case "notice" if update["severity"] != "info":
                self.run.warn("server_warning", update["title"])
            case "session_info_update":
                self._codex_status(fields(meta.get("codex")))

    def _count_cost(self, cost: Json, is_history: bool) -> None:
        if cost.get("currency") == "USD" and isinstance(total := cost.get("amount"), int | float):
            self._conversation.costs[self._conversation.session_id] = total
            if not is_history:
                self.run.usage(cost_usd=round(total - self._earlier_cost, 10))

    def _chunk(self, text: str, message_id: object, meta: Json) -> None:
        agent = self._conversation.agent
        if self._failure is not None and message_id is None:
            self._failure = (self._failure + text)[: 2 * MAX_DETAIL]
        elif agent == COPILOT and text.startswith(_COPILOT_CANCELLED):
            self._is_cancelled = True
        elif message_id is None and (
            fields(meta.get("claudeCode")).get("kind") or text.startswith(_NOTICES.get(agent or "", ()))
        ):
            self._message_id = _ENDED
        elif text:
            end_retry(self.run)
            if message_id != self._message_id:
                self._text.new_message()
            self._message_id, self._last_call, self._last_chunk = message_id, None, self._text.new_piece()
            self._text.add(self._last_chunk, text)

    def _set_plan(self, entries: list[Json], parent: str | None, plan_id: str | None = None) -> None:
        steps = [(entry["content"], entry["status"]) for entry in entries]
        self.run.set_plan(steps, parent=parent, plan_id=plan_id)
        if not parent:
            self._message_id, self._last_chunk = _ENDED, None

    def _sub_agent(self, update: Json, parent: str | None) -> None:
        session_id, state = update["sessionId"], fields(update.get("state"))
        if session_id not in self._sub_agents or state.get("state") == "running":
            self._sub_agents.add(session_id)
            self.run.start(session_id, "Sub-agent", parent=parent, kind="agent", subject=update.get("title"))
        if state.get("state") == "idle":
            is_done = state.get("stopReason") in (None, "end_turn")
            self.run.finish(session_id, status="done" if is_done else "failed")

    def _codex_status(self, status: Json) -> None:
        """After `systemError`, the reason comes as a message, and the turn ends as if all were well."""
        if fields(status.get("threadStatus")).get("type") == "systemError":
            self._failure = self._failure or ""
        elif fields(status.get("error")).get("willRetry"):
            if self._last_chunk and not self._last_call:  # the next try says it again
                self._text.retract(self._last_chunk.message.pieces)
            retrying(self.run, None, None, None)

    def _call(self, update: Json, parent: str | None) -> ToolCall:
        call_id, status = update["toolCallId"], update.get("status")
        if (call := self._calls.get(call_id)) is None:
            end_retry(self.run)
            call = self._calls[call_id] = ToolCall(call_id, self._conversation.cwd, parent)
            self._ended_calls.discard(call_id)
            if not parent:
                self._last_call, self._message_id = call, _ENDED
        is_new = not call.sent
        call.update(update)
        if is_new or not update.keys().isdisjoint(("title", "kind", "rawInput", "locations")):
            call.show(self.run)
        if status in ("completed", "failed"):
            self._end_call(call, failed=status == "failed")
        return call

    def _end_call(self, call: ToolCall, *, failed: bool) -> None:
        for stage in call.permissions:
            self._withdraw(stage)
        self._calls.pop(call.id, None)
        self._ended_calls.add(call.id)
        if self._is_cancelled:  # whatever the agent calls it
            self.run.finish(call.id, status="unfinished")
            return
        call.finish(self.run, failed=failed)
        if not failed and isinstance(todos := call.arguments.get("todos"), list) and call.name == "todowrite":
            self._set_plan(todos, call.parent)  # opencode sends no plan of its own

    def _ask(self, stage: str, request: Json) -> None:
        parent = request.get("sessionId") if request.get("sessionId") in self._sub_agents else None
        asked = {key: value for key, value in request["toolCall"].items() if key != "status"}
        if known := self._calls.get(asked["toolCallId"]):  # a request may repeat only some of the arguments
            asked["rawInput"] = known.arguments | fields(asked.get("rawInput")) or None
        call = self._call(asked, parent)
        question = call.question(request["options"])
        opened = Progress(
            stage=stage, status="running", label="Permission", kind="question", question=question
        )
        self.run.report(opened, parent=call.id)
        self._permissions[stage] = call, request["options"]
        call.permissions.append(stage)

    def _answered(self, stage: str, option_id: object) -> None:
        if option_id is None or stage not in self._permissions:
            self._withdraw(stage)
            return
        call, options = self._permissions.pop(stage)
        kind = next((str(option.get("kind")) for option in options if option["optionId"] == option_id), "")
        is_allowed = kind.startswith("allow")
        self.run.report(Progress(stage=stage, status="done", subject="allowed" if is_allowed else "refused"))
        if not is_allowed:
            self._refused[call.id] = call.label
            self._end_call(call, failed=True)

    def _withdraw(self, stage: str) -> None:
        if self._permissions.pop(stage, None):
            self.run.report(Progress(stage=stage, status="unfinished"))

    def _end_turn(self, result: Json) -> None:
        # opencode counts the last request alone, which is the whole turn only if no tool was called.
        if not (self._conversation.agent == OPENCODE and (self._calls or self._ended_calls)):
            self.run.usage(**_tokens(fields(result.get("usage"))))
        warn_of_denials(self.run, self._refused.values())
        reason, failure = result["stopReason"], self._failure
        if self._conversation.agent == COPILOT and (error := self._take_back(_COPILOT_ERROR)):
            failure = error.removeprefix(_COPILOT_ERROR)
        if self._is_cancelled:
            self._end_cancelled()
        elif failure is not None:
            self._end_failed(*message_and_code(failure.strip()))
        elif reason != "end_turn":
            conclude(self.run, reason, message=self._take_back(_CLAUDE_ERROR))
        elif (call := self._last_call) and (call.id in self._refused or call.id in self._calls):
            fate = "was refused" if call.id in self._refused else "never finished"
            self.run.stop("unknown", f"The agent ended without an answer: {call.in_words} {fate}.")
        else:
            end_retry(self.run)
            warn_of_abandoned(self.run, [call.in_words for call in self._calls.values()])
            self.run.succeed("" if call else self._text.current_message, assembled=True)

    def _end_cancelled(self) -> None:
        if call := self._unanswerable:
            advice = f"Allow it with --permit {call.kind}, or answer in a terminal or through --keep."
            self.run.stop("needs_input", f"No one could be asked to allow {call.in_words}. {advice}")
        else:
            self.run.stop("cancelled", self._cancel_reason)

    def _fail(self, error: Any) -> None:
        warn_of_denials(self.run, self._refused.values())
        message, code = message_and_code(error)
        data, message = fields(fields(error).get("data")), str(message or "")
        if self._last_chunk and message.endswith(self._last_chunk.text):
            self._take_back(_CLAUDE_ERROR)
        if isinstance(detail := data.get("details") or data.get("message"), str) and detail not in message:
            message = f"{message}: {detail}"
        if code == _NEEDS_LOGIN:
            ways = "; ".join(self._conversation.logins)
            message = f"The agent needs a login: {message.removesuffix('.')}." + (
                ways and f" It offers: {ways}."
            )
        self._end_failed(message.removeprefix("Internal error: "), data.get("errorKind") or code)

    def _end_failed(self, message: object, code: object) -> None:
        end_retry(self.run, "failed")
        if code in TOKEN_LIMITS or LIMIT.search(str(message)):
            self.run.stop("truncated", str(message))
        else:
            self.run.fail(message, code)

    def _take_back(self, opening: str) -> str | None:
        """The last piece of the text, if it opens so: an error that the agent wrote in the model's place."""
        if self._last_call or not self._last_chunk or not self._last_chunk.text.startswith(opening):
            return None
        self._text.retract([self._last_chunk])
        return self._last_chunk.text


def _model_in(session: Json) -> object:
    options = session.get("configOptions") or ()
    chosen = (option.get("currentValue") for option in options if option.get("category") == "model")
    return next(chosen, fields(session.get("models")).get("currentModelId"))


def _tokens(usage: Json) -> dict[str, Any]:
    """Agents differ on whether `inputTokens` has the cached tokens in it. The total tells."""
    counts = {name.removesuffix("Tokens"): count for name, count in usage.items() if isinstance(count, int)}
    if "input" not in counts or "output" not in counts:
        return {"input_tokens": counts.get("input"), "output_tokens": counts.get("output")}
    cached = counts.get("cachedRead", 0) + counts.get("cachedWrite", 0)
    uncounted = max(0, counts.get("total", 0) - counts["input"] - counts["output"])
    cached = cached if cached <= uncounted else 0
    thought = min(counts.get("thought", 0), uncounted - cached)
    return {"input_tokens": counts["input"] + cached, "output_tokens": counts["output"] + thought}
