"""OpenAI Chat Completions, and the many servers that are more or less compatible with it."""

from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error, text_of
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

_REASONS: Reasons = {
    "stop": "success",
    "eos": "success",
    "eos_token": "success",
    "stop_sequence": "success",
    "tool_calls": "needs_input",
    "function_call": "needs_input",
    "length": "truncated",
    "model_length": "truncated",
    "abort": "cancelled",
    "aborted": "cancelled",
    "content_filter": "failed",
    "error": "failed",
    "insufficient_system_resource": "failed",
    "refusal": "failed",
}


class OpenAIChat(JsonDialect):
    name = "openai-chat"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._call_ids: dict[int | None, str] = {}  # by index
        self._refusal: list[str] = []

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        match frame.name, frame.data:
            case "message", {"error": {"message": str()}, **rest} if not rest:
                return True
        return super().recognises(frame)

    @staticmethod
    def matches(event: Json) -> bool:
        match event.get("chunk", event):
            case {"object": "chat.completion.chunk"} | {"choices": [], "object": str()}:
                return True
            case {"choices": [dict() as choice, *_]}:
                return "delta" in choice or "finish_reason" in choice
        return False

    def take(self, event: Json) -> None:
        if event.get("type") == "chunk":  # the SDK's `stream()` wraps each, then repeats it in other events
            event = event["chunk"]
        if usage := event.get("usage") or ("x_groq" in event and fields(event["x_groq"]).get("usage")):
            self._usage(fields(usage))
        for choice in event.get("choices") or ():
            if not choice.get("index"):  # of several answers, the first is shown
                self._choice(choice)
        if event.get("error") or event.get("object") == "error":
            report_error(self.run, event)

    def _choice(self, choice: Json) -> None:
        if (delta := choice.get("delta")) is not None:
            self._delta(delta)
        elif message := choice.get("message"):  # an answer that was not streamed
            self.run.replace_text([])
            self._delta(message)
        else:
            self.run.text(choice.get("text") or "")
        if choice.get("error"):
            report_error(self.run, choice["error"])
        elif reason := choice.get("finish_reason"):  # held: usage follows it, and so may an error
            conclude(
                self.run,
                _REASONS,
                "refusal" if self._refusal else reason,
                message="".join(self._refusal),
                unanswered=self.run.open_calls.values(),
                hold=True,
            )

    def _delta(self, delta: Json) -> None:
        if delta.get("role") == "tool":  # from a server that runs the tools itself
            if self.run.is_open(call_id := delta.get("tool_call_id", "")):
                self.run.finish(call_id)
            return
        self.run.text(text_of(delta.get("content")))
        if audio := delta.get("audio"):
            self.run.text(audio.get("transcript") or "")
        if refusal := delta.get("refusal"):
            self._refusal.append(text_of(refusal))
        if function := delta.get("function_call"):
            self._call({"function": function})
        for call in delta.get("tool_calls") or ():
            self._call(call)

    def _call(self, call: Json) -> None:
        """Servers leave out the index or the id, or repeat either. A name with a new one opens a call."""
        index, function = call.get("index"), fields(call.get("function") or call.get("custom"))
        call_id = self._call_ids.get(index)
        if call_id is None or (function.get("name") and call.get("id") not in (None, "", call_id)):
            call_id = call.get("id") or "call"
            if self.run.is_open(call_id) and index not in self._call_ids:
                call_id += f"-{index}"
            self._call_ids[index] = call_id
        arguments = function.get("arguments") or function.get("input") or ""
        if not isinstance(arguments, str):
            self.run.start(call_id, function.get("name"), details=arguments)
            return
        if function.get("name") or not self.run.is_open(call_id):
            self.run.start(call_id, function.get("name"))
        self.run.add_details(call_id, arguments)

    def _usage(self, usage: Json) -> None:
        self.run.usage(
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cost_usd=fields(usage.get("cost")).get("total_cost", usage.get("cost")),
        )
