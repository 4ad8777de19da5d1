"""Claude Code: `claude -p … --output-format stream-json`."""

import re
from collections.abc import Hashable

from progress_core.dialects.agents.claude_ledgers import BackgroundTasks, Todos, Tokens, ToolUse
from progress_core.dialects.agents.setbacks import end_retry, retrying, warn_of_abandoned, warn_of_denials
from progress_core.dialects.agents.tools import output_tail, start_tool
from progress_core.dialects.anthropic import CALL_BLOCKS, finish_call
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, text_of
from progress_core.dialects.reasons import Reasons, conclude, outcome_of
from progress_core.dialects.retractable import Piece, RetractableText
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

# A `terminal_reason` or a `subtype` that says more than the `is_error` beside it.
_STOPS: Reasons = {
    "aborted_streaming": "cancelled",
    "aborted_tools": "cancelled",
    "tool_deferred": "needs_input",
    "error_max_turns": "truncated",
    "max_turns": "truncated",
    "error_max_budget_usd": "truncated",
    "budget_exhausted": "truncated",
}
# These come as errors of the API, whose message says what to do about them.
_TOKEN_LIMITS = "max_output_tokens", "prompt_too_long", "blocking_limit"
# The CLI runs the tools itself, so a run that stops for one has broken off.
_REASONS: Reasons = {None: "success", "tool_use": "unknown"}
_STOPPING_TOOLS = "TaskStop", "KillShell", "KillBash"
_EXIT_CODE = re.compile(r"Exit code (\d+)\s*")


class ClaudeCode(TypedDialect):
    name = "claude-code"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._todos, self._background, self._tokens = Todos(run), BackgroundTasks(run), Tokens(run)
        self._text = RetractableText(run)
        self._said: dict[Hashable, Piece] = {}  # each `assistant` line's text, by its uuid
        self._streamed: list[Piece] = []  # deltas that no such line has repeated yet
        self._message_id: str | None = None
        self._calls: dict[str | None, ToolUse] = {}  # those without a result, by id
        self._denied: set[str | None] = set()
        self._cwd = ""
        self._model: str | None = None
        self._api_error: str | None = None  # what came in place of the last message
        self._blocked: str | None = None  # why a hook let no turn run
        self._result: Json = {}

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "assistant" | "user", "message": {"content": _}} | {
                "type": "stream_event",
                "event": _,
            }:
                return "session_id" in event
            case {"type": "system" | "result", "subtype": _}:
                return "session_id" in event
        return False

    def event_id(self, frame: Frame) -> Hashable | None:
        return frame.data.get("uuid") or None

    def take(self, event: Json) -> None:
        parent = event.get("parent_tool_use_id")
        if event["type"] == "stream_event":
            if not parent:
                self._partial(event["event"])
            return
        if not parent:
            self.run.identify(session_id=event.get("session_id"))
        match event["type"]:
            case "assistant":
                self._assistant(event, parent)
            case "user" if isinstance(content := event["message"]["content"], list):
                for block in content:
                    self._tool_result(block, fields(event.get("tool_use_result")), parent)
            case "system":
                self._system(event)
            case "result" if not parent:
                self._take_result(event)

    def source_raised(self, error: BaseException) -> None:
        """The Agent SDK raises after an error result, which says more than the exception does."""
        result = fields(getattr(error, "data", None)) or self._result
        if result.get("type") == "result" and result.get("is_error"):
            self._take_result(result)

    def _system(self, event: Json) -> None:
        match event.get("subtype"):
            case "init":
                self._cwd = str(event.get("cwd") or self._cwd)
                self._name_model(event.get("model"))
                self._message_id = None
                self.run.new_message()
            case "model_fallback":
                self._name_model(event.get("fallback_model"))
            case "api_retry":
                cause = event.get("error_status") or event.get("error")
                retrying(self.run, cause, event.get("attempt"), event.get("max_retries"))
            case "informational" if event.get("prevent_continuation"):
                self._blocked = event.get("content") or "A hook stopped the run."
            case "task_started" if not (event.get("ambient") or event.get("skip_transcript")):
                self._background.started(event, self._calls.get(event.get("tool_use_id")))
            case "task_notification":
                self._background.changed(event["task_id"], event["status"], event.get("summary"))
            case "task_updated":
                patch = event["patch"]
                self._background.changed(event["task_id"], patch.get("status"), patch.get("error"))
            case "background_tasks_changed":
                self._background.listed(event["tasks"])

    def _name_model(self, model: str | None) -> None:
        self._model = model or self._model
        self.run.identify(model=model)

    def _partial(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta" if event["delta"]["type"] == "text_delta":
                if not (self._streamed and self._text.is_current(self._streamed[-1])):
                    self._streamed.append(self._text.new_piece())
                self._text.add(self._streamed[-1], event["delta"]["text"])
            case "message_start":
                self._enter(event["message"].get("id"))
                self._model_answers(event["message"])
            case "message_delta" if self._message_id:
                self._tokens.count_message(self._message_id, fields(event.get("usage")), ended=True)

    def _enter(self, message_id: str | None) -> None:
        if message_id is None or message_id != self._message_id:
            self._message_id = message_id
            self._text.new_message()

    def _model_answers(self, message: Json) -> None:
        end_retry(self.run)
        if message.get("id"):
            self._tokens.count_message(message["id"], fields(message.get("usage")))

    def _assistant(self, event: Json, parent: str | None) -> None:
        message, error = event["message"], event.get("error")
        if error:  # an API error poses as text, and `result` repeats it
            end_retry(self.run, "failed")
        else:
            self._model_answers(message)
        if not parent:
            self._api_error = error
        if not (parent or error):
            self._blocked = None
            self._name_model(self._model or message.get("model"))
            superseded = (self._said.pop(uuid, None) for uuid in event.get("supersedes") or ())
            self._text.retract(list(filter(None, superseded)))
            if text := text_of(message["content"]):
                self._said[event.get("uuid") or object()] = self._say(text, message.get("id"))
        for block in message["content"]:
            if block["type"] in CALL_BLOCKS:
                self._tool_use(block, parent)
            else:
                self._tool_result(block, {}, parent)

    def _say(self, text: str, message_id: str | None) -> Piece:
        """A line's whole text overrules the deltas before it, which may be of a request that was retried."""
        streamed, self._streamed = self._streamed, []
        if streamed and self._text.is_current(streamed[-1]) and text.startswith(streamed[-1].text):
            piece = streamed.pop()
        else:
            self._enter(message_id)
            piece = self._text.new_piece()
        self._text.retract(streamed)
        self._text.add(piece, text[len(piece.text) :])
        return piece

    def _tool_use(self, block: Json, parent: str | None) -> None:
        call_id, name, arguments = block["id"], block["name"], block.get("input")
        subject = start_tool(self.run, call_id, name, arguments, parent=parent, cwd=self._cwd)
        call = self._calls[call_id] = ToolUse(name, fields(arguments), subject)
        if not parent:
            self._text.new_message()
        if name in _STOPPING_TOOLS:
            self._background.dismissed(str(call.arguments.get("task_id") or call.arguments.get("shell_id")))

    def _tool_result(self, block: Json, outcome: Json, parent: str | None) -> None:
        if not block["type"].endswith("tool_result"):
            return
        call_id, content = block["tool_use_id"], block.get("content")
        call, reply = self._calls.pop(call_id, None), content if isinstance(content, str) else ""
        if block.get("is_error") and reply:
            self.run.finish(call_id, status="failed", details=_why(reply))
        elif block.get("is_error") or not self._background.outlasts(call_id):
            finish_call(self.run, block)
        if call and not block.get("is_error"):
            self._todos.follow(call, reply, outcome, parent)

    def _take_result(self, event: Json) -> None:
        self._result = event
        self._tokens.count_result(event)
        denials = [fields(denial) for denial in event.get("permission_denials") or ()]
        new = [denial for denial in denials if denial.get("tool_use_id") not in self._denied]
        self._denied.update(denial.get("tool_use_id") for denial in new)
        warn_of_denials(self.run, [denial.get("tool_name") or "a tool" for denial in new])
        self._end(event)

    def _end(self, event: Json) -> None:
        subtype = event.get("subtype") or "unknown"
        cause = "tool_deferred" if event.get("deferred_tool_use") else event.get("terminal_reason")
        structured, text = event.get("structured_output"), event.get("result")
        reason = event.get("stop_reason")
        if reason == "tool_use" and (structured is not None or text):  # structured output comes by a call
            reason = None
        if cause in _STOPS or subtype in _STOPS:
            conclude(self.run, cause if cause in _STOPS else subtype, _STOPS)
        elif event.get("is_error") or subtype.startswith("error"):
            message = "\n".join(map(str, event.get("errors") or ())) or text
            if cause in _TOKEN_LIMITS or self._api_error in _TOKEN_LIMITS:
                self.run.stop("truncated", message)
            else:
                self.run.fail(message, cause if subtype == "success" else subtype)
        elif subtype != "success" or cause not in (None, "completed"):
            unknown = cause if subtype == "success" else subtype
            conclude(self.run, unknown, {unknown: "unknown"})
        elif self._blocked:
            self.run.fail(self._blocked, "blocked_by_hook")
        elif outcome_of(reason, _REASONS) != "success":
            conclude(self.run, reason, _REASONS)
        elif self._background.awaited or event.get("queued_turn_count"):
            message = "A result came while work went on in the background, and no final one followed."
            self.run.stop("unknown", message, hold=True)
        else:
            self._succeed(structured, text)

    def _succeed(self, structured: object, text: str | None) -> None:
        if text and not (self._said or self._streamed):
            self.run.text(text)
        end_retry(self.run)
        warn_of_abandoned(self.run, self._background.abandoned)
        self._background.abandoned.clear()
        hold = self._background.were_used  # a task's end may start another turn
        if structured is None and text == "":  # the CLI sometimes leaves it empty after a whole answer
            self.run.succeed(self._text.current_message, assembled=True, hold=hold)
        else:
            self.run.succeed(text if structured is None else structured, hold=hold)


def _why(reply: str) -> str:
    if exited := _EXIT_CODE.match(reply):
        return output_tail(reply[exited.end() :], exited[1])
    return reply.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
