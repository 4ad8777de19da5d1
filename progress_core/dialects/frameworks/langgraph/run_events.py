"""`astream_events`: the start, output and end of every runnable in a graph."""

from typing import Any

from progress_core.dialects.frameworks.langgraph.conversation import is_in_agent, path_in
from progress_core.dialects.frameworks.langgraph.graph import Graph
from progress_core.dialects.frameworks.objects import fields_of, is_a
from progress_core.dialects.json_dialect import Json, fields


class RunEvents:
    """Nodes and tools become stages, known by their run ids. Other runnables do not."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._tasks: set[str] = set()
        self._node_names: set[str] = set()
        self._tools: set[str] = set()

    def read(self, event: Json) -> None:
        graph, run_id, data = self._graph, event["run_id"], event["data"]
        metadata = event["metadata"]
        match event["event"].removeprefix("on_").rsplit("_", 1):
            case "chain", "start":
                self._chain_started(event)
            case "chain", "stream" if "langgraph_node" not in event["metadata"]:
                self._graph_chunk(data["chunk"])
            case "tool" | "retriever", "start":
                self._tools.add(run_id)
                graph.stages.start(run_id, event["name"], self._parent_of(event), "tool", data.get("input"))
            case "chat_model", part:
                self._model_event(part, event)
            case "custom", "event":
                graph.native(event["name"], data, self._parent_of(event))
            case "tool" | "retriever", "end":
                message = fields_of(output := data.get("output"))
                status = message.get("status") if message.get("type") == "tool" else None
                details = message.get("content", output)
                graph.stages.finish(run_id, "failed" if status == "error" else "done", details)
            case "chain", "end" if run_id in graph.stages:
                graph.node_ended(path_in(metadata), data.get("output"), in_agent=is_in_agent(metadata))
                graph.stages.finish(run_id)
            case _, "error":
                self._raised(run_id, data.get("error"))
        if not event["parent_ids"]:
            self._root(event)

    def _model_event(self, part: str, event: Json) -> None:
        conversation, metadata, data = self._graph.conversation, event["metadata"], event["data"]
        if not self._tools.isdisjoint(event["parent_ids"]) or "nostream" in event.get("tags", ()):
            metadata = metadata | {"lc_internal_call": True}
        reply = conversation.begin_reply(f"lc_run--{event['run_id']}", metadata)
        if part == "stream":
            conversation.replies.add_chunk(reply, fields_of(data["chunk"]))
        elif part == "end":
            conversation.replies.add_whole(reply, fields_of(data["output"]))

    def _root(self, event: Json) -> None:
        """It also ends in the usual way after an interrupt."""
        graph, metadata = self._graph, event["metadata"]
        graph.is_mid_step = not event["event"].endswith("_end")
        if event["event"].endswith("_start"):
            graph.begin(event["data"].get("input"))
            graph.run.identify(session_id=metadata.get("thread_id"))
        elif not graph.is_mid_step:
            graph.state = event["data"].get("output")
            if not self._tasks and metadata.get("ls_integration") != "langgraph":
                graph.shows_interrupts = True  # a plain LangChain runnable has none

    def _chain_started(self, event: Json) -> None:
        """A node is the first runnable of its task."""
        task, name = map(event["metadata"].get, ("langgraph_checkpoint_ns", "langgraph_node"))
        if task and task not in self._tasks and name != "__start__":
            self._tasks.add(task)
            self._node_names.add(name)
            self._graph.stages.start(event["run_id"], name, self._parent_of(event))

    def _parent_of(self, event: Json) -> str | None:
        return next((each for each in reversed(event["parent_ids"]) if each in self._graph.stages), None)

    def _graph_chunk(self, chunk: Any) -> None:
        """A chunk of the graph's own stream. Its mode is "updates", unless the caller chose others."""
        match chunk:
            case {"type": "custom", "data": data} | (*_, "custom", data):
                self._graph.read("custom", (), data)
                return
            case {"type": "updates", "data": updates} | (*_, "updates", updates) | ((*_,), updates) | updates:
                names = fields(updates).keys()
        if "__interrupt__" in names:
            self._graph.interrupt(updates["__interrupt__"])
        elif "__metadata__" in names or (names and names <= self._node_names):  # a cached node never starts
            self._graph.shows_interrupts = True

    def _raised(self, run_id: str, error: Any) -> None:
        if is_a(error, "GraphInterrupt"):
            self._graph.interrupt(error.args[0])
        elif is_a(error, "ParentCommand"):  # a handoff to a node of the parent graph
            self._graph.stages.finish(run_id)
        else:
            self._graph.stages.finish(run_id, "failed", str(error))
