"""Who wrote each AI message: the main agent's model, another model, a node, or an earlier turn."""

from typing import Any

from progress_core.dialects.frameworks.langgraph.endings import is_hook, stand_in_by_wording
from progress_core.dialects.frameworks.langgraph.messages import (
    REMOVE_ALL,
    messages_in,
    reason_of,
    role_of,
    strings_in,
    text_of,
    writes_in,
)
from progress_core.dialects.frameworks.langgraph.replies import Kept, Path, Replies, Reply, node_of
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript

# Metadata of a model that runs inside a tool, or for a middleware such as the summariser
_HELPER_MARKS = frozenset({"lc_tool_call_id", "lc_internal_call", "lc_source"})
# `ToolNode` and the prebuilt agents say "tools". A model in the entry's node chooses the first edge.
_HELPER_NODES = frozenset({"tools", "__start__"})
_NO_TASK = ("",)


class Conversation:
    def __init__(self, run: Transcript) -> None:
        self.replies = Replies(run)
        self.answered: dict[str, bool] = {}  # by the id of each call that has an output: whether it worked
        self._asking: Reply | None = None  # the latest reply in the conversation
        self._text_from = run.text_from
        self._earlier: set[str] = set()  # of each message in the input: its id, or else its text
        self._tool_tasks: set[str] = set()
        self._agent_names: dict[str, str] = {}  # by task
        self._in_state: set[str] = set()
        self._state_count = 0
        self._has_messages_key = False  # then a message under another key is aside from the conversation

    def begin(self, state: Any) -> None:
        self._note_keys(state)
        if messages := messages_in(state):
            self.replies.expect_messages()
        self._earlier = {_key_of(each) for each in messages if role_of(each) != "human"} - {""}

    def begin_reply(self, key: str, metadata: Json) -> Reply:
        """The model's reply of this name, which may have begun already."""
        if reply := self.replies.with_id(key):
            return reply
        path = path_in(metadata)
        if not self._state_count and len(path) == 1:
            self.replies.step = metadata.get("langgraph_step")
        if "lc_tool_call_id" in metadata:
            self._tool_tasks.add(path[-1])
        if name := metadata.get("lc_agent_name"):
            self._agent_names[path[-1]] = name
        in_hook = any(is_hook(task, "before", "after") for task in path)
        is_answer = self._speaks(path) and not in_hook and _HELPER_MARKS.isdisjoint(metadata)
        reply = self.replies.streaming(key, path, is_answer=is_answer)
        if self._asking and not self._asking.calls.keys() <= self.answered.keys():  # so this is in a tool
            self.replies.hold(reply, len(self._asking.path))
        return reply

    def take_chunk(self, key: str, chunk: Json, metadata: Json) -> None:
        self.replies.name(reply := self.begin_reply(key, metadata), chunk.get("id"))
        self.replies.add_chunk(reply, chunk)

    def take_message(self, message: Json, metadata: Json, *, so_far: str | None = None) -> None:
        """The "messages" mode also sends what a model did not stream, and what a node wrote itself."""
        if so_far == "partial" or "ls_model_type" in metadata:
            reply = self.begin_reply(message.get("id") or path_in(metadata)[-1], metadata)
            self.replies.add_whole(reply, message, ends=so_far != "partial")
        elif not self._is_earlier(message):
            self._written(message, path_in(metadata), in_agent=is_in_agent(metadata), is_alone=True)

    def take_update(self, task: Path, update: Any, *, in_agent: bool = False) -> list[Json]:
        """Take what a node wrote, and give its new messages."""
        messages = messages_in(update)
        self._take_removals(messages)
        new, kept = self._new(messages, task), []
        for message in new:
            if role_of(message) == "ai":
                kept.append(
                    reply := self._written(message, task, in_agent=in_agent, is_last=message is new[-1])
                )
                if is_hook(task[-1], "after"):
                    self.replies.keep(reply, Kept.IN_CONVERSATION)
        if is_hook(task[-1], "after") and dict(writes_in(update)).get("jump_to") == "end":
            self._take_stop(kept)
        is_tool = bool(new) and all(role_of(message) == "tool" for message in new)
        if is_tool:
            self.replies.expect_messages()
        self._note_keys(update)
        if self._has_messages_key:
            main = messages_in([{key: value} for key, value in writes_in(update) if key == "messages"])
            kept = [reply for reply in map(self.replies.find, main) if reply and reply in kept]
        self.replies.settle(task, kept, () if is_tool else strings_in(update))
        self._asking = next((it for it in reversed(kept) if it.is_answer and not it.held_for), self._asking)
        return new

    def take_state(self, state: Any) -> None:
        """The outermost graph has finished a step. Of its known messages, only the last is read again."""
        messages = messages_in(state)
        fresh = [each for each in messages if each is messages[-1] or _key_of(each) not in self._in_state]
        self._in_state.update(map(_key_of, fresh))
        for message in self._new(fresh, _NO_TASK):
            if role_of(message) == "ai":
                reply = self._written(message, _NO_TASK)
                if reply.kept is None or (reply.kept == Kept.NOWHERE and message is messages[-1]):
                    self.replies.keep(reply, Kept.IN_CONVERSATION)
        self._state_count += 1
        self.replies.step = "state", self._state_count

    def take_final_state(self, state: Any) -> None:
        """A server's stream may have been cut before it, and a hook may have changed a message in place."""
        messages = messages_in(state)
        last = max((index for index, each in enumerate(messages) if role_of(each) == "ai"), default=0)
        self.take_state({"messages": messages[last:]})

    def take_paused_reply(self, state: Any) -> None:
        """A resumed run may only approve the reply from before its pause, which then is its answer.

        The paused run has shown its text, and counted its tokens.
        """
        self._earlier.clear()
        if paused := [each for each in self._new(messages_in(state), _NO_TASK) if role_of(each) == "ai"]:
            reply = self.replies.begin(None, _NO_TASK, is_answer=True)
            reply.kept, reply.held_for = Kept.IN_CONVERSATION, 1
            self.replies.add_whole(reply, paused[-1] | {"usage_metadata": None})

    def take_back_last(self) -> None:
        """A guard has refused the model's latest reply."""
        if reply := next((it for it in reversed(self.replies.all) if it.is_answer and it.by_model), None):
            self.replies.keep(reply, Kept.TAKEN_BACK)

    def take_back_unfinished(self) -> None:
        """A guard has raised, so nothing stands that a node has yet to write."""
        for reply in self.replies.all:
            if reply.kept is None:
                self.replies.keep(reply, Kept.TAKEN_BACK)

    @property
    def last_reply(self) -> Reply | None:
        return next(filter(self.replies.counts, reversed(self.replies.all)), None)

    def is_reply(self, message: Json) -> bool:
        """Whether an AI message in the state is the main agent's, of this run."""
        reply = None if self._is_earlier(message) else self.replies.find(message)
        return reply is not None and self.replies.counts(reply)

    def has_model_reply(self, messages: list[Json]) -> bool:
        return any(reply and reply.by_model for reply in map(self.replies.find, messages))

    def _new(self, messages: list[Json], task: Path) -> list[Json]:
        """A sub-graph writes its whole conversation. What is unknown before a known reply in it is old."""
        new: list[Json] = []
        known_count = 0
        for message in messages:
            role, known = role_of(message), self.replies.find(message)
            if role == "tool":
                self.answered[message.get("tool_call_id") or ""] = message.get("status") != "error"
            if role == "ai" and known:
                del new[known_count:]
            elif role == "ai" and message.get("tool_calls") and is_hook(task[-1], "after"):
                self._earlier.add(message.get("id") or "?")  # it was approved, and this is the resumed run
            if role in ("ai", "tool") and not self._is_earlier(message):
                new.append(message)
                known_count = len(new) if role == "ai" and known else known_count
        return new

    def _written(
        self,
        message: Json,
        task: Path,
        *,
        in_agent: bool = False,
        is_last: bool = False,
        is_alone: bool = False,
    ) -> Reply:
        """The reply for an AI message that a node has put in the state.

        `is_alone` says that the node's other messages are not known yet: this may be an example in a prompt.
        """
        replies, speaks = self.replies, self._speaks(task)
        by_model = bool(
            message.get("response_metadata") or message.get("usage_metadata") or reason_of(message)
        )
        reply = replies.find(message)
        if reply is None:
            by_model |= str(message.get("id")).startswith("lc_run-")
            original = replies.latest_in(task)
            reply = replies.begin(None, task, is_answer=speaks, by_model=False)
            reply.by_model, reply.in_place_of = by_model, None if by_model else original
            if not by_model and (is_hook(task[-1], "before") or (in_agent and not original)):
                reply.stand_in = "hook"
            if is_alone and not by_model:
                replies.hold(reply, len(task))
        elif message.get("id") not in reply.ids:  # a copy says nothing of calls or of how the reply ended
            message = {key: message.get(key) for key in ("id", "content")}
        elif reply.calls and not message.get("tool_calls") and is_hook(task[-1], "after"):
            reply.stand_in = "hook"
        if not (message.get("response_metadata") or text_of(message) == reply.text.getvalue()):
            reply.stand_in = stand_in_by_wording(text_of(message)) or reply.stand_in
        if is_last:  # a node may make a helper's reply its answer, and any node may be named "tools"
            reply.is_answer |= speaks or (len(task) == 1 and self._text_from is None)
        reply.is_answer |= bool(reply.stand_in) and not self._is_helper(task)  # whatever `text_from` says
        replies.add_whole(reply, message)
        return reply

    def _take_stop(self, written: list[Reply]) -> None:
        """A hook ends the run after the model's reply. Any words of its own replace that reply."""
        if written and not written[-1].by_model and not written[-1].stand_in:
            written[-1].stand_in = "hook"
            self.take_back_last()

    def _take_removals(self, messages: list[Json]) -> None:
        """Trimming the history also removes messages, so only the latest reply counts as taken back."""
        removed = {each.get("id") for each in messages if role_of(each) == "remove"}
        standing = (
            [reply for reply in self.replies.all if reply.kept == Kept.IN_CONVERSATION] if removed else []
        )
        if standing and (REMOVE_ALL in removed or removed & standing[-1].ids):
            is_written_again = standing[-1] in map(self.replies.find, messages) and REMOVE_ALL in removed
            if not is_written_again:
                self.replies.keep(standing[-1], Kept.TAKEN_BACK)

    def _note_keys(self, state: Any) -> None:
        self._has_messages_key |= any(key == "messages" for key, _ in writes_in(state))

    def _is_earlier(self, message: Json) -> bool:
        return message.get("id") in self._earlier or text_of(message) in self._earlier

    def _speaks(self, path: Path) -> bool:
        """Whether a task's text is the main agent's."""
        names = {*map(node_of, path), self._agent_names.get(path[-1])}
        if is_hook(path[-1], "before", "after"):
            names.add("model")
        return not self._is_helper(path) and (
            self._text_from is None or not self._text_from.isdisjoint(names)
        )

    def _is_helper(self, path: Path) -> bool:
        return path[-1] in self._tool_tasks or not _HELPER_NODES.isdisjoint(map(node_of, path))


def path_in(metadata: Json) -> Path:
    return tuple(fields(metadata).get("langgraph_checkpoint_ns", "").split("|"))


def is_in_agent(metadata: Json) -> bool:
    """Whether this is the node of `create_agent` in which its model runs."""
    return (
        metadata.get("ls_integration") == "langchain_create_agent"
        and metadata.get("langgraph_node") == "model"
    )


def _key_of(message: Json) -> str:
    return str(message.get("id") or message.get("tool_call_id") or text_of(message))
