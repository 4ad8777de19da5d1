"""The session files that Claude Code saves under `~/.claude/projects`. Each turn is a run.

They have no `result` line, so a turn is judged by its last reply, once the next turn begins or the file ends.
"""

import re
from dataclasses import dataclass, field
from typing import Self

from progress_core.dialects.agents.claude_conversation import SYNTHETIC, Conversation
from progress_core.dialects.agents.setbacks import end_in_error, retrying, warn_of_denials
from progress_core.dialects.json_dialect import Json, TypedDialect, fields, text_of
from progress_core.dialects.reasons import conclude, limit_reached, outcome_of
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

# What the CLI's output calls these fields.
_OUTPUT_NAMES = {
    "toolUseResult": "tool_use_result",
    "isApiErrorMessage": "is_api_error_message",
    "supersedesUuids": "supersedes",
    "retractedMessageUuids": "retracted_message_uuids",
    "refusedMessageId": "refused_message_id",
    "isAbortedMidStream": "aborted",
}
# How the `user` lines begin that are no prompt.
_COMMAND = "<command-name>", "<command-message>"
_LOCAL = "<local-command-", "Caveat: The messages below", "<bash-input>", "<bash-std", "<user-memory-input>"
_INTERRUPT = "[Request interrupted by user"
_NOTIFICATION = "<task-notification>"
_TASK_FIELD = re.compile(r"<(task-id|status)>([^<]*)")
_QUESTION_TOOLS = "AskUserQuestion", "ExitPlanMode"


@dataclass
class _Session:
    """What outlasts a turn."""

    seen: set[tuple[object, object]] = field(default_factory=set)  # a resumed session may repeat its lines
    is_sub_agents: bool | None = None  # a sub-agent has a file of its own, where all lines are a sidechain
    after_command: bool = False  # a slash command is a turn only if it goes on to the model
    spent: Json = field(default_factory=dict)  # the last `cost-state`, which holds the session's totals


class ClaudeSession(TypedDialect):
    name = "claude-code"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._conversation, self._session = Conversation(run), _Session()
        self._has_begun = False
        self._is_closed = False  # the CLI is done with the last reply, whose reason older files leave out
        self._is_idle = False  # and has given the user the prompt back
        self._prompt_id: object = None
        self._denied: list[str] = []
        self._structured: object = None
        self._agent_call: str | None = None  # to which the lines of a sidechain belong
        self._owes = False  # it has asked the model since the last `cost-state`
        self._shares_cost = False  # so had an earlier turn, and the next `cost-state` covers both

    @staticmethod
    def matches(event: Json) -> bool:
        match event:
            case {"type": "user" | "assistant", "sessionId": _, "uuid": _, "message": {"content": _}}:
                return True
        return {"type", "sessionId", "isSidechain"} <= event.keys()

    def begins_run(self, frame: Frame) -> bool:
        begins = self._has_begun and self._opens_turn(frame.data)
        self._is_closed |= begins  # the CLI takes no prompt in mid-turn without noting an interrupt
        return begins

    def resume(self, earlier: Self) -> None:
        self._session = earlier._session
        self._shares_cost = earlier._owes
        self._owes = earlier._owes
        self._conversation.todos.resume(earlier._conversation.todos)

    def take(self, line: Json) -> None:
        session = self._session
        if self._is_repeat(line):
            return
        if session.is_sub_agents is None and "isSidechain" in line:
            session.is_sub_agents = line["isSidechain"]
        if not self._has_begun and self._opens_turn(line):
            self._begin(line)
        if line.get("uuid") != line.get("parentUuid"):  # in a shared log, both may be one placeholder
            session.seen.add((line.get("uuid"), line.get("timestamp")))
        if line["type"] == "cost-state":
            self._count(line)
        elif (note := _note(line)).startswith(_COMMAND + _LOCAL):
            session.after_command = note.startswith(_COMMAND) and self._is_typed(line)
        elif self._has_begun and not session.after_command:
            self._take_in_turn(line, note)

    def input_ended(self) -> None:
        if self._has_begun:
            self._end()

    def _is_repeat(self, line: Json) -> bool:
        return (line.get("uuid"), line.get("timestamp")) in self._session.seen

    def _is_sidechain(self, line: Json) -> bool:
        return bool(line.get("isSidechain")) and self._session.is_sub_agents is False

    def _is_typed(self, command: Json) -> bool:
        """The model, too, runs commands: as skills."""
        is_skill = self._conversation.last_tool in ("Skill", "SlashCommand") and not self._conversation.answer
        return command["type"] == "user" and not (is_skill and not self.run.has_ended)

    def _opens_turn(self, line: Json) -> bool:
        if line["type"] not in ("user", "assistant") or self._is_sidechain(line) or self._is_repeat(line):
            return False
        is_open = self._has_begun and not self.run.has_ended
        if line["type"] == "assistant":
            is_unprompted = self._session.after_command or self._is_idle or not is_open
            return is_unprompted and line["message"].get("model") != SYNTHETIC
        note = _note(line)
        if line.get("isCompactSummary") or note.startswith(_COMMAND + _LOCAL) or _tool_results(line):
            return False
        if line.get("isMeta") or note.startswith(_INTERRUPT):
            return self._session.after_command
        if note.startswith(_NOTIFICATION):
            return not (is_open and self._conversation.background.knows(_task(note).get("task-id")))
        is_same_prompt = line.get("promptId", ()) == self._prompt_id and not self._conversation.has_replied
        return not (is_open and is_same_prompt and not self._conversation.api_error)

    def _begin(self, line: Json) -> None:
        self._has_begun, self._session.after_command = True, False
        self._prompt_id = line.get("promptId")
        self._conversation.cwd = str(line.get("cwd") or "")
        self.run.identify(session_id=line.get("sessionId"))
        self.run.at(line.get("timestamp"))
        self.run.begin()

    def _take_in_turn(self, line: Json, note: str) -> None:
        match line["type"]:
            case "assistant" | "user" if self._is_sidechain(line):
                self._message(line, self._agent_call or "sidechain")
            case "assistant" if line["message"].get("model") == SYNTHETIC and not _is_error(line):
                pass  # a filler, written when the session is resumed
            case "assistant":
                self._is_closed = False
                self._message(line, None)
            case "user" if not line.get("isCompactSummary") and (
                note.startswith(_NOTIFICATION) or not self._is_idle
            ):
                self._user(line, note)
            case "progress" if fields(line.get("data")).get("type") == "agent_progress":
                self._message(line["data"]["message"], line["parentToolUseID"])
            case "system" if not self._is_sidechain(line):
                self._system(line)
            case "attachment" if not self._is_sidechain(line):
                self._attachment(line["attachment"])

    def _message(self, line: Json, parent: str | None) -> None:
        conversation = self._conversation
        self.run.at(line.get("timestamp"))
        line = line | {name: line[saved] for saved, name in _OUTPUT_NAMES.items() if saved in line}
        if line["type"] == "user":
            conversation.user(line, parent)
            return
        if parent is None:
            conversation.model = None  # each reply names its own
        conversation.assistant(line, parent)
        self._owes = True
        if parent is None and (call := conversation.unanswered) and call.tool in ("Task", "Agent"):
            self._agent_call = line["message"]["content"][-1].get("id")

    def _user(self, line: Json, note: str) -> None:
        conversation, outcome = self._conversation, fields(line.get("toolUseResult"))
        for result in _tool_results(line):
            call = conversation.calls.get(call_id := result["tool_use_id"])
            if line.get("toolDenialKind") and line.get("toolCallEnded") != "stopped_during_run":
                self._denied.append(call.tool if call else "a tool")
            if task_id := outcome.get("backgroundTaskId") or (outcome.get("isAsync") and outcome["agentId"]):
                conversation.background.started({"task_id": task_id, "tool_use_id": call_id}, call)
        self._message(line, None)
        if note.startswith(_NOTIFICATION):
            self._is_idle = False
            self._notified(note)
        elif note.startswith(_INTERRUPT):
            self.run.stop("cancelled", "The user interrupted the turn.", hold=True)
            self._end()

    def _notified(self, note: str) -> None:
        task = _task(note)
        self._conversation.background.changed(task.get("task-id", ""), task.get("status"), None)

    def _system(self, line: Json) -> None:
        match line.get("subtype"):
            case "api_error":
                self.run.at(line.get("timestamp"))
                status = fields(line.get("error")).get("status")
                retrying(self.run, status, line.get("retryAttempt"), line.get("maxRetries"))
            case "informational" if line.get("preventContinuation"):
                self._conversation.block(line.get("content"))
            case "turn_duration" | "stop_hook_summary":
                self.run.at(line.get("timestamp"))
                self._is_closed, self._is_idle = True, line["subtype"] == "turn_duration"

    def _attachment(self, attachment: Json) -> None:
        match attachment:
            case {"type": "hook_stopped_continuation"}:
                self._conversation.block(attachment.get("message"))
            case {"type": "max_turns_reached"}:
                limit_reached(self.run, "turns", attachment.get("maxTurns"), hold=True)
            case {"type": "structured_output"}:
                self._structured = attachment.get("data")
            case {"type": "queued_command", "prompt": str(note)} if note.startswith(_NOTIFICATION):
                self._notified(note)

    def _count(self, state: Json) -> None:
        """What the session has spent since the last such line is this turn's, unless another had a share."""
        before, self._session.spent = self._session.spent, state
        if self._owes and not self._shares_cost:
            self._conversation.tokens.count_growth(before.get("modelUsage"), state.get("modelUsage"))
        self._owes = False

    def _end(self) -> None:
        """A held limit or interrupt outranks all of these but a failure."""
        conversation = self._conversation
        warn_of_denials(self.run, self._denied)
        reason, call = conversation.stop_reason, conversation.unanswered
        if conversation.api_error:
            code, message = conversation.api_error
            end_in_error(self.run, message, code)
        elif conversation.blocked:
            self.run.fail(conversation.blocked, "blocked_by_hook")
        elif call and call.tool in _QUESTION_TOOLS:
            conclude(self.run, "tool_use", unanswered=[call.tool])
        elif self._structured is not None and not call:
            self.run.succeed(self._structured)
        elif outcome_of(reason) in ("failed", "truncated"):
            conclude(self.run, reason)
        elif conversation.answer and (outcome_of(reason) == "success" or (not reason and self._is_closed)):
            self.run.succeed(conversation.answer, assembled=True)
        elif conversation.answer and not reason:
            self.run.stop("unknown", "The last reply has no finish reason, so more may have been due.")
        else:
            self.run.stop("unknown", "The session file does not show that this turn was finished.")


def _note(line: Json) -> str:
    """The text of a `user` line, or of what the CLI wrote about a slash command."""
    if line["type"] == "user":
        return text_of(line["message"]["content"]).lstrip()
    return text_of(line.get("content")) if line.get("subtype") == "local_command" else ""


def _tool_results(line: Json) -> list[Json]:
    content = line["message"]["content"]
    return [block for block in content if block["type"] == "tool_result"] if isinstance(content, list) else []


def _is_error(line: Json) -> bool:
    text = text_of(line["message"]["content"])
    return bool(line.get("isApiErrorMessage") or line.get("error")) or text.startswith("API Error")


def _task(notification: str) -> dict[str, str]:
    return dict(reversed(_TASK_FIELD.findall(notification)))
