"""The text of an ACP turn, without the notices and errors that agents send as if the model had said them."""

import re

from progress_core.dialects.agents.claude_code import COMPLAINT
from progress_core.dialects.agents.setbacks import end_retry, retrying
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.retractable import Piece, RetractableText
from progress_core.dialects.transcript import Transcript
from progress_core.events import MAX_DETAIL

# As each agent names itself.
CLAUDE, CODEX = "@agentclientprotocol/claude-agent-acp", "@agentclientprotocol/codex-acp"
COPILOT, GEMINI, OPENCODE = "Copilot", "gemini-cli", "OpenCode"

_NOTICES = {
    COPILOT: ("Info: ", "Warning: "),
    CODEX: ("Warning: ", "Config warning: ", "*Context compacted"),
    GEMINI: ("[MODE_UPDATE] ",),
}
# The last chunks in which Cursor and goose tell of an error. Neither is sure to name itself.
_STAND_IN = re.compile(
    r"\n\n(Error: (\w+Error: |\w: |\[\w+\] ).*"
    r"|(Please sign in|Upgrade your plan|Add a payment method|Check your settings) to continue)\s*"
    r"|Ran into this error: (?s:.*)\n\nPlease retry if you think this is a transient or recoverable error\."
)
_ENDED = "\0"  # in place of a message's id, so that the next chunk begins another


class Answer:
    def __init__(self, run: Transcript) -> None:
        self.is_called_off = False  # Copilot CLI says so in words, and then `end_turn`
        self._run = run
        self._text = RetractableText(run)
        self._message_id: object = None
        self._earlier = ""  # the messages before the current one that are part of the same answer
        self._last_chunk: Piece | None = None  # unless the agent has gone on to something else
        self._failure: str | None = None

    @property
    def result(self) -> str:
        return self._earlier + self._text.current_message

    def add(self, chunk: Json, agent: str | None) -> bool:
        """Says whether the chunk was the model's."""
        text, message_id = chunk["content"]["text"], chunk.get("messageId")
        is_claudes_notice = fields(fields(chunk.get("_meta")).get("claudeCode")).get("kind")
        if message_id is None and self._failure is not None:
            self._failure = (self._failure + text)[: 2 * MAX_DETAIL]
        elif message_id is None and (is_claudes_notice or text.startswith(_NOTICES.get(agent or "", ()))):
            self.is_called_off |= text.startswith("Info: Operation cancelled by user")
            if "UserPromptSubmit operation blocked by hook" in text:  # the rest quotes the prompt
                self._failure = "A hook stopped the run."
            elif text.rstrip(". ").endswith("Retrying"):
                self._retry()
            self._message_id = _ENDED
        elif text:
            end_retry(self._run)
            if message_id != self._message_id:
                self._begin_message(goes_on=agent == CLAUDE and self._last_chunk is not None)
            self._message_id, self._last_chunk = message_id, self._text.new_piece()
            self._text.add(self._last_chunk, text)
            return True
        return False

    def _begin_message(self, *, goes_on: bool) -> None:
        """With no call between, Claude Code goes on with an answer that was cut off, even inside a word."""
        before = self.result if goes_on else ""
        if not before or before.endswith((".", "!", "?")):
            self._earlier = before and f"{before}\n\n"
            self._text.new_message()

    def end_message(self) -> None:
        self._message_id, self._last_chunk = _ENDED, None

    def take_codex_status(self, status: Json) -> None:
        """After `systemError`, the reason comes as a message, and the turn ends as if all were well."""
        if fields(status.get("threadStatus")).get("type") == "systemError":
            self._failure = self._failure or ""
        elif fields(status.get("error")).get("willRetry"):
            self._retry()

    def _retry(self) -> None:
        if self._last_chunk:  # the next try says it again
            self._text.retract(self._last_chunk.message.pieces)
        retrying(self._run, None, None, None)

    def failure(self, agent: str | None, *, asked_a_model: bool) -> str | None:
        """The error behind an `end_turn`, if there is one. It leaves the text."""
        last = self._last_chunk.text if self._last_chunk else ""
        is_error = (agent == COPILOT and last.startswith("Error: ")) or _STAND_IN.fullmatch(last)
        if is_error or (not asked_a_model and COMPLAINT.match(last)):
            return self.take_back(last).lstrip().removeprefix("Error: ")
        return self._failure

    def api_error(self) -> str | None:
        """What Claude Code wrote last in the model's place, if it did. It leaves the text."""
        last = self._last_chunk.text if self._last_chunk else ""
        return self.take_back(last) if last.startswith("API Error: ") else None

    def take_back(self, error: str) -> str:
        """Drop the last chunk, if it only says what this error does."""
        if self._last_chunk and error.removeprefix("Internal error: ") == self._last_chunk.text:
            self._text.retract([self._last_chunk])
        return error
