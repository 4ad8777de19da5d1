"""A run's AI messages, and which of them are its text. The same one comes in several modes, and counts once.

While a model writes, nothing shows whether it answers, grades or is about to fail. That shows when its node
ends, by where the node has put its text. A reply that is probably no answer is held back until then.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from io import StringIO

from progress_core.dialects.frameworks.langgraph.messages import reason_of, text_of, usage_of
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.reasons import outcome_of
from progress_core.dialects.transcript import Transcript

Path = tuple[str, ...]  # tasks, from the outermost inwards


class Kept(IntEnum):
    """Where a node put a reply. Only the replies in the best place that the run has used are its text."""

    TAKEN_BACK = -1
    NOWHERE = 0
    IN_STATE = 1
    IN_CONVERSATION = 2


@dataclass(eq=False)
class Reply:
    path: Path
    step: Hashable
    is_answer: bool  # it is not from inside a tool, or from a node that `text_from` leaves out
    by_model: bool
    text: StringIO = field(default_factory=StringIO)
    usage: Counter[str] = field(default_factory=Counter)
    ids: set[str] = field(default_factory=set)
    has_ended: bool = False
    is_shown: bool = False
    kept: Kept | None = None  # until its node has ended
    provider: str | None = None
    reason: str | None = None
    calls: dict[str, str] = field(default_factory=dict)  # each tool's name, by the id of its call
    has_invalid_call: bool = False
    in_place_of: "Reply | None" = None  # the model's reply in the node that wrote this message
    stand_in: str | None = None  # its kind, if the framework wrote it in the model's place
    held_for: int = 0  # it shows only once a node at most this deep has put it in the conversation

    @property
    def has_text(self) -> bool:
        return bool(self.text.tell()) and not self.text.getvalue().isspace()


class Replies:
    """Each reply is a part of the text, since parallel nodes stream at once."""

    def __init__(self, run: Transcript) -> None:
        self.all: list[Reply] = []
        self.step: Hashable = None  # of the outermost graph, where the stream tells
        self.extra_usage: Counter[str] = Counter()  # what the nodes' own code has reported
        self._run = run
        self._by_id: dict[str, Reply] = {}
        self._by_text: dict[str, Reply] = {}
        self._latest: dict[Path, Reply] = {}  # the model's, in each task
        self._unsettled: dict[tuple[Path, str], list[Reply]] = defaultdict(list)  # by namespace and node
        self._kept: dict[Kept, set[Reply]] = {Kept.IN_STATE: set(), Kept.IN_CONVERSATION: set()}
        self._least = self._best = Kept.NOWHERE
        self._usage: Counter[str] = Counter()

    def find(self, message: Json) -> Reply | None:
        """Also finds the original of a node's copy, which has the same text, another id and no usage."""
        is_copy = not message.get("usage_metadata") and not message.get("tool_calls")
        return self.with_id(message.get("id")) or (self._by_text.get(text_of(message)) if is_copy else None)

    def with_id(self, key: str | None) -> Reply | None:
        return self._by_id.get(key or "")

    def latest_in(self, path: Path) -> Reply | None:
        return self._latest.get(path)

    def begin(self, key: str | None, path: Path, *, is_answer: bool, by_model: bool = True) -> Reply:
        self.all.append(reply := Reply(path, self.step, is_answer, by_model))
        self.name(reply, key)
        for depth, task in enumerate(path):
            self._unsettled[path[:depth], node_of(task)].append(reply)
        if by_model and is_answer:
            if (before := self._latest.get(path)) and not before.has_ended:
                self.keep(before, Kept.TAKEN_BACK)  # a failed try. If it only runs alongside, it comes back.
            self._latest[path] = reply
        return reply

    def name(self, reply: Reply, key: str | None) -> None:
        if key:
            self._by_id[key] = reply
            reply.ids.add(key)

    def streaming(self, key: str, path: Path, *, is_answer: bool) -> Reply:
        """A chunk's reply. Some providers name only a few chunks, and LangChain names the rest."""
        if (reply := self.with_id(key)) is None:
            reply = self._latest.get(path) if is_answer else None
            if not reply or reply.has_ended or _is_langchains(key) in map(_is_langchains, reply.ids):
                return self.begin(key, path, is_answer=is_answer)
            self.name(reply, key)
        return reply

    def add_chunk(self, reply: Reply, chunk: Json) -> None:
        if reply.kept == Kept.TAKEN_BACK and not reply.has_ended:
            self.keep(reply, None)
        self._count(reply, reply.usage + usage_of(chunk))
        self._hold_if_json(reply, delta := text_of(chunk))
        reply.text.write(delta)
        if delta and reply.is_shown:
            self._run.text(delta, part=reply)
        elif delta:
            self._refresh(reply)
        reply.calls |= {call["id"]: call["name"] for call in chunk.get("tool_calls") or () if call.get("id")}
        self._note(reply, chunk, ends=chunk.get("chunk_position") == "last")

    def add_whole(self, reply: Reply, whole: Json, *, ends: bool = True) -> None:
        """Take all of a message so far. It replaces what was streamed, which a guard may have rewritten."""
        self.name(reply, whole.get("id"))
        self._count(reply, usage_of(whole) or reply.usage)
        if (text := text_of(whole)) != reply.text.getvalue():
            self._hold_if_json(reply, text)
            reply.text = StringIO()
            reply.text.write(text)
            if reply.is_shown:
                self._run.text("" if self._is_hidden(reply) else text, part=reply, replace=True)
        self._refresh(reply)
        if "tool_calls" in whole:
            reply.calls = {call["id"]: call["name"] for call in whole["tool_calls"] or () if "name" in call}
            reply.has_invalid_call = bool(whole.get("invalid_tool_calls"))
        self._note(reply, whole, ends=ends)

    def hold(self, reply: Reply, depth: int) -> None:
        if self._run.text_from is None and depth and reply.path[0]:
            reply.held_for = min(reply.held_for or depth, depth)

    def keep(self, reply: Reply, kept: Kept | None, depth: int = 1) -> None:
        """A sub-graph's reply is kept anew by each node around it, and may so lose its place."""
        reply.kept = kept
        if kept == Kept.IN_CONVERSATION and depth <= reply.held_for:
            reply.held_for = 0
        for replies in self._kept.values():
            replies.discard(reply)
        if kept and kept in self._kept and reply.is_answer and not reply.stand_in:
            self._kept[kept if reply.text.tell() else Kept.IN_STATE].add(reply)
        self._find_best()
        self._refresh(reply)

    def expect_messages(self) -> None:
        """The graph has a conversation, so a reply that is kept nowhere is not its answer."""
        self._least = Kept.IN_STATE
        self._find_best()

    def _find_best(self) -> None:
        best = max([self._least, *(place for place, replies in self._kept.items() if replies)])
        if best != self._best:
            self._best = best
            for reply in self.all:
                self._refresh(reply)

    def settle(self, task: Path, in_conversation: Sequence[Reply], strings: Iterable[str]) -> None:
        """A node has ended. `task` is a guess where the stream gives only the node's name."""
        if not (waiting := self._unsettled.pop(node := (task[:-1], node_of(task[-1])), None)):
            return
        depth, written = len(task), list(strings)
        places = {reply: _place_of(reply, in_conversation, written) for reply in waiting}
        tasks = {reply.path[:depth] for reply in waiting}
        ended = {reply.path[:depth] for reply, place in places.items() if place > Kept.NOWHERE}
        ended = ended or (tasks if len(tasks) == 1 else {task})
        for reply, place in sorted(places.items(), key=lambda each: each[1]):
            if reply.path[:depth] not in ended:
                self._unsettled[node].append(reply)
            elif reply.kept != Kept.TAKEN_BACK or place == Kept.IN_CONVERSATION:
                self.keep(reply, place, depth)

    def report_usage(self) -> None:
        total = self._usage + self.extra_usage
        self._run.usage(input_tokens=total["input"], output_tokens=total["output"])

    def counts(self, reply: Reply) -> bool:
        """Whether a reply is the main agent's, and stands."""
        needed = self._best if self._run.text_from is None else Kept.NOWHERE
        return reply.is_answer and (reply.kept is None or reply.kept >= needed)

    def _hold_if_json(self, reply: Reply, beginning: str) -> None:
        """Nothing else marks structured output, which is how graders and routers mostly reply."""
        if reply.kept is None and not reply.is_shown and beginning.lstrip().startswith("{"):
            self.hold(reply, 1)

    def _is_hidden(self, reply: Reply) -> bool:
        return not self.counts(reply) or bool(reply.held_for) or reply.stand_in not in (None, "hook")

    def _refresh(self, reply: Reply) -> None:
        if (is_shown := not self._is_hidden(reply) and reply.has_text) != reply.is_shown:
            reply.is_shown = is_shown
            self._run.text(reply.text.getvalue() if is_shown else "", part=reply, replace=True)

    def _note(self, reply: Reply, sent: Json, *, ends: bool) -> None:
        metadata = fields(sent.get("response_metadata"))
        if reply.is_answer:
            self._run.identify(model=metadata.get("model_name") or metadata.get("model"))
        reply.provider = metadata.get("model_provider") or reply.provider
        if (reason := reason_of(sent)) and outcome_of(reply.reason) != "failed":  # "stop" follows a refusal
            reply.reason = reason
        if ends or (reason and outcome_of(reason) != "unknown"):
            reply.has_ended = True
            if reply.text.tell():
                self._by_text[reply.text.getvalue()] = reply

    def _count(self, reply: Reply, usage: Counter[str]) -> None:
        if usage != reply.usage:
            self._usage += usage
            self._usage -= reply.usage
            reply.usage = usage
            self.report_usage()


def node_of(task: str) -> str:
    return task.rpartition(":")[0] or task


def _place_of(reply: Reply, in_conversation: Sequence[Reply], written: list[str]) -> Kept:
    if reply in in_conversation:
        return Kept.IN_CONVERSATION
    if not reply.has_ended:
        return Kept.TAKEN_BACK
    text = reply.text.getvalue().strip()
    return Kept.IN_STATE if text and any(text in each for each in written) else Kept.NOWHERE


def _is_langchains(key: str) -> bool:
    return key.startswith(("lc_run-", "run-"))
