"""What LangGraph's stream modes say about a run. Each mode tells a part, and any of them may be off."""

from collections.abc import Sequence
from typing import Any

from progress_core.dialects.frameworks.langgraph.messages import Messages, messages_in, role_of, text_of
from progress_core.dialects.frameworks.langgraph.stages import Stages
from progress_core.dialects.frameworks.objects import fields_of, is_a
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript

_TOOL_NODE = "tools"  # as `ToolNode` and the prebuilt agents name it
_MERGED = 'The result is merged from updates, without reducers. For the state, stream "values" too.'


class Graph:
    def __init__(self, run: Transcript) -> None:
        self.run = run
        self.stages = Stages(run)
        self.messages = Messages(run)
        self.waiting_for: str | None = None  # what an interrupt asks
        self.shows_interrupts = False
        self.is_mid_step = False  # more has to follow: the state after an update, or an exception
        self.state: Any = None
        self._writes: Any = None  # each key's last write, in place of the state
        self._write_count = 0
        self._has_tasks = False
        self._earlier: set[str] | None = None  # of each message in the input: its id, or else its text
        self._calls: dict[str, Json] = {}  # those that a model has asked for, until they start
        self._metadata: dict[str, Json] = {}  # by message id

    def read(self, mode: str, namespace: Sequence[str], data: Any) -> None:
        match mode:
            case "tasks":
                self._task(namespace, data)
            case "updates":
                self._updates(namespace, data)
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
            case "metadata":
                self.run.identify(session_id=data.get("thread_id"))

    def begin(self, state: Any) -> None:
        """Take the run's input, whose messages are no part of its answer."""
        if self._earlier is None:
            self._earlier = {message.get("id") or text_of(message) for message in messages_in(state)} - {""}

    def interrupt(self, interrupts: Sequence[Any]) -> None:
        """There are none at a static breakpoint. A value that is not text may hold a tool's arguments."""
        values = [each.get("value") if isinstance(each, dict) else each.value for each in interrupts]
        asked = [fields(value).get("question") or fields(value).get("message") or value for value in values]
        if question := " ".join(each for each in asked if isinstance(each, str)):
            self.waiting_for = f"The graph is waiting for input: {question}"
        self.waiting_for = self.waiting_for or "The graph is waiting for input."

    def take_answer(self, update: Any, *, is_answer: bool) -> list[Json]:
        """Take the AI messages that a node wrote, and give its new messages.

        A sub-graph writes its whole conversation. What stands before a known message in it is not new.
        """
        new: list[Json] = []
        for message in messages_in(update):
            if role_of(message) == "ai" and self.messages.has_had(message):
                new.clear()
            if {message.get("id"), text_of(message)}.isdisjoint(self._earlier or ()):
                new.append(message)
        for message in new:
            if role_of(message) == "ai":
                self.messages.add_whole(message.get("id"), message, is_answer=is_answer)
        return new

    def catch_up(self, state: Any) -> None:
        """Take the final state from a server's thread, in case the stream was cut before its end."""
        self.state, self.is_mid_step = state, False
        self.stages.finish_nodes()
        self.take_answer({"messages": messages_in(state)[-1:]}, is_answer=True)

    def final_state(self) -> Any:
        if self.state is not None:
            return self.state
        if self._write_count > 1:
            self.run.warn("partial_result", _MERGED)
        return self._writes

    def _task(self, namespace: Sequence[str], task: Json) -> None:
        self._has_tasks = True
        key = self.stages.enter([*namespace, f"{task['name']}:{task['id']}"]) or ""
        if "input" in task:
            self.begin(task["input"])
            if task["name"] == _TOOL_NODE:
                for call_id in _calls_given(task["input"]) or list(self._calls):
                    self._start_call(call_id, key)
        elif task.get("interrupts"):
            self.interrupt(task["interrupts"])
        elif task.get("error") is not None and not is_a(task["error"], "GraphBubbleUp"):
            self.is_mid_step = True
            self.stages.finish(key, "failed", str(task["error"]))
        else:
            self.stages.finish(key)

    def _updates(self, namespace: Sequence[str], updates: Json) -> None:
        self.shows_interrupts |= not namespace
        parent = self.stages.enter(namespace)
        for name, update in updates.items():
            if name == "__interrupt__":
                self.interrupt(update)
            elif not name.startswith("__"):
                task = self.stages.task_named(name, parent)
                is_answer = not _is_in_a_tool([*namespace, name])
                messages = self.take_answer(update, is_answer=is_answer)
                for message in messages:
                    self._tools(message, task, parent)
                if not self._has_tasks or "__metadata__" in updates:  # a cached task has no end in "tasks"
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
        self.take_answer(state, is_answer=True)
        self.state, self.is_mid_step = state, False

    def _streamed(self, message: Json, metadata: Json, so_far: str | None = None) -> None:
        namespace = metadata.get("langgraph_checkpoint_ns", "").split("|")
        parent, task = self.stages.enter(namespace[:-1]), self.stages.enter(namespace)
        is_answer = not _is_in_a_tool(namespace)
        self.run.identify(session_id=metadata.get("thread_id"))
        if message.get("type") == "AIMessageChunk" and not so_far:
            self.messages.add_chunk(message.get("id") or namespace[-1], message, is_answer=is_answer)
        elif role_of(message) == "ai":
            self.messages.add_whole(message.get("id"), message, is_answer=is_answer, ends=so_far != "partial")
        self._tools(message, task, parent)

    def _tools(self, message: Json, task: str | None, parent: str | None) -> None:
        """A call stands under the node that runs it. Without "tasks", that is unknown until it has ended."""
        for call in message.get("tool_calls") or ():
            if call.get("id") and call.get("name") and call["id"] not in self.stages:
                self._calls[call["id"]] = call
                if not self._has_tasks:
                    self._start_call(call["id"], parent)
        if role_of(message) == "tool" and (call_id := message.get("tool_call_id")):
            self._start_call(call_id, task, message.get("name") or "Tool")
            failed = message.get("status") == "error"
            self.stages.finish(call_id, "failed" if failed else "done", message["content"])

    def _start_call(self, call_id: str, parent: str | None, name: str | None = None) -> None:
        call = self._calls.pop(call_id, {})
        if name := call.get("name", name):
            self.stages.start(call_id, name, parent, "tool", call.get("args"))


def _is_in_a_tool(namespace: Sequence[str]) -> bool:
    """A model that a tool calls does not speak for the main agent."""
    return any(task.partition(":")[0] == _TOOL_NODE for task in namespace)


def _calls_given(task_input: Any) -> list[str]:
    """The prebuilt agents send each call to a task of its own."""
    given = task_input if isinstance(task_input, list) else [fields(task_input).get("tool_call")]
    return [call["id"] for call in map(fields, given) if call.get("type") == "tool_call"]
