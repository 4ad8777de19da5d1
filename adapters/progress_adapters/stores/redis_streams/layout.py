"""The keys of a run, and its state's fields. They are a stored format, which docs/redis.md describes."""

import json
from typing import Any

from progress_adapters.stores.base import Answer, Asked, Batch, Entry, State
from progress_adapters.stores.summary import RunSummary
from progress_core.json_values import dump
from progress_core.view import Usage

_PREFIX = "agent-progress:v1:"
INDEX = _PREFIX + "runs"
REQUESTS = _PREFIX + "requests"
EVENTS = _PREFIX + "events:"
STATE = _PREFIX + "state:"

Fields = dict[bytes, bytes]


def entry_from(place: bytes, fields: Fields) -> Entry:
    number = fields.get(b"n", b"")
    return Entry(place, int(number) if number.isdigit() else 0, fields.get(b"event", b""), b"last" in fields)


def changes_by(batch: Batch) -> dict[str, str]:
    """The fields of the state that a batch sets. An empty value deletes its field."""
    changes: dict[str, str] = {}
    for stage, asked in batch.questions.items():
        changes |= {f"question:{stage}": " ".join(asked or ()), f"answer:{stage}": ""}
    summary = batch.summary
    if summary and summary.started_at is not None:
        changes["started_at"] = repr(summary.started_at)
    if summary and batch.is_owner:
        usage = summary.usage and summary.usage.model_dump(exclude_none=True)
        changes["summary"] = dump({"status": summary.status, "ended_at": summary.ended_at, "usage": usage})
    return changes


def state_from(run_id: str, stored: Fields, now: float) -> State:
    fields = {name.decode(): value.decode() for name, value in stored.items()}

    def under(prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}

    summary: dict[str, Any] = json.loads(fields.get("summary", "{}"))
    return State(
        RunSummary(
            run_id,
            summary.get("status", "running"),
            float(fields["started_at"]) if "started_at" in fields else None,
            summary.get("ended_at"),
            None if summary.get("usage") is None else Usage(**summary["usage"]),
        ),
        count=int(fields.get("count", 0)),
        is_closed="ended" in fields,
        heard_at=int(fields.get("heard_at", 0)) / 1000,
        silence=int(fields.get("silence", 0)) / 1000,
        now=now,
        stop_requested="stop" in fields,
        questions={stage: Asked(*value.split(" ", 1)) for stage, value in under("question:").items()},
        answers={stage: Answer(*value.split(" ", 2)) for stage, value in under("answer:").items()},
    )
