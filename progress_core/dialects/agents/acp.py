"""The Agent Client Protocol: both sides of a conversation, or the agent's alone. Each turn is a run.

A line does not say who spoke, and each side counts its requests from 0. So a reply is known by its shape.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Self

from progress_core.dialects.agents.acp_answer import CLAUDE, GEMINI, OPENCODE, Answer
from progress_core.dialects.agents.acp_calls import ToolCall, permission_stage
from progress_core.dialects.agents.setbacks import end_in_error, end_retry, warn_of_abandoned, warn_of_denials
from progress_core.dialects.json_dialect import Json, JsonDialect, fields, message_and_code
from progress_core.dialects.reasons import conclude
from progress_core.dialects.transcript import Transcript
from progress_core.events import Progress
from progress_core.frame import Frame

# In the `_meta` of our own `session/cancel`: why, or the stage of a question that no one can answer.
REASON, UNATTENDED = "agent-progress/reason", "agent-progress/unattended"

_NEEDS_LOGIN = -32000
_CLIENTS_ERRORS = -32601, -32602, -32800  # how a client turns a request down
_AGENTS_REQUESTS = "fs/", "terminal/", "elicitation/", "session/request_permission"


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
        self._answer = Answer(run)
        self._calls: dict[str, ToolCall] = {}  # those that are open
        self._last_call: ToolCall | None = None  # unless text has followed it
        self._ended_calls: set[str] = set()
        self._sub_agents: set[str] = set()
        self._permissions: dict[str, tuple[ToolCall, list[Json]]] = {}  # those that are open, by stage
        self._refused: dict[str, str] = {}  # the label of each call, by its id
        self._awaits_model = False  # since a call ended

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
            return self._prompt is not None and frame.data.get("method") == "initialize"  # the agent died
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
                self._awaits_model &= "cost" in update  # Claude Code gives that only as its turn ends
            case "config_option_update":
                self._identify(_model_in(update))
            case _ if is_history:
                pass
            case "agent_message_chunk" if not parent and update["content"]["type"] == "text":
                if self._answer.add(update, conversation.agent):
                    self._last_call = None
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
                self._answer.take_codex_status(fields(meta.get("codex")))

    def _count_cost(self, cost: Json, is_history: bool) -> None:
        if cost.get("currency") == "USD" and isinstance(total := cost.get("amount"), int | float):
            self._conversation.costs[self._conversation.session_id] = total
            if not is_history:
                self.run.usage(cost_usd=round(total - self._earlier_cost, 10))

    def _set_plan(self, entries: list[Json], parent: str | None, plan_id: str | None = None) -> None:
        steps = [(entry["content"], entry["status"]) for entry in entries]
        self.run.set_plan(steps, parent=parent, plan_id=plan_id)
        if not parent:
            self._answer.end_message()

    def _sub_agent(self, update: Json, parent: str | None) -> None:
        session_id, state = update["sessionId"], fields(update.get("state"))
        if session_id not in self._sub_agents or state.get("state") == "running":
            self._sub_agents.add(session_id)
            self.run.start(session_id, "Sub-agent", parent=parent, kind="agent", subject=update.get("title"))
        if state.get("state") == "idle":
            is_done = state.get("stopReason") in (None, "end_turn")
            self.run.finish(session_id, status="done" if is_done else "failed")

    def _call(self, update: Json, parent: str | None) -> ToolCall:
        call_id, status = update["toolCallId"], update.get("status")
        if (call := self._calls.get(call_id)) is None:
            end_retry(self.run)
            call = self._calls[call_id] = ToolCall(call_id, self._conversation.cwd, parent)
            self._ended_calls.discard(call_id)
            if not parent:
                self._last_call = call
                self._answer.end_message()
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
        self._awaits_model = True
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
        agent, usage = self._conversation.agent, fields(result.get("usage"))
        # opencode counts the last request alone, which is the whole turn only if no tool was called.
        if not (agent == OPENCODE and (self._calls or self._ended_calls)):
            self._count_tokens(usage, fields(fields(result.get("_meta")).get("quota")))
        warn_of_denials(self.run, self._refused.values())
        failure = self._answer.failure(agent, asked_a_model=agent != CLAUDE or usage.get("totalTokens") != 0)
        if self._is_cancelled or self._answer.is_called_off:
            self._end_cancelled()
        elif failure is not None:
            self._end_failed(*message_and_code(failure.strip()))
        elif result["stopReason"] != "end_turn":
            conclude(self.run, result["stopReason"], message=self._answer.api_error())
        elif (call := self._last_call) and (fate := self._loose_end(call)):
            self.run.stop("unknown", f"The agent ended without an answer: {call.in_words} {fate}.")
        elif not (call or self._answer.result or self._is_command):
            self.run.stop("unknown", "The agent ended its turn without a word, as some do after an error.")
        else:
            end_retry(self.run)
            warn_of_abandoned(self.run, [call.in_words for call in self._calls.values()])
            self.run.succeed("" if call else self._answer.result, assembled=True)

    @property
    def _is_command(self) -> bool:
        """A slash command may have nothing to say."""
        match self._prompt:
            case {"params": {"prompt": [{"text": str(text)}, *_]}}:
                return text.startswith("/")
        return False

    def _loose_end(self, call: ToolCall) -> str | None:
        if call.id in self._refused:
            return "was refused"
        if call.id in self._calls:
            return "never finished"
        agent = self._conversation.agent  # a hook stops Claude Code so, and a refusal Gemini CLI
        is_broken_off = agent == GEMINI or (agent == CLAUDE and self._awaits_model)
        return "was the last thing that it did" if is_broken_off else None

    def _count_tokens(self, usage: Json, quota: Json) -> None:
        """Claude Code's `usage` leaves out sub-agents and summaries, which its rows by model have."""
        if self._conversation.agent == CLAUDE and (rows := quota.get("model_usage")):
            counts = [_tokens(row["token_count"]) for row in rows]
            self.run.usage(**{name: sum(each[name] for each in counts) for name in counts[0]})
        else:
            self.run.usage(**_tokens(usage))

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
        self._answer.take_back(message)
        if isinstance(detail := data.get("details") or data.get("message"), str) and detail not in message:
            message = f"{message}: {detail}"
        if code == _NEEDS_LOGIN:
            ways = "; ".join(self._conversation.logins)
            offer = f" It offers: {ways}." if ways else ""
            message = f"The agent needs a login: {message.removesuffix('.')}.{offer}"
        self._end_failed(message.removeprefix("Internal error: "), data.get("errorKind") or code)

    def _end_failed(self, message: object, code: object) -> None:
        end_retry(self.run, "failed")
        end_in_error(self.run, message, code)


def _model_in(session: Json) -> object:
    options = session.get("configOptions") or ()
    chosen = (option.get("currentValue") for option in options if option.get("category") == "model")
    return next(chosen, fields(session.get("models")).get("currentModelId"))


def _tokens(usage: Json) -> dict[str, Any]:
    """Agents differ on whether `inputTokens` has the cached tokens in it. The total tells."""
    counts = {name.removesuffix("Tokens"): count for name, count in usage.items() if isinstance(count, int)}
    if "input" not in counts or "output" not in counts:
        return {"input_tokens": counts.get("input"), "output_tokens": counts.get("output")}
    cached = sum(counts.get(name, 0) for name in ("cachedRead", "cachedInput", "cachedWrite"))
    uncounted = max(0, counts.get("total", 0) - counts["input"] - counts["output"])
    cached = cached if cached <= uncounted else 0
    thought = min(counts.get("thought", 0), uncounted - cached)
    return {"input_tokens": counts["input"] + cached, "output_tokens": counts["output"] + thought}
