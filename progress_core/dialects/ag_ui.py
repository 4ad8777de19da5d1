"""AG-UI."""

from itertools import takewhile

from progress_core.dialects.json_dialect import (
    JOINED_LATE,
    OUTPUT_ACCEPTED,
    Json,
    TypedDialect,
    fields,
    report_error,
    text_of,
)
from progress_core.dialects.reasons import conclude
from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import report_usage
from progress_core.frame import Frame
from progress_core.json_values import load

_FAMILIES = "TEXT_MESSAGE_", "TOOL_CALL_"
_NO_MESSAGE = "The server reported an error without a message."


class AgUi(TypedDialect):
    name = "ag-ui"

    def __init__(self, run: Transcript) -> None:
        super().__init__(run)
        self._began = self._lacks_beginning = False
        self._message_id: str | None = None
        self._open_messages: set[str | None] = set()
        self._breaks = 0  # with a message's id, this names its part: some servers use one id for a whole run
        self._hidden: set[str | None] = set()  # messages that are not the main agent's
        self._has_text = False
        self._snapshot_text: list[str] = []
        self._call_id = ""
        self._calls: dict[str, str] = {}  # each tool's name, by call id
        self._arguments: dict[str, list[str]] = {}  # of the open calls
        self._interrupts: list[Json] = []
        self._output: object = None

    @staticmethod
    def matches(event: Json) -> bool:
        kind: str = event["type"]
        return kind in ("RUN_STARTED", "RUN_FINISHED", "RUN_ERROR") or kind.startswith(_FAMILIES)

    def begins_run(self, frame: Frame) -> bool:
        return self.run.has_ended and frame.data["type"] == "RUN_STARTED"

    def take(self, event: Json) -> None:
        child = event.get("subagentRunId")
        if "timestamp" in event:
            self.run.at(event["timestamp"])
        match event["type"]:
            case "TEXT_MESSAGE_CONTENT":
                if not self._began:
                    self._lacks_beginning = True
                self._text(event, event["delta"])
            case "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CHUNK":
                self._began = True
                self._text(event, event.get("delta") or "")
                if event["type"] == "TEXT_MESSAGE_START" and event.get("messageId") not in self._hidden:
                    self._open_messages.add(self._message_id)
            case "TEXT_MESSAGE_END":
                self._open_messages.discard(event.get("messageId"))
            case "TOOL_CALL_START" | "TOOL_CALL_CHUNK":
                self._call(event, child)
            case "TOOL_CALL_ARGS":
                self._add_arguments(event["toolCallId"], event["delta"])
            case "TOOL_CALL_END":
                self.run.add_details(event["toolCallId"], last=True)
            case "TOOL_CALL_RESULT":  # it has no error flag, so the output is all that can tell
                self.run.finish(event["toolCallId"], details=event.get("content"), kind="tool")
                arguments = self._arguments.pop(event["toolCallId"], ())
                if event.get("content") == OUTPUT_ACCEPTED:
                    self._output = load("".join(arguments).encode(errors="replace"))
            case "STEP_STARTED":
                self._start(_step_id(event), event["stepName"], child, "step")
            case "STEP_FINISHED":
                self.run.finish(_step_id(event), event["stepName"], kind="step")
            case "SUBAGENT_STARTED":
                parent = event.get("parentToolCallId") or event.get("parentSubagentRunId")
                self._start(event["subagentRunId"], event["name"], parent, "agent")
            case "SUBAGENT_FINISHED":
                done = _outcome(event)["type"] == "success"
                self.run.finish(event["subagentRunId"], status="done" if done else "unfinished")
            case "SUBAGENT_ERROR":
                self.run.finish(event["subagentRunId"], status="failed", details=event.get("message"))
            case "MESSAGES_SNAPSHOT" if not child:
                self._snapshot(event["messages"])
            case "CUSTOM" if event.get("name") == "on_interrupt":  # LangGraph's, before there were outcomes
                self._interrupts.append(_interrupt(event.get("value")))
            case "RUN_STARTED":
                self._began = True
                self.run.identify(session_id=event.get("threadId"))
                if self.run.time:
                    self.run.begin()
            case "RUN_FINISHED":
                self._count(event.get("usage"))
                self._end(_outcome(event), event.get("result"))
            case "RUN_ERROR":
                self._count(event.get("usage"))
                report_error(
                    self.run, {"message": event.get("message") or _NO_MESSAGE, "code": event.get("code")}
                )

    def _text(self, event: Json, delta: str) -> None:
        message_id = event.get("messageId") or self._message_id
        if event.get("subagentRunId") or event.get("role") not in (None, "assistant"):
            self._hidden.add(message_id)
        if message_id in self._hidden:
            if event["type"] == "TEXT_MESSAGE_CHUNK":
                self._message_id = message_id
            return
        self._message_id = message_id
        self.run.text(delta, part=(message_id, self._breaks))
        self._has_text |= delta != ""

    def _start(self, call_id: str, label: str, parent: str | None, kind: str) -> None:
        self.run.start(call_id, label, parent=parent, kind=kind)
        if not parent and len(self._open_messages) < 2:
            self._breaks += 1

    def _call(self, event: Json, child: str | None) -> None:
        call_id = self._call_id = event.get("toolCallId") or self._call_id
        if (name := event.get("toolCallName")) and not self.run.is_open(call_id):
            self._calls[call_id] = name
            self._start(call_id, name, child, "tool")
        self._add_arguments(call_id, event.get("delta") or "")

    def _add_arguments(self, call_id: str, piece: str) -> None:
        self.run.add_details(call_id, piece)
        self._arguments.setdefault(call_id, []).append(piece)

    def _snapshot(self, messages: list[Json]) -> None:
        """Some servers give tools' results, or the whole answer, only here."""
        turn = list(takewhile(lambda message: message["role"] != "user", reversed(messages)))[::-1]
        for message in turn:
            if message["role"] == "tool" and self.run.is_open(message["toolCallId"]):
                error = message.get("error")
                details = error or message.get("content")
                self.run.finish(message["toolCallId"], status="failed" if error else "done", details=details)
        own = [said for said in turn if said["role"] == "assistant" and not said.get("subagentRunId")]
        self._snapshot_text = [text_of(said.get("content")) for said in own]

    def _count(self, usage: object) -> None:
        models = [fields(model) for model in (usage if isinstance(usage, list) else [usage])]
        report_usage(self.run, *models)
        if len(models) == 1:
            self.run.identify(model=models[0].get("model"))

    def _end(self, outcome: Json, result: object) -> None:
        if not self._has_text or (self._lacks_beginning and any(self._snapshot_text)):
            self.run.replace_text(self._snapshot_text)
        elif self._lacks_beginning:
            self.run.lose(JOINED_LATE)
        if self._interrupts and outcome["type"] == "success":
            outcome = {"type": "interrupt", "interrupts": self._interrupts}
        pending = outcome.get("pendingToolCallIds") or filter(self.run.is_open, self._calls)
        conclude(
            self.run,
            outcome["type"],
            message="\n".join(
                asked["message"] for asked in outcome.get("interrupts") or () if asked.get("message")
            ),
            unanswered=[self._calls.get(call_id, call_id) for call_id in pending],
            result=self._output if result is None else result,
        )


def _outcome(event: Json) -> Json:
    """Before version 1 it was absent, or a bare string."""
    outcome = event.get("outcome") or "success"
    return outcome if isinstance(outcome, dict) else {"type": outcome}


def _interrupt(value: object) -> Json:
    """Its value is text or JSON text. Only a question is shown: the rest may be a tool's arguments."""
    if isinstance(value, str) and isinstance(
        inner := load(value.encode(errors="replace")), str | dict | list
    ):
        value = inner
    asked = fields(value).get("message") or fields(value).get("question") or value
    return {"message": asked if isinstance(asked, str) else None}


def _step_id(event: Json) -> str:
    return "/".join(filter(None, (event.get("subagentRunId"), "step", event["stepName"])))
