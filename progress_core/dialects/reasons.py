"""From a protocol's reason for stopping to the run's ending. Only a listed reason can be a success."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from progress_core.dialects.transcript import Transcript
from progress_core.json_values import quote

Outcome = Literal["success", "failed", "needs_input", "truncated", "cancelled", "unknown"]
Reasons = Mapping[str | None, Outcome]

Limit = Literal["turns", "steps", "tool calls", "requests", "output tokens", "context", "budget", "time"]

_LIMIT_WORDS: dict[Limit, str] = {
    "output tokens": "length max_tokens max_output_tokens",
    "context": "model_length model_context_window_exceeded context_length_exceeded",
    "turns": "max_turns error_max_turns max_messages",
    "steps": "max_steps",
    "tool calls": "max_tool_calls too_many_tool_calls",
    "requests": "max_turn_requests",
    "budget": "error_max_budget_usd budget_exhausted",
    "time": "server_timeout reasoning_deadline_exceeded",
}
_LIMITS: dict[str | None, Limit] = {
    word: limit for limit, words in _LIMIT_WORDS.items() for word in words.split()
}
_LIMIT_SENTENCES: dict[Limit, str] = {
    "output tokens": "The answer was cut short by the limit on output tokens",
    "context": "The model's context window is full",
    "budget": "The agent used up its budget",
    "time": "The answer was cut short by a time limit",
}
_PAUSES: dict[str | None, str] = {
    "pause_turn": "The server paused a long turn (pause_turn). Send the message back to go on.",
    "compaction": "The server paused to compact a full context (compaction). Send the message back to go on.",
}
_TOOL_WORDS = "tool_calls tool_call tool_use function_call"
_WORDS: dict[Outcome, str] = {
    "success": "stop end_turn stop_sequence eos eos_token complete completed success",
    "needs_input": f"{_TOOL_WORDS} interrupt input_required auth_required",
    "truncated": " ".join(["incomplete pause_turn compaction", *_LIMIT_WORDS.values()]),
    "cancelled": "abort aborted canceled cancelled",
    "failed": "error failed rejected refusal content_filter content_filtered guardrail_intervened"
    " insufficient_system_resource schema_enforcement_failed safety recitation blocklist prohibited_content"
    " network_error server_error spii image_safety malformed_function_call unexpected_tool_call",
}
# Gateways pass one protocol's word on in another, so all dialects share these.
REASONS: Reasons = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}

_SENTENCES = {
    "failed": "The server refused or abandoned the answer.",
    "needs_input": "The agent is waiting for input.",
    "truncated": "The answer was cut short ({}).",
    "cancelled": "The run was cancelled.",
    "unknown": "The run stopped for a reason that is not known to mean success ({}).",
}


def outcome_of(reason: str | None, reasons: Reasons = REASONS) -> Outcome:
    """What a reason means, by a protocol's own `reasons` or else the shared ones, whatever its case."""
    word = _word(reason)
    return reasons.get(reason) or reasons.get(word) or REASONS.get(word, "unknown")


def overruled(reason: str | None, providers_reason: object) -> str | None:
    """A gateway's reason, unless it is a good one and the provider's own is known to be bad."""
    if not isinstance(providers_reason, str) or outcome_of(reason) not in ("success", "needs_input"):
        return reason
    return (
        providers_reason if outcome_of(providers_reason) in ("failed", "truncated", "cancelled") else reason
    )


def asks_for_a_tool(reason: str | None) -> bool:
    return _word(reason) in _TOOL_WORDS.split()


def limit_reached(run: Transcript, limit: Limit, amount: object = None, *, hold: bool = False) -> None:
    """End the run as `truncated`, and say which limit it was. `amount` is its size, or the stream's word."""
    sentence = _LIMIT_SENTENCES.get(limit, f"The agent reached its limit on {limit}")
    run.stop("truncated", f"{sentence} ({quote(amount, 60)})." if amount else f"{sentence}.", hold=hold)


def conclude(
    run: Transcript,
    reason: str | None,
    reasons: Reasons = REASONS,
    *,
    message: Any = None,
    unanswered: Collection[str] = (),
    result: Any = None,
    assembled: bool = False,
    hold: bool = False,
) -> None:
    """Write the ending that a reason means. `reasons` are those that the protocol adds to the shared ones.

    `message` is the server's own explanation. `unanswered` names the tools that the client has to run.
    """
    outcome = outcome_of(reason, reasons)
    if unanswered and outcome in ("success", "needs_input"):
        tools = ", ".join(dict.fromkeys(unanswered))
        run.stop("needs_input", message or f"Waiting for the client to run or approve: {tools}.", hold=hold)
    elif outcome == "success":
        run.succeed(result, assembled=assembled, hold=hold)
    elif outcome == "needs_input" and asks_for_a_tool(reason):
        run.stop("lost_data", "The model stopped to call a tool, but no call arrived.", hold=hold)
    elif outcome == "truncated" and not message and (limit := _LIMITS.get(_word(reason))):
        limit_reached(run, limit, reason, hold=hold)
    else:
        message = message or _PAUSES.get(_word(reason))
        message = message or _SENTENCES[outcome].format(quote(reason or "none given", 60))
        if outcome == "failed":
            run.fail(message, reason, hold=hold)
        else:
            run.stop(outcome, message, hold=hold)


def _word(reason: str | None) -> str | None:
    return reason.lower().replace("-", "_") if isinstance(reason, str) else reason
