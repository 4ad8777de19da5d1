"""Claude Code's `assistant` and `user` lines, which its output and its session files have in common."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from progress_core.dialects.agents.claude_ledgers import BackgroundTasks, Todos, Tokens, ToolUse
from progress_core.dialects.agents.setbacks import end_retry
from progress_core.dialects.agents.tools import output_tail, start_tool
from progress_core.dialects.anthropic import CALL_BLOCKS, finish_call
from progress_core.dialects.json_dialect import Json, fields, text_of
from progress_core.dialects.retractable import Piece, RetractableText
from progress_core.dialects.transcript import Transcript

SYNTHETIC = "<synthetic>"  # the model of a message that the CLI wrote itself

_STOPPING_TOOLS = "TaskStop", "KillShell", "KillBash"
_EXIT_CODE = re.compile(r"Exit code (\d+)\s*")
# With these words the CLI has the model go on where it was cut off, which may be inside a word.
_GO_ON = "Output token limit hit.", "Your response above was cut off"
# These take the last reply back. The Agent SDK drops the fields that say so.
_TRY_AGAIN = "Your response above was stopped by a safety", "The previous response failed to produce a valid"


class Conversation:
    """Writes the text and the calls, and remembers how the main agent's last reply ended."""

    def __init__(self, run: Transcript) -> None:
        self.todos, self.background, self.tokens = Todos(run), BackgroundTasks(run), Tokens(run)
        self.cwd = ""
        self.model: str | None = None
        self.calls: dict[str | None, ToolUse] = {}  # those without a result, by id
        self.has_replied = False  # a model has, and not the CLI in its place
        self.stop_reason: str | None = None
        self.api_error: tuple[str, str] | None = None  # the code and text that came in place of a reply
        self.blocked: str | None = None  # why a hook let no further reply count
        self.last_tool: str | None = None  # that the main agent called
        self._run = run
        self._text = RetractableText(run)
        self._said: dict[Hashable, Piece] = {}  # each `assistant` line's text, by its uuid
        self._uuids: defaultdict[object, list[Hashable]] = defaultdict(list)  # of each message's lines
        self._streamed: list[Piece] = []  # deltas that no such line has repeated yet
        self._message_id: str | None = None
        self._goes_on = False
        self._last_call: str | None = None

    @property
    def answer(self) -> str:
        """What the main agent has said since its last call."""
        return self._text.current_message

    @property
    def has_text(self) -> bool:
        return bool(self._said or self._streamed)

    @property
    def unanswered(self) -> ToolUse | None:
        """The call with which the last reply ended, if it never ran."""
        return None if self.answer else self.calls.get(self._last_call)

    def begin_turn(self) -> None:
        self._message_id = None
        self._text.new_message()

    def name_model(self, model: str | None) -> None:
        self.model = model or self.model
        self._run.identify(model=model)

    def block(self, why: object) -> None:
        self.blocked = str(why or "A hook stopped the run.").partition("\n\nOriginal prompt:")[0]

    def retract(self, uuids: Iterable[Hashable] | None) -> None:
        pieces = (self._said.pop(uuid, None) for uuid in uuids or ())
        self._text.retract(list(filter(None, pieces)))

    def retract_last_line(self, ending: str) -> None:
        """Take back the end of the last line's text."""
        if self._said and (piece := self._said[uuid := next(reversed(self._said))]).text.endswith(ending):
            self.retract([uuid])
            self._text.add(self._text.new_piece(), piece.text.removesuffix(ending))

    def partial(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta" if event["delta"]["type"] == "text_delta":
                if not (self._streamed and self._text.is_current(self._streamed[-1])):
                    self._streamed.append(self._text.new_piece())
                self._text.add(self._streamed[-1], event["delta"]["text"])
            case "message_start":
                self._enter(event["message"].get("id"))
                self._model_answers(event["message"])
            case "message_delta" if self._message_id:
                self.tokens.count_message(self._message_id, fields(event.get("usage")), ended=True)

    def assistant(self, line: Json, parent: str | None) -> None:
        message = line["message"]
        text, error = text_of(message["content"]), line.get("error")
        is_synthetic = message.get("model") == SYNTHETIC
        if error or line.get("is_api_error_message") or (is_synthetic and text.startswith("API Error")):
            end_retry(self._run, "failed")
            if not parent:
                self.api_error = str(error or "api_error"), text
                self.retract(self._uuids.pop(line.get("refused_message_id") or "", None))
        elif not is_synthetic:
            self._model_answers(message)
            if not parent:
                self._reply(line, text)
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block["type"] in CALL_BLOCKS:
                    self._tool_use(block, parent)
                else:
                    self._tool_result(block, {}, parent)

    def user(self, line: Json, parent: str | None) -> None:
        content = line["message"]["content"]
        for block in content if isinstance(content, list) else ():
            self._tool_result(block, fields(line.get("tool_use_result")), parent)
        if not parent:
            self.retract(line.get("retracted_message_uuids"))
            self.retract(self._uuids.pop(line.get("refused_message_id") or "", None))
            note = text_of(content)
            if note.startswith(_TRY_AGAIN):
                self.retract(self._uuids.pop(self._message_id, None))
            self._goes_on |= note.startswith(_GO_ON)
            if note.startswith("Stop hook feedback:"):
                self.block("A hook did not let the agent finish, and no further answer came.")

    def _enter(self, message_id: str | None) -> None:
        if (message_id is None or message_id != self._message_id) and not self._goes_on:
            self._text.new_message()
        self._message_id, self._goes_on = message_id, False

    def _model_answers(self, message: Json) -> None:
        end_retry(self._run)
        if message.get("id"):
            ended = bool(message.get("stop_reason"))
            self.tokens.count_message(message["id"], fields(message.get("usage")), ended=ended)

    def _reply(self, line: Json, text: str) -> None:
        message = line["message"]
        self.has_replied, self.api_error, self.blocked = True, None, None
        self.stop_reason = "incomplete" if line.get("aborted") else message.get("stop_reason")
        self.name_model(self.model or message.get("model"))
        self.retract(line.get("supersedes"))
        if text:
            uuid = line.get("uuid") or object()
            self._said[uuid] = self._say(text, message.get("id"))
            self._uuids[message.get("id")].append(uuid)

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
        subject = start_tool(self._run, call_id, name, arguments, parent=parent, cwd=self.cwd)
        call = self.calls[call_id] = ToolUse(name, fields(arguments), subject)
        if not parent:
            self._text.new_message()
            self._last_call, self.last_tool, self._goes_on = call_id, name, False
        if name in _STOPPING_TOOLS:
            self.background.dismissed(str(call.arguments.get("task_id") or call.arguments.get("shell_id")))

    def _tool_result(self, block: Json, outcome: Json, parent: str | None) -> None:
        if not block["type"].endswith("tool_result"):
            return
        call_id, content = block["tool_use_id"], block.get("content")
        call, reply = self.calls.pop(call_id, None), content if isinstance(content, str) else ""
        if block.get("is_error") and reply:
            self._run.finish(call_id, status="failed", details=_why(reply))
        elif block.get("is_error") or not self.background.outlasts(call_id):
            finish_call(self._run, block)
        if call and not block.get("is_error"):
            self.todos.follow(call, reply, outcome, parent)


def _why(reply: str) -> str:
    if exited := _EXIT_CODE.match(reply):
        return output_tail(reply[exited.end() :], exited[1])
    return reply.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
