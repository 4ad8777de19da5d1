"""LangGraph finishes normally whatever its model did. So the last reply decides, unless it is a stand-in."""

import re
from collections.abc import Mapping

from progress_core.dialects.frameworks.gemini import REASONS
from progress_core.dialects.frameworks.langgraph.replies import Kept, Replies, Reply, node_of
from progress_core.dialects.frameworks.objects import (
    end_on_a_failed_tool,
    end_without_reason,
    lacks_its_reason,
)
from progress_core.dialects.reasons import asks_for_a_tool, conclude, limit_reached, outcome_of
from progress_core.dialects.transcript import Transcript

# What LangChain's middleware and LangGraph's prebuilt agent write as if the model had.
_WORDINGS = {
    "requests": r"Model call limits exceeded: (thread|run) limit \(\d+/\d+\).*",
    "tool calls": r"(Tool|'.+' tool) call limit reached: (thread|run) limit exceeded .*",
    "steps": r"Sorry, need more steps to process this request\.",
    "retries": r"Model call failed after \d+ attempts? with \w+: .*",
}


def stand_in_by_wording(text: str) -> str | None:
    return next((kind for kind, words in _WORDINGS.items() if re.fullmatch(words, text, re.DOTALL)), None)


def is_hook(task: str, *when: str) -> bool:
    """Whether this is a node of `create_agent`'s middleware, which runs "before" or "after" the model."""
    return node_of(task).endswith(tuple(f".{each}_{what}" for each in when for what in ("model", "agent")))


def end_if_unanswered(run: Transcript, replies: Replies, answered: Mapping[str, bool]) -> bool:
    """Write the ending, if the last step's replies give no success. `answered` is `Conversation`'s."""
    deciding = [reply for reply in replies.all if _can_decide(reply, replies)]
    # Where the nodes kept no reply as it was, since it broke off or they parsed it, the last one tells.
    deciding = deciding or [reply for reply in replies.all if reply.is_answer and reply.by_model][-1:]
    steps: dict[object, dict[object, Reply]] = {}  # the last reply of each parallel branch
    for reply in deciding:
        steps.setdefault(reply.step, {})[reply.path[:1]] = reply
    for step, branches in reversed(steps.items()):
        for reply in reversed(branches.values()):
            if reply is deciding[-1] or (step is not None and step == deciding[-1].step):
                if _end_by(run, reply, answered):
                    return True
            elif len(branches) > 1 and _is_cut(_original(reply)) and replies.counts(reply):
                run.warn("partial_result", "A reply of the model before the last was cut short or refused.")
    if any(
        it.is_answer and it.kept == Kept.IN_STATE and not replies.counts(it) and _is_cut(it)
        for it in replies.all
    ):
        run.warn("partial_result", "The state holds a reply of the model that was cut short or refused.")
    if run.text_from is not None and replies.all and not any(reply.is_answer for reply in replies.all):
        run.warn("empty_result", "No node or agent that text_from names has written anything.")
    return False


def _can_decide(reply: Reply, replies: Replies) -> bool:
    """A node's own words do not, such as a greeting after the answer. A reply that a node removed does."""
    was_removed = reply.is_answer and reply.kept == Kept.TAKEN_BACK and _is_cut(reply)
    is_model = reply.by_model or reply.in_place_of is not None
    is_kept = reply.is_answer and reply.kept == Kept.IN_CONVERSATION
    return bool(reply.stand_in and reply.is_answer) or (
        is_model and (replies.counts(reply) or was_removed or is_kept)
    )


def _original(reply: Reply) -> Reply:
    return reply.in_place_of or reply


def _is_cut(reply: Reply) -> bool:
    return reply.reason is not None and not (
        outcome_of(reply.reason, REASONS) == "success" or asks_for_a_tool(reply.reason)
    )


def _end_by(run: Transcript, reply: Reply, answered: Mapping[str, bool]) -> bool:
    model = _original(reply)
    is_in_conversation = reply.kept == Kept.IN_CONVERSATION  # elsewhere a call is structured output
    unanswered = [name for call_id, name in reply.calls.items() if call_id not in answered]
    if reply.stand_in:
        _end_as_stand_in(run, reply)
    elif _is_cut(model):
        conclude(run, model.reason, REASONS)
    elif not model.has_ended and model.kept == Kept.TAKEN_BACK:
        run.fail("The model's last call failed, and the graph went on without its answer.", "model_failed")
    elif lacks_its_reason(model.provider, model.reason):
        end_without_reason(run)
    elif is_in_conversation and reply.has_invalid_call and not reply.calls:
        run.fail("The model's last tool call was malformed, so it never ran.", "invalid_tool_call")
    elif is_in_conversation and (unanswered or (asks_for_a_tool(reply.reason) and not reply.calls)):
        conclude(run, "tool_calls", unanswered=unanswered)
    elif is_in_conversation and reply.calls and not any(map(answered.get, reply.calls)):
        end_on_a_failed_tool(run)
    else:
        return False
    return True


def _end_as_stand_in(run: Transcript, reply: Reply) -> None:
    match reply.stand_in:
        case "requests" | "tool calls" | "steps" as limit:
            limit_reached(run, limit)
        case "retries":  # the rest is the exception's text
            run.fail(reply.text.getvalue().partition(":")[0] + ".", "model_failed")
        case _:
            run.fail(
                "A middleware stopped the agent, and wrote in the model's place.", "stopped_by_middleware"
            )
