"""What LangGraph's stream modes say about a run. Each mode tells a part, and any of them may be off."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import ValidationError

from progress_core.dialects.frameworks.langgraph.conversation import Conversation, path_in
from progress_core.dialects.frameworks.langgraph.endings import is_hook
from progress_core.dialects.frameworks.langgraph.messages import role_of, writes_in
from progress_core.dialects.frameworks.langgraph.replies import Path, node_of
from progress_core.dialects.frameworks.langgraph.stages import Stages
from progress_core.dialects.frameworks.objects import fields_of, is_a
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript
from progress_core.events import DATA_MODELS, Progress, Stop, Text, Usage, read_error

_ERROR_HANDLER = "__error_handler__"  # and then the name of the node that raised
_TYPED_ANSWER = "structured_response"
# What LangChain's middleware keeps for itself, such as the arguments of an edited call
_PRIVATE_KEY = re.compile(
    r"(thread|run)_(model|tool)_call_count|jump_to|tool_search_loaded"
    r"|shell_session_resources|pii_input_fingerprints|hitl_edited_tool_calls"
)
_MERGED = 'The result is merged from updates, without reducers. For the state, stream "values" too.'


class Graph:
    def __init__(self, run: Transcript) -> None:
        self.run = run
        self.stages = Stages(run)
        self.conversation = Conversation(run)
        self.waiting_for: str | None = None  # what an interrupt asks
        self.shows_interrupts = False
        self.is_mid_step = False  # more has to follow: the state after an update, or an exception
        self.has_next: bool | None = None  # whether the latest checkpoint names a node that is still to run
        self.handled: str | None = None  # a node that raised, if nothing has run since its error handler
        self.state: Any = None
        self.own_result: Any = None  # a native result that a node sent
        self._writes: Any = None  # each key's last write, in place of the state
        self._write_count = 0
        self._first_state: Any = None
        self._written_keys: set[str] = set()
        self._has_tasks = False
        self._calls: dict[str, Json] = {}  # those that a model has asked for, until they start
        self._metadata: dict[str, Json] = {}  # by message id

    def read(self, mode: str, namespace: Sequence[str], data: Any) -> None:
        match mode:
            case "tasks":
                self._task(tuple(namespace), data)
            case "updates":
                self._updates(tuple(namespace), data)
            case "values" if not namespace:
                self._values(data)
            case "messages":
                self._streamed(fields_of(data[0]), data[1])
            case "messages/metadata":  # this and the next two are a server's older form of "messages"
                self._metadata |= {key: each["metadata"] for key, each in data.items()}
            case "messages/partial" | "messages/complete":
                for message in data:
                    metadata = self._metadata.get(message["id"], {})
                    self._streamed(message, metadata, so_far=mode.removeprefix("messages/"))
            case "tools" if data["event"] == "tool-started":
                running = self.stages.running_nodes
                task = running[-1] if self._has_tasks and running else self.stages.enter(namespace)
                self._start_call(data["tool_call_id"], task, data["tool_name"])
            case "custom" if "data" in fields(data):
                self.native(data.get("event"), data["data"], self.stages.enter(namespace))
            case "checkpoints" if not namespace:
                self.has_next = bool(data["next"])
            case "debug" if data["type"] == "checkpoint":
                self.read("checkpoints", namespace, data["payload"])
            case "metadata":
                self.run.identify(session_id=data.get("thread_id"))

    def begin(self, state: Any) -> None:
        """Take the run's input, which is no part of its answer."""
        if self._first_state is None:
            self._first_state = dict(writes_in(state))
            self.conversation.begin(state)

    def interrupt(self, interrupts: Sequence[Any]) -> None:
        """There are none at a static breakpoint."""
        values = [each.get("value") if isinstance(each, dict) else each.value for each in interrupts]
        if tools := [action["name"] for value in values for action in actions_in(value)]:
            self.waiting_for = f"Waiting for approval: {', '.join(dict.fromkeys(tools))}."
        elif question := " ".join(filter(None, map(question_in, values))):
            self.waiting_for = f"The graph is waiting for input: {question}"
        self.waiting_for = self.waiting_for or "The graph is waiting for input."

    def native(self, name: Any, data: Any, task: str | None) -> None:
        """Take a native event from a node's own code. Whatever else it writes there is its own business."""
        if not (isinstance(name, str) and name in DATA_MODELS):
            return
        if name == "result":
            self.own_result = data
            return
        try:
            event = read_error(data) if name == "error" else DATA_MODELS[name].model_validate(data)
        except ValidationError:
            self.run.warn("invalid_event", f"A node wrote a {name} event that is not valid.")
            return
        match event:
            case Progress():
                self.run.report(event, parent=self.stages.call_id(task))
            case Text():
                self.run.text(event.delta, part=self, replace=bool(event.reset))
            case Usage():
                replies = self.conversation.replies
                replies.extra_usage = Counter(input=event.input_tokens or 0, output=event.output_tokens or 0)
                replies.report_usage()
                self.run.usage(cost_usd=event.cost_usd)
            case Stop():
                self.run.stop(event.reason, event.message)
            case _:
                self.run.fail(fields_of(event)["message"], fields_of(event)["code"])

    def node_ended(self, task: Path, update: Any, *, in_agent: bool = False) -> list[Json]:
        """Take what a node wrote, and give its new messages."""
        self.begin({})  # if no input has shown by now, none will: an `@entrypoint` sends only its last state
        messages = self.conversation.take_update(task, update, in_agent=in_agent)
        name = node_of(task[-1])
        if name.startswith(_ERROR_HANDLER):
            failed = name.removeprefix(_ERROR_HANDLER)
            self.handled = None if self.conversation.has_model_reply(messages) else failed
            self.is_mid_step = False
            self.stages.fail_node(failed)
        elif len(task) == 1 or messages:
            self.handled = None
        if len(task) == 1:
            self._written_keys |= {key for key, _ in writes_in(update)}
        return messages

    def catch_up(self, state: Any) -> None:
        """Take the final state from a server's thread, in case the stream was cut before its end."""
        self.state, self.is_mid_step, self.has_next = state, False, False
        self.stages.finish_nodes()

    def final_state(self, output_keys: Collection[str] | None) -> Any:
        """The state, or a prebuilt agent's typed answer. A thread's state may hold an earlier turn's."""
        state = self.known_state
        if self.has_typed_answer:
            return state[_TYPED_ANSWER]
        if self.state is None and self._write_count > 1:
            self.run.warn("partial_result", _MERGED)
        if not (known := fields_of(state)) or not (isinstance(state, dict) or output_keys):
            return state
        hidden = {
            key
            for key, value in known.items()
            if key not in (output_keys or known)
            or _PRIVATE_KEY.fullmatch(str(key))
            or (key == _TYPED_ANSWER and value is not None)
        }
        return {key: value for key, value in known.items() if key not in hidden} if hidden else state

    @property
    def may_be_cut(self) -> bool:
        """A tool's output ends a run only with `return_direct`, which no part shows."""
        last = self.conversation.last_reply
        return bool(last and last.calls) and self.has_next is None and not self.has_typed_answer

    @property
    def known_state(self) -> Any:
        return self._writes if self.state is None else self.state

    @property
    def has_typed_answer(self) -> bool:
        answer = fields(self.known_state).get(_TYPED_ANSWER)
        has_changed = not self.shows_interrupts and answer != fields(self._first_state).get(_TYPED_ANSWER)
        return answer is not None and (_TYPED_ANSWER in self._written_keys or has_changed)

    def _task(self, namespace: Path, task: Json) -> None:
        self._has_tasks = True
        key = self.stages.enter([*namespace, f"{task['name']}:{task['id']}"]) or ""
        if "input" in task:
            self.begin(task["input"])
            for call_id in _calls_given(task["input"]) or list(
                self._calls if task["name"] == "tools" else ()
            ):
                self._start_call(call_id, key)
        elif task.get("interrupts"):
            self.interrupt(task["interrupts"])
        elif task.get("error") is not None and not is_a(task["error"], "GraphBubbleUp"):
            self.is_mid_step = True
            self.stages.finish(key, "failed", str(task["error"]))
            if is_hook(key, "after"):
                self.conversation.take_back_last()
        else:
            self.stages.finish(key)

    def _updates(self, namespace: Path, updates: Json) -> None:
        self.shows_interrupts |= not namespace
        parent = self.stages.enter(namespace)
        for name, update in updates.items():
            if name == "__interrupt__":
                self.interrupt(update)
            elif name.startswith(_ERROR_HANDLER) or not name.startswith("__"):
                task = self.stages.task_named(name, parent)
                for message in self.node_ended((*namespace, task), update):
                    self._tools(message, task, parent)
                is_handler = name.startswith(_ERROR_HANDLER)  # like a cached task, it lacks a part of "tasks"
                if not self._has_tasks or "__metadata__" in updates or is_handler:
                    self.stages.finish(task)
                if not namespace:
                    self._keep(update)

    def _keep(self, update: Any) -> None:
        self.is_mid_step = self.state is not None and update is not None
        for write in update if isinstance(update, list) and all(map(fields, update)) else [update]:
            if isinstance(write, dict):
                self._writes = fields(self._writes) | write
                self._write_count += bool(write.keys() - {"messages"})
            elif write is not None:  # an `@entrypoint` may return anything
                self._writes, self._write_count = write, 1

    def _values(self, state: Any) -> None:
        if "__interrupt__" in fields(state):  # from a server
            self.interrupt(state["__interrupt__"])
            return
        self.begin(state)
        self.conversation.take_state(state)
        self.state, self.is_mid_step = state, False

    def _streamed(self, message: Json, metadata: Json, so_far: str | None = None) -> None:
        path = path_in(metadata)
        parent, task = self.stages.enter(path[:-1]), self.stages.enter(path)
        self.run.identify(session_id=metadata.get("thread_id"))
        if call_id := metadata.get("lc_tool_call_id"):
            self._start_call(call_id, task)
        if "event" in message:  # of "v3"
            self.conversation.take_chunk(metadata["run_id"], _as_chunk(message), metadata)
        elif message.get("type") == "AIMessageChunk" and not so_far:
            self.conversation.take_chunk(message.get("id") or path[-1], message, metadata)
        elif role_of(message) == "ai":
            self.conversation.take_message(message, metadata, so_far=so_far)
        self._tools(message, task, parent)

    def _tools(self, message: Json, task: str | None, parent: str | None) -> None:
        """A call stands under the node that runs it. Without "tasks", that is unknown until it has ended."""
        for call in message.get("tool_calls") or ():
            if call.get("id") and call.get("name") and call["id"] not in self.stages:
                self._calls[call["id"]] = call
                if not self._has_tasks:
                    self._start_call(call["id"], parent)
        if role_of(message) == "tool" and (call_id := message.get("tool_call_id")):
            self._start_call(call_id, task if self._has_tasks else parent, message.get("name") or "Tool")
            failed = message.get("status") == "error"
            self.stages.finish(call_id, "failed" if failed else "done", message["content"])

    def _start_call(self, call_id: str, parent: str | None, name: str | None = None) -> None:
        call = self._calls.pop(call_id, {})
        if name := call.get("name", name):
            self.stages.start(call_id, name, parent, "tool", call.get("args"))


def actions_in(interrupt: Any) -> list[Json]:
    """The tool calls in the value of an interrupt from `HumanInTheLoopMiddleware`, in either of its modes."""
    match interrupt:
        case {"action_requests": [*actions], "review_configs": _}:
            return actions
        case {"type": "tool_approval", "name": _}:
            return [interrupt]
    return []


def question_in(interrupt: Any) -> str | None:
    """The words in an interrupt's value that are meant for a person. The rest may be a tool's arguments."""
    asked = fields(interrupt).get("question") or fields(interrupt).get("message") or interrupt
    return asked if isinstance(asked, str) else None


def _as_chunk(event: Json) -> Json:
    """`version="v3"` sends a reply as events."""
    match event:
        case {"event": "message-start"}:
            return {"id": event.get("id") or event.get("message_id")}
        case {"delta": {"type": "text-delta", "text": text}}:
            return {"content": text}
        case {"event": "content-block-finish", "content": {"type": "refusal"} as block}:
            return {"content": [block]}
        case {"event": "message-finish"}:
            metadata, usage = event.get("metadata"), event.get("usage")
            return {"response_metadata": metadata, "usage_metadata": usage, "chunk_position": "last"}
    return {}


def _calls_given(task_input: Any) -> list[str]:
    """The prebuilt agents send each call to a task of its own."""
    given = task_input if isinstance(task_input, list) else [fields(task_input).get("tool_call")]
    return [call["id"] for call in map(fields, given) if call.get("type") == "tool_call"]
