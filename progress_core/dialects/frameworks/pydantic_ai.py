"""Pydantic AI: the events of `agent.run_stream_events`.

Only `agent_run_result` ends a run. `final_result` comes earlier, and also before a request for approval.
"""

from typing import Any

from progress_core.dialects.base import Dialect
from progress_core.dialects.frameworks.gemini import REASONS
from progress_core.dialects.frameworks.objects import end_without_reason, is_a, lacks_its_reason
from progress_core.dialects.json_dialect import fields
from progress_core.dialects.reasons import asks_for_a_tool, conclude, limit_reached, outcome_of
from progress_core.dialects.retractable import Piece, RetractableText
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame


class PydanticAI(Dialect):
    name = "pydantic-ai"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._text = RetractableText(run)
        self._pieces: dict[int, Piece] = {}  # the latest response's text parts, by index
        self._response: Any = None  # the origin of the response that is being streamed
        self._has_output_call = False  # the output came as a tool call, which was accepted

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        return hasattr(frame.data, "event_kind") or is_a(frame.data, "RunUsage")

    def read(self, frame: Frame) -> None:
        event = frame.data
        if is_a(event, "RunUsage"):
            self._count(event)
            return
        match event.event_kind:
            case "part_start":
                self._part_started(event)
            case "part_delta" if event.delta.part_delta_kind == "text":
                self._add_text(event.index, event.delta.content_delta)
            case "part_end" if event.part.part_kind == "builtin-tool-call":
                self._start(event.part)  # again, now with all its arguments
            case "function_tool_call":
                self._start(event.part)
            case "function_tool_result":
                self._finish(event.part)
            case "output_tool_result":
                self._has_output_call |= getattr(event.part, "outcome", None) == "success"
            case "model_response_rejected":
                self._withdraw()
            case "agent_run_result":
                self._end(event.result)

    def source_raised(self, error: BaseException) -> None:
        if is_a(error, "UsageLimitExceeded", "OutputTokenLimitExceeded"):
            self.run.stop("truncated", str(error).partition("\n")[0].removesuffix(", body:"))
        elif is_a(error, "ModelContextWindowExceededError"):
            limit_reached(self.run, "context")
        elif is_a(error, "ContentFilterError"):  # its text holds the whole response
            self._withdraw()
            conclude(self.run, "content_filter")
        elif is_a(error, "OutputRetriesExceeded"):
            self._withdraw()
        elif is_a(error, "RunCancelled") and not isinstance(error, TimeoutError):
            self.run.stop("cancelled", "The run was cancelled.")

    def _part_started(self, event: Any) -> None:
        if (origin := event.origin) != self._response:
            if origin and self._response and origin.supersedes(self._response):
                self._withdraw()
            self._response, self._pieces = origin, {}
        match event.part.part_kind:
            case "text":
                if (earlier := self._pieces.pop(event.index, None)) and origin:  # a second start replaces it
                    self._text.retract([earlier])
                if event.previous_part_kind != "text":
                    self._text.new_message()
                self._add_text(event.index, event.part.content)
            case "builtin-tool-call":
                self._start(event.part)
            case "builtin-tool-return":
                self._finish(event.part)

    def _add_text(self, index: int, delta: str) -> None:
        if index not in self._pieces:
            self._pieces[index] = self._text.new_piece()
        self._text.add(self._pieces[index], delta)

    def _withdraw(self) -> None:
        """Take back the text of the latest response. Another takes its place."""
        self._text.retract(self._pieces.values())
        self._pieces = {}

    def _start(self, part: Any) -> None:
        self.run.start(part.tool_call_id, part.tool_name, details=part.args, kind="tool")

    def _finish(self, part: Any) -> None:
        failed = getattr(part, "outcome", "retried") != "success"  # a `RetryPromptPart` has no outcome
        self.run.finish(
            part.tool_call_id,
            part.tool_name,
            status="failed" if failed else "done",
            details=part.content,
            kind="tool",
        )

    def _count(self, usage: Any) -> None:
        if usage.input_tokens or usage.output_tokens:
            self.run.usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)

    def _end(self, result: Any) -> None:
        self._count(result.usage)
        self.run.identify(session_id=result.conversation_id)
        response: Any = next(
            (each for each in reversed(result.new_messages()) if each.kind == "response"), None
        )
        self.run.identify(model=response and response.model_name)
        if is_a(output := result.output, "DeferredToolRequests"):
            tools = [call.tool_name for call in [*output.approvals, *output.calls]]
            conclude(self.run, "input_required", unanswered=tools)
        elif self._end_if_unanswered(result, response):
            return
        elif output is None:
            self.run.stop("unknown", "The run has no output: the agent gave None.")
        else:
            if not response.tool_calls:
                self._rewrite(output if isinstance(output, str) else response.text or "")
            self.run.succeed(output)

    def _end_if_unanswered(self, result: Any, response: Any) -> bool:
        """A reply that was cut or filtered is returned like any other, and so is a hook's stand-in."""
        is_models = response and response.model_name and response.state != "interrupted"
        if not is_models or (result.new_messages()[-1].kind == "request" and not self._has_output_call):
            self._withdraw()
            self.run.fail("A hook ended the run, and wrote in the model's place.", "stopped_by_hook")
            return True
        sent = fields(response.provider_details).get("finish_reason")  # for none, its own may say "stop"
        reason = response.finish_reason or sent
        has_called = asks_for_a_tool(reason) and response.tool_calls
        if reason and outcome_of(reason, REASONS) != "success" and not has_called:
            conclude(self.run, reason, REASONS)
        elif response.state != "complete" or lacks_its_reason(response.provider_name, sent):
            end_without_reason(self.run)
        else:
            return False
        return True

    def _rewrite(self, final: str) -> None:
        """A hook or a validator may have changed the text that was streamed, such as to redact it."""
        pieces = ["".join(piece.text.split()) for piece in self._pieces.values()]
        # The output leaves out the pieces that came before a built-in tool's call.
        if "".join(final.split()) not in ("".join(pieces[start:]) for start in range(len(pieces))):
            self._withdraw()
            self._text.new_message()
            self._add_text(0, final)
