"""What `check` reports, and the fix for each kind of fault."""

import re
from dataclasses import dataclass, field

from progress_core.masking import Secrets

_FRAMES_LISTED = 20
_KINDS_LISTED = 100  # of each code

FIXES = {
    "invalid_event": "Send the data as JSON, with the types that `agent-progress schema events` gives.",
    "unknown_event": "Use progress, text, usage, result, error or stop. Send anything else as a comment.",
    "missing_id": "Give every event an id, counting up from 1.",
    "id_reused": "Give every event a new id. Readers drop all but the first, unless it ends the run.",
    "out_of_order": "Take an event's id and write the event in one step, so that ids go up.",
    "unknown_parent": "Send the parent's first progress event before any of its children's.",
    "unknown_stage": "Use a declared stage, give this one a parent, or add it to --stages.",
    "stage_left_running": "Send done, failed or unfinished for the stage before the result.",
    "no_ending": "End every run with result, error or stop, also when the work raises.",
    "after_ending": "Send the ending last, and only one. Readers ignore whatever follows it.",
    "invalid_result": "Validate the result before sending it, and send an error if it fails.",
    "unterminated_frame": "End every SSE frame with a blank line, and write every JSON line whole.",
    "no_events": "Check the URL or path, and that the server sends server-sent events or JSON Lines.",
    "content_type": "Send text/event-stream for server-sent events, or application/x-ndjson for JSON Lines.",
    "buffered": (
        "Send the header X-Accel-Buffering: no (or set nginx's proxy_buffering off), do not compress the "
        "stream, and flush each event as it happens."
    ),
    "limit_exceeded": "Send less, or have every reader raise the limit.",
    "lost_data": "Fix the frames that cannot be read.",
    "http_status": "Check the URL, and what -X, -H and -d send.",
    "connection": "Check that the server is running at this address.",
    "timeout": "End the run sooner and send pings meanwhile, or allow more time.",
    "local_error": "Check that the source can be read.",
}
# Their fixes above speak of native events.
_DEPEND_ON_THE_PROTOCOL = frozenset({"invalid_event", "stage_left_running", "no_ending", "after_ending"})


@dataclass
class Problem:
    """One fault, however often it occurs. `frames` lists the first places, and none if it has no place."""

    code: str
    message: str
    fix: str
    run_id: str | None
    count: int = 0
    frames: list[int] = field(default_factory=list)


class Findings:
    def __init__(self, secrets: Secrets) -> None:
        self.dialect = "native"
        self._secrets = secrets
        self.problems: list[Problem] = []
        self._by_code: dict[str, dict[tuple[str | None, str], Problem]] = {}

    def add(self, code: str, message: str, frame: int | None = None, run_id: str | None = None) -> None:
        message = self._secrets.masked(re.sub(r"^Frame \d+", "The frame", message))
        run_id = run_id and self._secrets.masked(run_id)
        kinds = self._by_code.setdefault(code, {})
        if (run_id, message) not in kinds and len(kinds) >= _KINDS_LISTED:
            run_id, message = None, "More faults of this kind."
        if (problem := kinds.get((run_id, message))) is None:
            problem = kinds[run_id, message] = Problem(code, message, self._fix(code), run_id)
            self.problems.append(problem)
        problem.count += 1
        if frame and len(problem.frames) < _FRAMES_LISTED and frame not in problem.frames:
            problem.frames.append(frame)

    def start_over(self, dialect: str) -> None:
        self.dialect = dialect
        self.problems.clear()
        self._by_code.clear()

    def _fix(self, code: str) -> str:
        if code not in FIXES or (self.dialect != "native" and code in _DEPEND_ON_THE_PROTOCOL):
            return f"Send what the {self.dialect} protocol specifies, up to its closing event."
        return FIXES[code]
