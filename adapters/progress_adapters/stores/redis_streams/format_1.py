"""Runs as the releases before format 2 stored them. Their events have the same form as today's."""

from collections.abc import Iterable
from dataclasses import replace

from progress_adapters.stores import rules
from progress_adapters.stores.state import Answer, Asked, State

OLD_INDEX = "agent-progress:v1:runs"  # a stream of the runs' ids
_DEFAULT_KEEP_SECONDS = 24 * 3600


def old_state(run_id: str, stored: dict[bytes, bytes], events: Iterable[bytes], now: float) -> State:
    """Without its `keep`, which only the key's time to live tells."""
    fields = {name.decode(): value.decode() for name, value in stored.items()}

    def under(prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}

    heard_at = int(fields.get("heard_at", 0)) / 1000
    state = State(
        summary=rules.summary_of_log(run_id, events),
        owner=fields.get("owner"),
        silence=int(fields.get("silence", 0)) / 1000,
        stop_requested="stop" in fields,
        questions={stage: Asked(*value.split(" ", 1)) for stage, value in under("question:").items()},  # type: ignore[arg-type]
        answers={stage: Answer(*value.split(" ", 2)) for stage, value in under("answer:").items()},
        now=heard_at,
        count=int(fields.get("count", 0)),
        sent={writer: int(count) for writer, count in under("writer:").items()},
        heard_at=heard_at,
    )
    if "ended" in fields:
        state = rules.closed(state, "lost" if fields["ended"] == "lost" else "whole")
    return replace(state, now=now)


def old_keep(state: State, seconds_to_live: float) -> float | None:
    """The `keep` that its worker was given. A day was the default, and no run expires by default now."""
    keep = seconds_to_live + state.now - state.heard_at - (0 if state.is_closed else state.silence)
    return (
        None if seconds_to_live < 0 or abs(keep - _DEFAULT_KEEP_SECONDS) < 60 else max(round(keep, 3), 0.001)
    )
