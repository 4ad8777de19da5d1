"""What holds a coding agent up, told in the same words for each: retries, errors, denials, loose ends."""

import re
from collections.abc import Collection
from typing import Literal

from progress_core.dialects.transcript import Transcript

_RETRY = "retry"
# Agents report these limits as errors of the API, some with a code and some only in the provider's words.
TOKEN_LIMITS = {
    *("max_output_tokens", "prompt_too_long", "blocking_limit", "rapid_refill_breaker", "context_limit"),
    *("context_length_exceeded", "MessageOutputLengthError", "ContextOverflowError"),
}
_TOKEN_LIMIT_WORDS = re.compile(
    "prompt is too long|exceeds the context window|maximum context length|reason: max_output_tokens"
    "|exceeds the maximum number of tokens|ran out of room in the model's context|session budget exceeded",
    re.IGNORECASE,
)


def retrying(run: Transcript, cause: object, attempt: object, limit: object) -> None:
    """Show that a request to the model is made again. Tries in a row share one stage."""
    tries = attempt and f"try {attempt}" + (f" of {limit}" if limit else "")
    subject = ", ".join(str(part) for part in (cause, tries) if part)
    run.progress(_RETRY, "Retry", kind="retry", subject=subject)


def end_retry(run: Transcript, status: Literal["done", "failed"] = "done") -> None:
    """The model has answered, or the agent has given up on it."""
    if run.is_open(_RETRY):
        run.finish(_RETRY, status=status)


def hold_last_error(run: Transcript, message: object) -> None:
    """The agent may yet get over this error. If the stream ends first, it is all that is known."""
    run.stop("unknown", f"No answer came. The last error was: {message}", hold=True)


def end_in_error(run: Transcript, message: object, code: object = None, *, hold: bool = False) -> None:
    """The run has failed, unless the error is a limit on tokens."""
    if str(code) in TOKEN_LIMITS or _TOKEN_LIMIT_WORDS.search(str(message)):
        run.stop("truncated", str(message or ""), hold=hold)
    else:
        run.fail(message, code, hold=hold)


def warn_of_denials(run: Transcript, tools: Collection[str]) -> None:
    """Warn once for each denied call. The view keeps only the first message, so that names every tool."""
    message = f"The agent was denied permission to use {_in_words(tools)}."
    for _ in tools:
        run.warn("permission_denied", message)


def warn_of_abandoned(run: Transcript, work: Collection[str]) -> None:
    if work:
        run.warn("work_abandoned", f"The agent ended before this work did: {_in_words(work)}.")


def _in_words(names: Collection[str]) -> str:
    unique = list(dict.fromkeys(names))
    return " and ".join(filter(None, (", ".join(unique[:-1]), *unique[-1:])))
