"""The OpenAI Agents SDK: the events of `Runner.run_streamed`, and then its result object.

No event ends a run, and `is_complete` is true however it ended. So the result's other fields decide.
"""

from typing import Any, get_args

from progress_core.dialects.base import Dialect
from progress_core.dialects.frameworks.objects import fields_of, is_a
from progress_core.dialects.json_dialect import text_of
from progress_core.dialects.openai_responses import built_in_tool
from progress_core.dialects.reasons import conclude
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
_TOOL_FAILURES = "An error occurred while running the tool", "Tool execution was not approved"


class OpenAIAgents(Dialect):
    name = "openai-agents"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._result: Any = None
        self._agent: str | None = None
        self._item_id: str | None = None  # of the message that is being streamed
        self._has_deltas = False  # whether the latest response's text came as deltas
        self._usages: list[Any] = []
        self._cut_short: str | None = None  # why the latest response is incomplete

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
            self.run.stop("truncated", f"The run reached its turn limit. {error}.")
        elif checked := _GUARDRAILS.get(type(error).__name__):
            self.run.fail(f"A guardrail rejected {checked}.", type(error).__name__)
        elif self._cut_short:
            conclude(self.run, self._cut_short)

    def _hand_to(self, agent: str | None) -> None:
        if self._agent is not None:
            self.run.finish(self._agent)
        if agent is not None:
            self.run.start(agent, agent, kind="agent")
        self._agent = agent

    def _response_event(self, event: Any) -> None:
        match event.type:
            case "response.created":
                self._has_deltas = False
            case "response.output_text.delta":
                if event.item_id != self._item_id:
                    self._item_id, self._has_deltas = event.item_id, True
                    self.run.new_message()
                self.run.text(event.delta)
            case "response.completed" | "response.incomplete":  # of one model call, not of the run
                self._item_id = None
                self._usages.append(event.response.usage)
                report_usage(self.run, *self._usages)
                self.run.identify(model=event.response.model)
                self._cut_short = fields_of(event.response.incomplete_details).get("reason")

    def _item(self, name: str, item: Any) -> None:
        raw = fields_of(item.raw_item)
        call_id = raw.get("call_id") or raw.get("id") or ""
        match name:
            case "message_output_created" if not self._has_deltas:
                self.run.new_message()
                self.run.text(text_of([fields_of(part) for part in raw["content"]]))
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
                failed = raw.get("status") == "failed" or str(output).startswith(_TOOL_FAILURES)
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
