"""OpenAI Chat Completions, and the many servers that are more or less compatible with it."""

from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error, text_of
from progress_core.dialects.reasons import conclude, overruled
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame


class OpenAIChat(JsonDialect):
    name = "openai-chat"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._call_ids: dict[int | None, str] = {}  # by index
        self._refusal: list[str] = []
        self._model: object = None
        self._has_reason = False
        self._reply_id: object = None

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        match frame.name, frame.data:
            case "message", {"error": {"message": str()} | str(), **rest} if not rest:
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

    def begins_run(self, frame: Frame) -> bool:
        """In a file of replies no `[DONE]` may part them, but each has its own id and names its role anew."""
        if not (self._has_reason or self.run.has_ended) or frame.data.get("id") == self._reply_id:
            return False
        choice = frame.data["choices"][0]
        return "message" in choice or (
            choice["delta"]["role"] == "assistant" and not choice.get("finish_reason")
        )

    def take(self, event: Json) -> None:
        if event.get("type") == "chunk":  # the SDK's `stream()` wraps each, then repeats it in other events
            event = event["chunk"]
        if usage := event.get("usage") or ("x_groq" in event and fields(event["x_groq"]).get("usage")):
            report_usage(self.run, usage)
        if (model := event.get("model")) != self._model:
            self._model = model
            self.run.identify(model=model)
        for choice in event.get("choices") or ():
            self._reply_id = event.get("id")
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
        if "usage" in choice:
            report_usage(self.run, choice["usage"])
        if choice.get("error"):
            report_error(self.run, choice["error"])
        elif reason := choice.get("finish_reason"):
            self._has_reason = True
            passed_on = fields(choice.get("provider_specific_fields")) | choice
            self._end(overruled(reason, passed_on.get("native_finish_reason")))

    def _end(self, reason: str | None) -> None:
        """Held: usage follows, and so may an error."""
        conclude(
            self.run,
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
        if (content := delta.get("content")) is not None:
            self.run.text(content if type(content) is str else text_of(content))
        if audio := delta.get("audio"):
            self.run.text(audio.get("transcript") or "")
            if _ends_audio(delta) and not self._has_reason:
                self._end("stop")
        if refusal := delta.get("refusal"):
            self._refusal.append(text_of(refusal))
        if function := delta.get("function_call"):
            self._call({"function": function})
        for call in delta.get("tool_calls") or ():
            self._call(call)

    def _call(self, call: Json) -> None:
        """Servers leave out the index or the id, or repeat either. A name with a new one opens a call."""
        index, function = call.get("index"), fields(call.get("function") or call.get("custom"))
        if not (call.get("id") or any(function.values())):  # some gateways send an empty one in each chunk
            return
        call_id = self._call_ids.get(index)
        if call_id is None or (function.get("name") and call.get("id") not in (None, "", call_id)):
            call_id = call.get("id") or "call"
            if self.run.is_open(call_id) and index not in self._call_ids:
                call_id += f"-{index}"
            self._call_ids[index] = call_id
        arguments = function.get("arguments") or function.get("input") or ""
        if not isinstance(arguments, str):
            self.run.start(call_id, function.get("name"), details=arguments, kind="tool")
            return
        if function.get("name") or not self.run.is_open(call_id):
            self.run.start(call_id, function.get("name"), kind="tool")
        self.run.add_details(call_id, arguments)


def _ends_audio(delta: Json) -> bool:
    """A spoken answer has no finish reason. Its last delta only says when the audio expires."""
    sent = [name for name, value in (delta | delta["audio"]).items() if value is not None]
    return sorted(sent) == ["audio", "expires_at"]
