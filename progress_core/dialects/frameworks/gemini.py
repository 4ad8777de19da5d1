"""The Gemini API's `GenerateContentResponse`, streamed or whole, from the wire or from google-genai."""

from io import StringIO

from progress_core.dialects.frameworks.objects import without_thinking
from progress_core.dialects.json_dialect import Json, JsonDialect, fields, report_error
from progress_core.dialects.reasons import Reasons, conclude
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage

# STOP, MAX_TOKENS, SAFETY and others are among the shared reasons.
REASONS: Reasons = {
    "language": "failed",
    "image_prohibited_content": "failed",
    "image_recitation": "failed",
    "no_image": "failed",
    "malformed_response": "failed",
    "missing_thought_signature": "failed",
    "escalation": "failed",
    "pup_limited_disabled": "failed",
    "model_armor": "failed",
}


class Gemini(JsonDialect):
    """A stream may hold several responses: google-genai runs Python functions itself, and asks again."""

    name = "gemini"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._usages: list[Json] = [{}]  # one for each response
        self._response_id: str | None = None
        self._history_read = 0
        self._calls = 0
        self._waits_for_outputs = False  # the latest response has ended with calls
        self._files: list[Json] = []
        self._text = StringIO()  # of the latest response, which is the answer

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {
                "candidates": [{"content": {"parts": list()} | {"role": str()}} | {"finishReason": str()}, *_]
            }:
                return True
        return "type" not in event and ("usageMetadata" in event or "promptFeedback" in event)

    def take(self, event: Json) -> None:
        self.run.identify(model=event.get("modelVersion"))
        history = event.get("automaticFunctionCallingHistory") or []
        goes_on = self._waits_for_outputs and any(map(_parts_of, event.get("candidates") or ()))
        self._count(event, asked_again=goes_on or len(history) > self._history_read)
        self._catch_up(history)
        if goes_on:  # a chat sends no history, but it only asks again once it has run the calls
            self._waits_for_outputs = False
            for call_id in self.run.open_calls:
                self.run.finish(call_id)
            self._next_response()
        feedback = fields(event.get("promptFeedback"))
        if event.get("error"):
            report_error(self.run, event)
        elif reason := feedback.get("blockReason"):
            self.run.fail(feedback.get("blockReasonMessage") or "The prompt was blocked.", reason)
        for candidate in event.get("candidates") or ():
            if not candidate.get("index"):  # of several answers, the first is shown
                for part in _parts_of(candidate):
                    self._part(part)
                self._end(candidate)

    def _count(self, event: Json, *, asked_again: bool) -> None:
        """Each chunk gives the totals of its own response."""
        response_id = event.get("responseId") or self._response_id
        if asked_again or response_id != self._response_id:
            self._response_id = response_id
            self._usages.append({})
        if usage := fields(event.get("usageMetadata")):
            self._usages[-1] = usage
            report_usage(self.run, *self._usages)

    def _catch_up(self, history: list[Json]) -> None:
        """The outputs of the functions that google-genai ran are only in the history, after the prompt."""
        if len(history) > self._history_read:
            self._history_read = len(history)
            self._next_response()
            for part in history[-1].get("parts") or ():
                if "functionResponse" in part:
                    self._part(part)

    def _next_response(self) -> None:
        self.run.new_message()
        self._text = StringIO()

    def _part(self, part: Json) -> None:
        match part:
            case {"text": text} if not part.get("thought"):
                self.run.text(text)
                self._text.write(text)
            case {"inlineData": file} | {"fileData": file} if not part.get("thought"):
                self._files.append(_as_file(file))
            case {"functionCall": {"name": name} as call}:
                self._start(name, call.get("args"))
            case {"functionResponse": {"name": name} as output}:
                response = fields(output.get("response"))
                self._finish(name, response, failed="error" in response)
            case {"executableCode": code}:
                self._start("Code execution", code.get("code"))
            case {"codeExecutionResult": result}:
                self._finish("Code execution", result.get("output"), failed=result["outcome"] != "OUTCOME_OK")

    def _start(self, name: str, arguments: object) -> None:
        self._calls += 1
        self.run.start(f"call-{self._calls}", name, details=arguments, kind="tool")

    def _finish(self, name: str, output: object, *, failed: bool) -> None:
        """Calls need have no ids, and are answered in order."""
        if call_id := next((key for key, label in self.run.open_calls.items() if label == name), None):
            self.run.finish(call_id, status="failed" if failed else "done", details=output)

    def _end(self, candidate: Json) -> None:
        """The ending is held, since another response may follow it. So CONTINUATION is not yet truncation."""
        if reason := candidate.get("finishReason"):
            unanswered = self.run.open_calls.values()
            quotes_a_call = reason.endswith("_CALL") and not self.run.tool_details
            message = None if reason == "STOP" or quotes_a_call else candidate.get("finishMessage")
            self._waits_for_outputs = bool(unanswered)
            text = self._text.getvalue()
            result = {"text": without_thinking(text), "files": self._files} if self._files else text
            conclude(
                self.run,
                reason,
                REASONS,
                message=message,
                unanswered=unanswered,
                result=result,
                assembled=True,
                hold=True,
            )


def _parts_of(candidate: Json) -> list[Json]:
    return [part for part in fields(candidate.get("content")).get("parts") or () if part.get("text") != ""]


def _as_file(file: Json) -> Json:
    """google-genai writes bytes in the URL-safe alphabet, and the API in the usual one."""
    return file | {"data": file["data"].replace("-", "+").replace("_", "/")} if "data" in file else file
