"""From a protocol's reason for stopping to the run's ending. Only a listed reason can be a success."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from progress_core.dialects.transcript import Transcript
from progress_core.json_values import quote

Outcome = Literal["success", "failed", "needs_input", "truncated", "cancelled", "unknown"]
Reasons = Mapping[str | None, Outcome]

_SENTENCES = {
    "failed": "The server refused or abandoned the answer.",
    "needs_input": "The agent is waiting for input.",
    "truncated": "The answer was cut short ({}).",
    "cancelled": "The run was cancelled.",
    "unknown": "The run stopped for a reason that is not known to mean success ({}).",
}


def conclude(
    run: Transcript,
    reasons: Reasons,
    reason: str | None,
    *,
    message: Any = None,
    unanswered: Collection[str] = (),
    result: Any = None,
    assembled: bool = False,
    hold: bool = False,
) -> None:
    """`message` is the server's own explanation. `unanswered` names the tools that the client has to run."""
    outcome = reasons.get(reason, "unknown")
    if unanswered and outcome in ("success", "needs_input"):
        tools = ", ".join(dict.fromkeys(unanswered))
        run.stop("needs_input", message or f"Waiting for the client to run or approve: {tools}.", hold=hold)
    elif outcome == "success":
        run.succeed(result, assembled=assembled, hold=hold)
    else:
        message = message or _SENTENCES[outcome].format(quote(reason or "none given", 60))
        if outcome == "failed":
            run.fail(message, reason, hold=hold)
        else:
            run.stop(outcome, message, hold=hold)
