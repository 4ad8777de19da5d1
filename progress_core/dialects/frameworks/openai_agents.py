"""The OpenAI Agents SDK: the events of `Runner.run_streamed`, and then its result object.

No event ends a run, and `is_complete` is true however it ended. So the result's other fields decide.
"""

import re
from collections.abc import Iterable
from typing import Any, get_args

from progress_core.dialects.base import Dialect
from progress_core.dialects.frameworks.objects import end_on_a_failed_tool, fields_of, is_a
from progress_core.dialects.json_dialect import text_of
from progress_core.dialects.openai_responses import built_in_tool
from progress_core.dialects.reasons import conclude, limit_reached
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame

_EVENTS = "RawResponsesStreamEvent", "RunItemStreamEvent", "AgentUpdatedStreamEvent"
_GUARDRAILS = {
    "InputGuardrailTripwireTriggered": "the input",
    "OutputGuardrailTripwireTriggered": "the output",
    "ToolInputGuardrailTripwireTriggered": "a tool's input",
    "ToolOutputGuardrailTripwireTriggered": "a tool's output",
}
# A failed tool has no flag. These begin the outputs that the SDK writes in its place.
_TOOL_FAILURE = re.compile(
    "An error occurred while running the tool|Tool execution was not approved|Tool '.+' timed out after "
)


class OpenAIAgents(Dialect):
    name = "openai-agents"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._result: Any = None
        self._agent: str | None = None
        self._response: Any = None  # the latest, once it is whole
        self._messages: list[object] = []  # the parts of the text
        self._latest: dict[str, object] = {}  # those of the latest response, by the item's id
        self._usages: list[Any] = []

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        return is_a(frame.data, "RunResultStreaming", *_EVENTS)

    def read(self, frame: Frame) -> None:
        event = frame.data
        if is_a(event, "RunResultStreaming"):  # it comes first, and is read when the events have ended
            self._result = event
        elif event.type == "agent_updated_stream_event":
            self._hand_to(event.new_agent.name)
        elif event.type == "raw_response_event":
            self._response_event(event.data)
        elif event.type == "run_item_stream_event":
            self._item(event.name, event.item)

    def source_returned(self) -> None:
        if (result := self._result) is None:
            message = (
                "The events do not tell how the run ended. Give the result of Runner.run_streamed itself."
            )
            self.run.stop("unknown", message)
            return
        self._count(result)
        if result.interruptions:
            tools = ", ".join(dict.fromkeys(item.name or "a tool" for item in result.interruptions))
            self.run.stop("needs_input", f"Waiting for approval: {tools}.")
        elif result.final_output is not None:
            if not self._end_if_unanswered(result):
                self._hand_to(None)
                self.run.succeed(result.final_output)
        elif type(None) in get_args(result.last_agent.output_type):
            self.run.stop("unknown", "The run has no output: the agent gave None, or was cancelled.")
        else:
            self.run.stop("cancelled", "The run was cancelled.")

    def source_raised(self, error: BaseException) -> None:
        if self._result is not None:
            self._count(self._result)
        if is_a(error, "MaxTurnsExceeded"):
            limit_reached(self.run, "turns", fields_of(self._result).get("max_turns"))
        elif checked := _GUARDRAILS.get(type(error).__name__):
            self._take_back(
                {"the input": self._messages, "the output": self._latest.values()}.get(checked, ())
            )
            self.run.fail(f"A guardrail rejected {checked}.", type(error).__name__)
        elif reason := self._bad_reason():
            conclude(self.run, reason)
        elif is_a(error, "ModelBehaviorError") and "finish_reason='length'" in str(error):
            conclude(self.run, "length")

    def _end_if_unanswered(self, result: Any) -> bool:
        """An error handler's output is a `final_output` like any other."""
        output, last_item = result.final_output, next(reversed(result.new_items), None)
        if result._max_turns_handled:
            limit_reached(self.run, "turns", result.max_turns)
        elif reason := self._bad_reason():
            conclude(self.run, reason)
        elif is_a(last_item, "ToolCallOutputItem") and self._is_tool_failure(output):
            end_on_a_failed_tool(self.run)
        elif self._has_invalid_output(result):
            self._take_back(self._latest.values())
            self.run.fail(
                "The model's output was invalid, and an error handler replaced it.", "invalid_final_output"
            )
        else:
            return False
        return True

    def _is_tool_failure(self, output: Any) -> bool:
        result = fields_of(self._result)
        checks = [
            *result.get("tool_input_guardrail_results", ()),
            *result.get("tool_output_guardrail_results", ()),
        ]
        return isinstance(output, str) and (
            bool(_TOOL_FAILURE.match(output))
            or any(it.output.behavior.get("message") == output for it in checks)
        )

    def _bad_reason(self) -> str | None:
        """Why the latest response is no answer."""
        if (response := self._response) is None:
            return None
        if any(part.get("type") == "refusal" for item in _messages_of(response) for part in _parts_of(item)):
            return "refusal"
        if response.status in ("incomplete", "failed", "cancelled"):
            return str(fields_of(response.incomplete_details).get("reason") or response.status)
        # From Chat Completions the SDK drops the finish reason. Only the count of tokens is left to tell.
        limit = self._result and self._result.last_agent.model_settings.max_tokens
        is_full = (
            limit
            and response.id == "__fake_id__"
            and response.usage
            and response.usage.output_tokens >= limit
        )
        return "length" if is_full else None

    def _has_invalid_output(self, result: Any) -> bool:
        schema = result._current_agent_output_schema
        has_calls = any(is_a(item, "ToolCallOutputItem") for item in result.new_items[-1:])
        if schema is None or schema.is_plain_text() or has_calls or self._response is None:
            return False
        try:
            schema.validate_json(
                "".join(text_of(_parts_of(item)) for item in _messages_of(self._response)[-1:])
            )
        except Exception:
            return True
        return False

    def _say(self, item_id: str, text: str) -> None:
        if item_id not in self._latest:
            self._messages.append(self._latest.setdefault(item_id, object()))
        if self.run.text_from is None or self._agent in self.run.text_from:
            self.run.text(text, part=self._latest[item_id])

    def _take_back(self, messages: Iterable[object]) -> None:
        for message in messages:
            self.run.text("", part=message, replace=True)

    def _hand_to(self, agent: str | None) -> None:
        if self._agent is not None:
            self.run.finish(self._agent)
        if agent is not None:
            self.run.start(agent, agent, kind="agent")
        self._agent = agent

    def _response_event(self, event: Any) -> None:
        match event.type:
            case "response.created":
                if self._response is None:  # the one before broke off, and this is its retry
                    self._take_back(self._latest.values())
                self._response, self._latest = None, {}
            case "response.output_text.delta":
                self._go_on()
                self._say(event.item_id, event.delta)
            case "response.completed" | "response.incomplete" | "response.failed":  # not the run's end
                self._go_on()
                self._response = event.response
                for number, item in enumerate([] if self._latest else _messages_of(event.response)):
                    self._say(str(number), text_of(_parts_of(item)))
                self._usages.append(event.response.usage)
                report_usage(self.run, *self._usages)
                self.run.identify(model=event.response.model)

    def _go_on(self) -> None:
        """A model need not say that its next response has begun."""
        if self._response is not None:
            self._response, self._latest = None, {}

    def _item(self, name: str, item: Any) -> None:
        raw = fields_of(item.raw_item)
        call_id = raw.get("call_id") or raw.get("id") or ""
        match name:
            case "tool_called" | "tool_search_called" | "handoff_requested":
                label = raw.get("name") or built_in_tool(raw["type"])
                kind = "handoff" if name == "handoff_requested" else "tool"
                self.run.start(call_id, label, parent=self._agent, details=raw.get("arguments"), kind=kind)
                if "call_id" not in raw or raw.get("execution") == "server":  # the provider has run it
                    failed = raw.get("error") or raw.get("status") == "failed"
                    self.run.finish(call_id, status="failed" if failed else "done", details=raw.get("error"))
            case "handoff_occured":
                self.run.finish(call_id, subject=item.target_agent.name)
            case "tool_output" | "tool_search_output_created":
                output = raw.get("output")
                failed = raw.get("status") == "failed" or self._is_tool_failure(output)
                if not self.run.is_open(call_id):  # it was approved, and this is the resumed run
                    self.run.start(call_id, self._tool_named(call_id), parent=self._agent, kind="tool")
                self.run.finish(call_id, status="failed" if failed else "done", details=output)

    def _tool_named(self, call_id: str) -> str:
        calls = [fields_of(item.raw_item) for item in self._result.new_items] if self._result else []
        return next(
            (call["name"] for call in calls if call.get("call_id") == call_id and "name" in call), "Tool"
        )

    def _count(self, result: Any) -> None:
        """This total also covers the agents that ran as tools."""
        if (usage := result.context_wrapper.usage).requests:
            report_usage(self.run, usage)


def _messages_of(response: Any) -> list[Any]:
    return [item for item in response.output or () if item.type == "message"]


def _parts_of(message: Any) -> list[dict[str, Any]]:
    return [fields_of(part) for part in message.content or ()]
