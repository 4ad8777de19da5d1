"""OpenAI Responses."""

from collections.abc import Hashable

from progress_core.dialects.json_dialect import JOINED_LATE, Json, TypedDialect, fields, report_error, text_of
from progress_core.dialects.reasons import conclude, outcome_of
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame

# When one of these items is done, only its arguments are: the call is open until an output item answers it.
_NEED_AN_OUTPUT = frozenset(
    {
        "function_call",
        "custom_tool_call",
        "computer_call",
        "shell_call",
        "local_shell_call",
        "apply_patch_call",
        "mcp_approval_request",
    }
)
_LABELS = {"mcp_list_tools": "List MCP tools", "computer_call": "Computer use"}
_ARGUMENTS = "arguments", "input", "action", "actions", "queries", "code", "operation"


class OpenAIResponses(TypedDialect):
    name = "openai-responses"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._turn = 0
        self._earlier_texts: list[str] = []
        self._usages: dict[int, object] = {}  # by turn
        self._begin_turn()

    def _begin_turn(self) -> None:
        self._turn += 1
        self._began = self._ended = False
        self._identity: object = None
        self._deltas: dict[int | None, list[str]] = {}  # by output index
        self._calls: dict[int | None, str] = {}  # by output index, since some proxies change items' ids
        self._done: dict[int | None, Json] = {}  # messages, by output index
        self._hidden: set[int | None] = set()  # sub-agents' messages
        self._refusal: list[str] = []

    @staticmethod
    def matches(event: Json) -> bool:
        kind: str = event.get("type", "")
        is_error = kind == "error" and "sequence_number" in event
        return kind.startswith("response.") or is_error or _is_whole_reply(event)

    def opens_turn(self, event: Json) -> bool:
        """An agent's raw events hold one response for each turn. Fake and wrapped models reuse its id."""
        has_ended = self._ended or self.run.has_ended
        if not (has_ended and (event.get("type") == "response.created" or _is_whole_reply(event))):
            return False
        return bool(self.run.open_calls) or _identity(event.get("response", event)) != self._identity

    def begins_run(self, frame: Frame) -> bool:
        return self.run.has_ended and self.opens_turn(frame.data)

    def event_id(self, frame: Frame) -> Hashable | None:
        event = frame.data
        kind, number = event.get("type"), event.get("sequence_number")
        if not number and kind != "response.created":  # some proxies send only 0
            return None
        return self._turn + self._ended, kind, number  # and some reuse numbers

    def read(self, frame: Frame) -> None:
        event = frame.data
        if "type" in event:
            self.take(event)
        elif _is_whole_reply(event):
            self._created(event)
            for index, item in enumerate(event["output"]):
                self._item_done(index, item)
            self._end(event.get("status") or "completed", event)
        else:
            super().read(frame)

    def take(self, event: Json) -> None:
        match event["type"]:
            case "response.output_text.delta":
                if not ("agent" in event and _is_sub_agents(event)):
                    self._say(event.get("output_index"), event["delta"])
            case "response.created":
                self._created(fields(event.get("response")))
            case "response.refusal.delta" if not _is_sub_agents(event):
                self._refusal.append(text_of(event["delta"]))
            case "response.output_item.added" if event.get("item"):
                self._added(event.get("output_index"), event["item"])
            case "response.output_item.done" if event.get("item"):
                self._item_done(event.get("output_index"), event["item"])
            case "response.mcp_call.failed" | "response.mcp_list_tools.failed":
                self.run.finish(self._calls[event.get("output_index")], status="failed")
            case "response.completed" | "response.incomplete" | "response.failed" | "response.cancelled":
                self._end(event["type"].removeprefix("response."), fields(event.get("response")))
            case "error" | "response.error":
                report_error(self.run, event)

    def _created(self, response: Json) -> None:
        if self._ended:  # the client has run its tools, and asked again
            for call_id in self.run.open_calls:
                self.run.finish(call_id)
            self.run.new_message()
            self._begin_turn()
        self._began, self._identity = True, _identity(response)
        self._identify(response)

    def _identify(self, response: Json) -> None:
        self.run.identify(
            model=response.get("model"), session_id=fields(response.get("conversation")).get("id")
        )

    def _say(self, index: int | None, text: str) -> None:
        if index not in self._hidden:
            self.run.text(text, part=None if index is None else (self._turn, index))
            self._deltas.setdefault(index, []).append(text)

    def _added(self, index: int | None, item: Json) -> None:
        if label := _label(item):
            self._calls[index] = item.get("call_id") or item.get("id") or f"item-{index}"
            kind = "agent" if item["type"] == "multi_agent_call" else "tool"
            self.run.start(self._calls[index], label, details=_arguments(item), kind=kind)
        elif item["type"] == "message" and index is not None:
            self._began = True
            if _is_sub_agents(item):
                self._hidden.add(index)
            self.run.text("", part=(self._turn, index))

    def _item_done(self, index: int | None, item: Json) -> None:
        if item["type"] == "message":
            if not _is_sub_agents(item):
                self._done[index] = item
                if self._deltas.keys().isdisjoint((index, None)):  # it came with no deltas
                    self._say(index, text_of(item.get("content")))
        elif item["type"].endswith("_output"):
            if self.run.is_open(call_id := item.get("call_id") or item.get("id", "")):
                self._finish(call_id, item)
        elif _label(item):
            if index not in self._calls:
                self._added(index, item)
            elif self.run.is_open(self._calls[index]) and (arguments := _arguments(item)):
                self.run.start(self._calls[index], details=arguments)
            if not _needs_output(item):
                self._finish(self._calls[index], item)

    def _finish(self, call_id: str, item: Json) -> None:
        why = item.get("error") or _shell_failure(item)
        if why or item.get("status") in ("failed", "incomplete"):
            self.run.finish(call_id, status="failed", details=why or item.get("output"))
        elif self.run.is_open(call_id):
            self.run.finish(call_id)

    def _catch_up(self, output: list[Json]) -> None:
        """A resumed response may show a call, or its output, only in its last event."""
        seen = set(self._calls.values())
        for number, item in enumerate(output, 1):
            is_unseen = _needs_output(item) and item.get("call_id") and item["call_id"] not in seen
            if is_unseen or item["type"].endswith("_output"):
                self._item_done(-number, item)

    def _end(self, kind: str, response: Json) -> None:
        self._identify(response)
        self._usages[self._turn] = response.get("usage")
        report_usage(self.run, *self._usages.values())
        if response.get("error"):
            report_error(self.run, response["error"])
            return
        self._catch_up(output := response.get("output") or [])
        messages = self._messages(output)
        parts = [part for message in messages for part in message.get("content") or ()]
        refusal = "".join(self._refusal or [fields(part).get("refusal") or "" for part in parts])
        reason = "refusal" if refusal else _reason(kind, response)
        answers = [text_of(item.get("content")) for item in messages if item.get("phase") != "commentary"]
        texts = [text_of(message.get("content")) for message in messages]
        if any(texts):
            self.run.replace_text([*self._earlier_texts, *texts])  # a resumed stream lacks the first deltas
        else:
            texts = answers = ["".join(deltas) for deltas in self._deltas.values()]
            if not self._began:
                self.run.lose(JOINED_LATE)
        is_all_the_text = len(answers) == len(texts) and not self._earlier_texts
        self._earlier_texts += texts
        unanswered, self._ended = self.run.open_calls.values(), True
        if texts and not answers and not unanswered and outcome_of(reason) == "success":
            self.run.stop("unknown", "The response holds only commentary, and no answer.")
            return
        result = None if is_all_the_text else "\n\n".join(answers)
        conclude(self.run, reason, message=refusal, unanswered=unanswered, result=result, assembled=True)

    def _messages(self, output: list[Json]) -> list[Json]:
        """The main agent's messages in their last form. ChatGPT's backend leaves `output` empty."""
        messages = [item for item in output if item["type"] == "message" and item.get("content")]
        if not messages and self._deltas.keys() <= self._done.keys():
            return list(self._done.values())
        return [message for message in messages if not _is_sub_agents(message)]


def _is_whole_reply(event: Json) -> bool:
    return event.get("object") == "response" and isinstance(event.get("output"), list)


def _identity(response: object) -> object:
    return fields(response).get("id"), fields(response).get("created_at")


def _is_sub_agents(holder: Json) -> bool:
    """Agents are named by their path: the main one is `/root`."""
    return "/" in fields(holder.get("agent")).get("agent_name", "").strip("/")


def _reason(kind: str, response: Json) -> str:
    """It takes the event's type, the status and the details, all three, to make a success."""
    sent = fields(response.get("incomplete_details")).get("reason"), response.get("status"), kind
    return next((reason for reason in sent if reason and outcome_of(reason) != "success"), kind)


def _shell_failure(item: Json) -> str | None:
    for command in map(fields, item["output"] if isinstance(item.get("output"), list) else ()):
        outcome = fields(command.get("outcome"))
        if outcome.get("type") == "timeout":
            return "timed out"
        if outcome.get("exit_code"):
            return f"exit code {outcome['exit_code']}: {command.get('stderr') or ''}".rstrip(": ")
    return None


def _label(item: Json) -> str | None:
    """A tool's own name, or a built-in tool's type in words. None for an item that is no call."""
    kind: str = item["type"]
    if not kind.endswith("_call") and kind not in ("mcp_list_tools", "mcp_approval_request"):
        return None
    return item.get("name") or built_in_tool(kind)


def built_in_tool(item_type: str) -> str:
    """The label for a call that names no tool."""
    return _LABELS.get(item_type) or item_type.removesuffix("_call").replace("_", " ").capitalize()


def _needs_output(item: Json) -> bool:
    return item["type"] in _NEED_AN_OUTPUT or item.get("execution") == "client"


def _arguments(item: Json) -> object:
    arguments = next(filter(None, map(item.get, _ARGUMENTS)), None)
    return fields(arguments).get("query") or arguments
