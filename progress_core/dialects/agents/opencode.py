"""opencode: `opencode run --format json`. It has no closing event, so the last step decides."""

import re
from collections.abc import Hashable

from progress_core.dialects.agents.replies import Reply, Spending
from progress_core.dialects.agents.setbacks import (
    end_in_error,
    end_retry,
    hold_last_error,
    retrying,
    warn_of_denials,
)
from progress_core.dialects.agents.tools import output_tail, show_patched_files, start_tool
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, message_and_code
from progress_core.dialects.reasons import asks_for_a_tool, conclude, outcome_of
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_PARTS = "step_start", "step_finish", "text", "reasoning", "tool_use"
_FINAL_ERRORS = "APIError", "ProviderAuthError", "MessageAbortedError"
# Only the wording of a call's error tells that it was not allowed.
_DENIAL = re.compile(
    "The user rejected permission|The user has specified a rule which prevents"
    "|This non-interactive run cannot ask the user for permission"
)


class Opencode(TypedDialect):
    name = "opencode"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._reply, self._spending = Reply(run), Spending(run)
        self._session: str | None = None
        self._step: Json | None = None  # the `step_finish` of the latest step, once it has come
        self._awaits_model = False  # the latest step ended on a call
        self._denied: list[str] = []  # in the latest step
        self._error: str | None = None  # since the latest step began
        self._has_given_up = False

    @staticmethod
    def matches(event: Json) -> bool:
        if event["type"] in _PARTS:
            return "sessionID" in event and "part" in event
        return event["type"] in ("error", "retry") and {"sessionID", "timestamp", "error"} <= event.keys()

    def begins_run(self, frame: Frame) -> bool:
        if self._has_given_up and frame.data["type"] == "step_start":  # so the session was resumed
            return True
        return self._session is not None and frame.data.get("sessionID", self._session) != self._session

    def event_id(self, frame: Frame) -> Hashable | None:
        part = frame.data.get("part") or {}
        if "id" not in part:
            return None
        return frame.data["type"], part["id"], part.get("messageID"), part.get("text")

    def take(self, event: Json) -> None:
        self.run.at(event.get("timestamp"))
        if self._session is None:
            self._session = event.get("sessionID")
            self.run.identify(session_id=self._session)
        match event["type"]:
            case "text":
                self._text(event["part"])
            case "step_start":
                self._begin_step()
            case "tool_use":
                self._call(event["part"])
            case "step_finish":
                end_retry(self.run)
                self._step = event["part"]
                self._count(fields(event["part"].get("tokens")), event["part"].get("cost"))
            case "retry":
                self._reply.correct("")
                error = fields(event.get("error"))
                retrying(self.run, error.get("status") or error.get("type"), event.get("attempt"), None)
                self.run.withdraw_ending()
                hold_last_error(self.run, message_and_code(error)[0])
                self._step, self._error = None, None
            case "error":
                self._fail(event.get("error"))

    def input_ended(self) -> None:
        if self._step is None or self._error:
            return
        reason = self._step.get("reason")
        if not (asks_for_a_tool(reason) or (self._awaits_model and outcome_of(reason) == "success")):
            conclude(self.run, reason, result=self._reply.text, assembled=True)
        elif self._denied:
            tools = ", ".join(dict.fromkeys(self._denied))
            self.run.stop("needs_input", f"The agent stopped, since it may not use: {tools}.")
        else:
            self.run.stop("unknown", "The agent stopped after a tool call, before the model had answered.")

    def _begin_step(self) -> None:
        if self._error:  # it went on, as it does after compacting a context that was full
            self.run.warn("server_warning", self._error)
        if self._step is None:  # the try before this one failed
            self._reply.correct("")
        elif self._reply.text and self._step.get("reason") == "unknown":
            self.run.warn("server_warning", "A reply broke off. The next may repeat it, or only finish it.")
        self.run.withdraw_ending()
        self.run.begin()
        self._reply.begin_next()
        self._step, self._error, self._awaits_model, self._denied = None, None, False, []

    def _text(self, part: Json) -> None:
        if "compaction_continue" in (part.get("metadata") or ()):  # the step before was the summariser's
            self._reply.correct("")
            self._step = None
        elif not (part.get("synthetic") or part.get("ignored")):
            end_retry(self.run)
            self._reply.add(part["text"])
            self._awaits_model = False

    def _call(self, part: Json) -> None:
        call_id, name, state = part.get("callID") or part["id"], part["tool"], part["state"]
        arguments, metadata = state.get("input"), fields(state.get("metadata"))
        exit_code = metadata.get("exit", fields(metadata.get("metadata")).get("exit"))  # nested in version 2
        error = state.get("error")
        if name == "invalid":  # the model made the tool up, or its arguments were wrong
            name, error, arguments = arguments["tool"], arguments["error"], None
        end_retry(self.run)
        self._reply.begin_next()
        self._awaits_model = True
        start_tool(self.run, call_id, name, arguments)
        self.run.backdate(fields(state.get("time")).get("start"))  # a call is printed only when it has ended
        if error or state["status"] == "error":
            self.run.finish(call_id, status="failed", details=error)
            if _DENIAL.match(str(error)):
                self._denied.append(name)
                warn_of_denials(self.run, [name])
        elif exit_code:
            self.run.finish(
                call_id, status="failed", details=output_tail(state.get("output") or "", exit_code)
            )
        elif state["status"] == "completed":
            show_patched_files(self.run, call_id, name, arguments)
            self.run.finish(call_id)
            if name == "todowrite":
                self.run.set_plan((todo["content"], todo["status"]) for todo in arguments["todos"])

    def _count(self, tokens: Json, cost: object) -> None:
        cache = fields(tokens.get("cache"))
        inputs = [tokens.get("input"), cache.get("read"), cache.get("write")]
        self._spending.add(inputs, [tokens.get("output"), tokens.get("reasoning")], cost)

    def _fail(self, error: object) -> None:
        """Held, since version 2 may try again."""
        name = fields(error).get("name")
        message, code = message_and_code(fields(error).get("data") or error)
        code, self._has_given_up = name or code, name in _FINAL_ERRORS
        self._error = message if isinstance(message, str) else str(code or "An error without a message.")
        end_retry(self.run, "failed")
        if code in ("MessageAbortedError", "aborted"):
            self.run.stop("cancelled", self._error, hold=True)
        else:
            end_in_error(self.run, self._error, code, hold=True)
