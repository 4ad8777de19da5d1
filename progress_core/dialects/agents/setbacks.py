"""What holds a coding agent up, told in the same words for each: retries, denials, work left behind."""

from collections.abc import Collection
from typing import Literal

from progress_core.dialects.transcript import Transcript

_RETRY = "retry"


def retrying(run: Transcript, cause: object, attempt: object, limit: object) -> None:
    """Show that a request to the model is made again. Tries in a row share one stage."""
    tries = attempt and f"try {attempt}" + (f" of {limit}" if limit else "")
    subject = ", ".join(str(part) for part in (cause, tries) if part)
    run.progress(_RETRY, "Retry", kind="retry", subject=subject)


def end_retry(run: Transcript, status: Literal["done", "failed"] = "done") -> None:
    """The model has answered, or the agent has given up on it."""
    if run.is_open(_RETRY):
        run.finish(_RETRY, status=status)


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
