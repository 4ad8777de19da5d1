"""From a protocol's reason for stopping to the run's ending. Only a listed reason can be a success."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from progress_core.dialects.transcript import Transcript
from progress_core.json_values import quote

Outcome = Literal["success", "failed", "needs_input", "truncated", "cancelled", "unknown"]
Reasons = Mapping[str | None, Outcome]

_TOOL_WORDS = "tool_calls tool_call tool_use function_call"
_WORDS: dict[Outcome, str] = {
    "success": "stop end_turn stop_sequence eos eos_token complete completed success",
    "needs_input": f"{_TOOL_WORDS} interrupt input_required auth_required",
    "truncated": "length model_length max_tokens max_output_tokens max_messages model_context_window_exceeded"
    " incomplete pause_turn compaction server_timeout reasoning_deadline_exceeded",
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
    else:
        message = message or _SENTENCES[outcome].format(quote(reason or "none given", 60))
        if outcome == "failed":
            run.fail(message, reason, hold=hold)
        else:
            run.stop(outcome, message, hold=hold)


def _word(reason: str | None) -> str | None:
    return reason.lower().replace("-", "_") if isinstance(reason, str) else reason
