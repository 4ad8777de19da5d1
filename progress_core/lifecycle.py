"""The moves that a run and a stage may make. They are written here and nowhere else."""

from typing import Any, Literal, get_args

from transitions import Machine

RunStatus = Literal["idle", "running", "succeeded", "failed", "incomplete", "cancelled", "needs_input"]
StageStatus = Literal["pending", "running", "done", "failed", "unfinished"]
ErrorCode = Literal[
    "remote_error",
    "invalid_result",
    "protocol_error",
    "limit_exceeded",
    "http_status",
    "connection",
    "local_error",
    "no_result",
    "no_events",
    "truncated",
    "lost_data",
    "timeout",
    "needs_input",
    "cancelled",
]
WORST_FIRST: tuple[RunStatus, ...] = "failed", "incomplete", "cancelled", "needs_input", "succeeded"


def _machine(statuses: Any, moves: list[tuple[list[str], list[str], str]]) -> Machine:
    states = list(get_args(statuses))
    machine = Machine(model=None, states=states, initial=states[0], auto_transitions=False)
    for triggers, sources, destination in moves:
        for trigger in triggers:
            machine.add_transition(trigger, list(sources), destination)
    return machine


# A run ends by a valid result or by an error code, and nothing leads out of an ending.
_OPEN = ["idle", "running"]
RUN = _machine(
    RunStatus,
    [
        (["event"], _OPEN, "running"),
        (["valid_result"], _OPEN, "succeeded"),
        (["remote_error", "invalid_result", "protocol_error", "limit_exceeded"], _OPEN, "failed"),
        (["http_status", "connection", "local_error"], _OPEN, "failed"),
        (["no_result", "no_events", "truncated", "lost_data", "timeout"], _OPEN, "incomplete"),
        (["cancelled"], _OPEN, "cancelled"),
        (["needs_input"], _OPEN, "needs_input"),
    ],
)

# A stage's trigger is the status that an event reports. Agents retry, so an ending can be left again.
STAGE_ENDINGS = ["done", "failed", "unfinished"]
_ANY = ["pending", "running", *STAGE_ENDINGS]
STAGE = _machine(
    StageStatus,
    [
        (["pending"], ["pending", *STAGE_ENDINGS], "pending"),
        (["pending"], ["running"], "running"),  # work that has begun is not waiting
        (["running"], _ANY, "running"),
        (["done"], _ANY, "done"),
        (["failed"], _ANY, "failed"),
        (["unfinished"], _ANY, "unfinished"),
    ],
)


def _moves(machine: Machine) -> dict[tuple[str, str], Any]:
    return {
        (move.source, trigger): move.dest
        for trigger in machine.events
        for move in machine.get_transitions(trigger)
    }


# Firing a trigger costs more than the rest of an event, so the reducer looks moves up.
RUN_MOVES: dict[tuple[str, str], RunStatus] = _moves(RUN)
STAGE_MOVES: dict[tuple[str, str], StageStatus] = _moves(STAGE)
