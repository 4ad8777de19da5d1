"""LangGraph: `stream`, `astream`, `stream_events` and `astream_events`, and a server's SSE.

None has a closing event, and an interrupted run ends just as a successful one does. A run succeeds only if
its iterator returned, or its server confirmed it, and an interrupt would have shown.
"""

from typing import Any

from pydantic_core import to_jsonable_python

from progress_core.dialects.base import Dialect
from progress_core.dialects.json_dialect import Json, fields, report_error
from progress_core.dialects.reasons import limit_reached
from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame

# Our own SSE frame, which the HTTP source adds once it has asked the server how the run ended.
RUN_STATUS = "agent-progress.run-status"
# Our own last part, in which the source says how the graph was called.
CALL = "agent-progress.call"

_NO_CLOSING_FRAME = "A LangGraph stream has no closing frame, so a whole run cannot be told from a cut one."
_WATCH_THE_URL = "Only its server can tell. It is asked when you watch its URL and the stream closes cleanly."
_ADD_UPDATES = (
    "These stream modes do not tell a finished graph from an interrupted one. "
    'Ask for stream_mode=["updates", "values", "messages", "tasks"]; "updates" is the one that tells. '
    'With version="v3", give transformers=[UpdatesTransformer].'
)
_ENDS_ON_A_TOOL = (
    "The run ended on a tool's output, with no reply after it. Only tool_details keeps that output."
)
_MAY_BE_CUT = (
    'These saved parts end on a tool\'s output, so they may be cut. The mode "checkpoints" would tell.'
)


class LangGraph(Dialect):
    name = "langgraph"

    def __init__(self, run: Transcript) -> None:
        # Every program asks this class about its first frame, and few need the rest.
        from progress_core.dialects.frameworks.langgraph.graph import Graph
        from progress_core.dialects.frameworks.langgraph.run_events import RunEvents

        super().__init__(run)
        self._graph = Graph(run)
        self._run_events = RunEvents(self._graph)
        self._is_remote = False  # then its iterator also returns when the connection is cut
        self._call: Json = {}

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        match _part_in(frame):
            case "metadata", _, data:
                return "run_id" in data and "attempt" in data
            case "messages", _, [_, {"langgraph_node": _}]:
                return True
            case "events", _, {"run_id": _, "parent_ids": list()}:
                return True
            case "updates" | "values" | "tasks" | "checkpoints" | "debug" | "custom", _, _ if isinstance(
                frame.data, tuple
            ):
                return True
            case "values" | "updates" | "messages" | "custom", _, _ if (
                fields(frame.data).get("type") == "event"
            ):
                return True
        return frame.name is None and frame.data.keys() >= {"type", "ns", "data"}

    def read(self, frame: Frame) -> None:
        mode, namespace, data = _part_in(frame)
        if not self._is_remote and (frame.size or mode == "metadata" or hasattr(frame.data, "event")):
            self._is_remote = True
            self.run.stop("unknown", f"{_NO_CLOSING_FRAME} {_WATCH_THE_URL}", hold=True)
        if mode == RUN_STATUS:
            self._confirm(data)
        elif mode == CALL and not self._is_remote:
            self._call = data
        elif mode == "error":
            self._server_error(data)
        elif mode == "events":
            self._run_events.read(data)
        else:
            self._graph.read(mode, namespace, data)
        if mode == "values" and (interrupts := _interrupts_beside(frame.data)):
            self._graph.interrupt(interrupts)
        if self._graph.waiting_for:  # held again after each frame, since parallel nodes go on
            self.run.stop("needs_input", self._graph.waiting_for, hold=True)

    def source_returned(self) -> None:
        if self._graph.waiting_for:
            self.run.stop("needs_input", self._graph.waiting_for)
        elif not self._is_remote and self._graph.shows_interrupts:
            self._finish()
        elif not self._is_remote:
            self.run.stop("unknown", _ADD_UPDATES)

    def source_raised(self, error: BaseException) -> None:
        self._end_by_exception([cls.__name__ for cls in type(error).__mro__])

    def _end_by_exception(self, names: list[Any]) -> bool:
        """Write the ending of an exception that is more than a failure. A server sends only its name."""
        if "PIIDetectionError" in names or "ModelRefusalError" in names:
            self._graph.conversation.take_back_unfinished()
        if "OpenAIModerationError" in names:
            self._graph.conversation.take_back_last()
        if "GraphRecursionError" in names:
            self.run.stop("truncated", "The graph reached its recursion limit.")
        elif "ModelCallLimitExceededError" in names:
            limit_reached(self.run, "requests")
        elif "ToolCallLimitExceededError" in names:
            limit_reached(self.run, "tool calls")
        elif "ContextOverflowError" in names:
            limit_reached(self.run, "context")
        elif "GraphDrained" in names:
            self.run.stop("cancelled", "The graph was drained before it finished.")
        else:
            return False
        return True

    def _server_error(self, error: Json) -> None:
        if self._end_by_exception([error.get("error")]):
            return
        if isinstance(error.get("error"), str) and error.get("message"):
            self.run.fail(error["message"], error["error"])
        else:
            report_error(self.run, error)

    def _confirm(self, answer: Json) -> None:
        """A cancelled run is `interrupted`. One that waits is a `success` whose thread is `interrupted`."""
        graph, status, thread = self._graph, answer.get("run"), fields(answer.get("thread"))
        has_finished = status == "success" and thread.get("status") == "idle"
        self.run.identify(session_id=thread.get("thread_id"))
        if has_finished and thread.get("values"):
            graph.catch_up(thread["values"])
        if status == "interrupted":
            self.run.stop("cancelled", "The run was cancelled on the server.")
        elif status in ("error", "timeout"):
            self.run.fail(f"The server says that the run ended with the status {status}.", status)
        elif graph.waiting_for or (status == "success" and thread.get("status") == "interrupted"):
            self.run.stop("needs_input", graph.waiting_for or "The graph is waiting for input.")
        elif has_finished:
            if not graph.shows_interrupts:  # then nothing has told of the nodes' ends
                graph.stages.finish_nodes()
            self._finish()
        else:
            state = f"Its thread is {thread.get('status')}." if thread else f"The run is {status}."
            problem = answer.get("problem") or state
            self.run.stop("unknown", f"{_NO_CLOSING_FRAME} The server did not confirm the ending. {problem}")

    def _finish(self) -> None:
        """The graph ran to its end, uninterrupted."""
        from progress_core.dialects.frameworks.langgraph.endings import end_if_unanswered

        graph, conversation = self._graph, self._graph.conversation
        if self._call.get("is_resumed") and conversation.last_reply is None:
            conversation.take_paused_reply(graph.known_state)
        else:
            conversation.take_final_state(graph.known_state)
        if graph.is_mid_step or graph.has_next or graph.stages.running_nodes:
            self.run.stop("unknown", "The stream ended while the graph still had work to do.")
        elif graph.handled:
            self.run.fail(
                f"The node {graph.handled} failed, and its error handler ended the run.", "node_failed"
            )
        elif not end_if_unanswered(self.run, conversation.replies, conversation.answered):
            self._succeed()

    def _succeed(self) -> None:
        from progress_core.dialects.frameworks.langgraph.messages import without_conversation

        graph, conversation = self._graph, self._graph.conversation
        if graph.own_result is not None:
            self.run.succeed(graph.own_result)
        elif self._call.get("is_saved") and graph.may_be_cut:
            self.run.stop("unknown", _MAY_BE_CUT)
        elif (state := graph.final_state(self._call.get("output_keys"))) is not None:
            result = _as_json(state)
            if not (self.run.tool_details or graph.has_typed_answer):
                result = without_conversation(result, conversation.is_reply)
                if (last := conversation.last_reply) and fields(result).keys() == {"messages"}:
                    if last.calls:
                        self.run.warn("empty_result", _ENDS_ON_A_TOOL)
                    elif not last.has_text:
                        self.run.warn("empty_result", "The run succeeded, but the model's reply has no text.")
            self.run.succeed(result, assembled=True)
        elif any(reply.is_shown for reply in conversation.replies.all):
            self.run.succeed()
        else:
            self.run.stop("unknown", 'The graph finished with no output. For its state, stream "values" too.')


def _part_in(frame: Frame) -> tuple[str, Any, Any]:
    """A frame's mode, namespace and data."""
    match frame.name, frame.data:
        case None, {"type": mode, "ns": namespace, "data": data}:
            return mode, namespace, data
        case None, {
            "type": "event",
            "method": mode,
            "params": {"namespace": namespace, "data": data},
        }:  # "v3"
            return mode, namespace, data
        case None, {"event": str() as name} if name.startswith("on_"):
            return "events", (), frame.data
        case None, ((*namespace,), str() as mode, data):  # this and the next two are what version="v1" gives
            return mode, namespace, data
        case None, (_, {"langgraph_node": _}):
            return "messages", (), frame.data
        case (None, (str() as name, data, *_)) | (str() as name, data):  # also a `StreamPart`, and SSE
            mode, *namespace = name.split("|")
            return "error" if mode == "message" and "error" in data else mode, namespace, data
    return "", (), None


def _interrupts_beside(part: Any) -> Any:
    return fields(fields(part).get("params", part)).get("interrupts")


def _as_json(state: Any) -> Any:
    """A state may hold anything, such as a connection."""
    return to_jsonable_python(state, bytes_mode="base64", fallback=lambda value: f"<{type(value).__name__}>")
