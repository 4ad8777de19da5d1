"""The rules of a run. The numbers are those in docs/rules.md."""

from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

from progress_core import results
from progress_core.events import (
    ENDINGS,
    Caution,
    EndOfInput,
    Error,
    Event,
    Progress,
    Recognised,
    Rejected,
    Replayed,
    Result,
    Stop,
    Text,
    Usage,
    signal,
)
from progress_core.json_values import InvalidValueError, mend, quote
from progress_core.lifecycle import OPEN_STATUSES, RUN_MOVES, ErrorCode
from progress_core.limits import explain
from progress_core.parsing import parse_event
from progress_core.stage_rules import new_row, settled, updated
from progress_core.stages import Row
from progress_core.state import Run, RunState, state_of
from progress_core.text import TextBlocks
from progress_core.view import RunError

_DEFAULT_MESSAGES = {
    "no_events": "The stream ended before any event arrived.",
    "no_result": "The stream ended before a result arrived.",
    "truncated": "The answer was cut short by a limit.",
    "needs_input": "The agent is waiting for input.",
    "cancelled": "The run was cancelled.",
}


def reduce(state: RunState, event: Event | EndOfInput) -> RunState:
    """The state after `event`. Pure: `state` stays as it was, and bad input never raises."""
    return fold(state, [signal(event) if isinstance(event, EndOfInput) else parse_event(event)])[0]


def fold(state: RunState, events: Iterable[Event]) -> tuple[RunState, list[Event]]:
    """Reduce many events on one draft. Also gives the events that were applied."""
    run = state._run.draft()
    applied: list[Event] = []
    touched = False
    for name, group in groupby(events, attrgetter("name")):
        alike = list(group)
        if name == "text" and len(alike) > 1 and _took_plain_text(run, alike):
            applied += alike
            continue
        for event in alike:
            if run.status in OPEN_STATUSES and _belongs(run, event):  # Rule 1: an ended run never changes.
                touched = True
                if _take(run, event):
                    applied.append(event)
    if not (touched or applied):
        return state, applied
    if run.deltas:
        run.text, run.deltas = run.text.plus("".join(run.deltas)), []
    return state_of(run), applied


def _belongs(run: Run, event: Event) -> bool:
    """A run takes the first name that it sees, and ignores the events of other runs."""
    if run.run_id is None:
        run.run_id = event.run
    return event.run is None or event.run == run.run_id


def _took_plain_text(run: Run, events: list[Event]) -> bool:
    """Most of a stream is text to which no rule applies, and that is appended in one step."""
    _, texts, ids, run_ids, times, sizes = zip(*events, strict=True)
    size = run.size + sum(sizes)
    if (
        run.status == "running"
        and (run.started_at is not None or set(times) == {None})
        and set(run_ids) <= {None, run.run_id}
        and size <= run.limits.run_bytes
        and len(events) <= _room(run)
        and len(deltas := [text.delta for text in texts if type(text) is Text and not text.reset]) == len(ids)
        and run.seen.add_all(ids)
    ):
        run.deltas += deltas
        run.size = size
        run.applied += len(events)
        return True
    return False


def _take(run: Run, event: Event) -> bool:
    """Hand an event to its rule, which says whether it was applied."""
    run.size += event.size
    if run.size > run.limits.run_bytes:  # Rule 10: limits.
        return _exceed(run, event, "run_bytes")
    kind = type(event.data)
    if kind not in _UNCOUNTED and _room(run) < 1:
        return _exceed(run, event, "events")
    return _RULES[kind](run, event, event.data)


def _room(run: Run) -> int:
    return run.limits.events - run.applied - run.duplicate - run.stale - run.rejected


def _is_duplicate(run: Run, event: Event) -> bool:
    """Rule 2: an id is applied once."""
    if event.id in run.seen:
        run.duplicate += 1
        return True
    return False


def _accept(run: Run, event: Event) -> bool:
    if not run.applied:
        run.status = RUN_MOVES[run.status, "event"]
        run.dialect = run.dialect or "native"
    if run.started_at is None:
        run.started_at = event.at
    run.applied += 1
    if event.id is None:
        run.warn("missing_id", "An event has no id, so a repeat of it could not be dropped.")
    else:
        run.seen.add(event.id)
    return True


def _accept_ending(run: Run, event: Event) -> None:
    """Rule 2: an ending is never dropped. Had it been seen before, the run would be over."""
    if event.id in run.seen:
        run.warn("id_reused", f"The {event.name} event has the id of an earlier event.")
    _accept(run, event)


def _on_text(run: Run, event: Event, text: Text) -> bool:
    if _is_duplicate(run, event):
        return False
    if text.reset:
        run.text, run.deltas = TextBlocks(), []
    run.deltas.append(text.delta)
    return _accept(run, event)


def _on_usage(run: Run, event: Event, usage: Usage) -> bool:
    if _is_duplicate(run, event):
        return False
    run.usage = run.usage.model_copy(update=usage.model_dump(exclude_none=True)) if run.usage else usage
    return _accept(run, event)


def _on_progress(run: Run, event: Event, progress: Progress) -> bool:
    row = run.stages.rows.get(progress.stage)
    parent = run.stages.rows.get(progress.parent) if progress.parent else None
    if run.declared and not row and not parent:  # Rule 7: only declared stages stand at the top.
        message = f'The stage "{quote(progress.stage, 60)}" is not one of the declared stages.'
        return _on_rejected(run, event, Rejected("unknown_stage", message))
    if _is_duplicate(run, event):
        return False
    if row is None:  # Rule 5: the parent is fixed at first sight.
        row = new_row(run.stages, progress, parent)
        if len(run.stages.rows) >= run.limits.stages:
            return _exceed(run, event, "stages")
        if row.stage.depth > run.limits.depth:
            return _exceed(run, event, "depth")
        if progress.parent and not parent:
            run.warn(
                "unknown_parent", f'The parent of "{quote(progress.stage, 60)}" has not appeared before it.'
            )
    last_id = event.id if isinstance(event.id, int) else row.last_id
    if last_id < row.last_id:  # Rule 4: a late update changes nothing.
        run.stale += 1
        return False
    run.stages = run.stages.put(Row(updated(row.stage, progress, event.at), row.position, last_id))
    return _accept(run, event)


def _on_result(run: Run, event: Event, result: Result) -> bool:
    """The only way to success."""
    _accept_ending(run, event)
    try:
        valid = results.validate(result.value, run.result_type, may_be_json_text=run.dialect != "native")
    except InvalidValueError as problem:  # Rule 6
        _give_up(run, event.at, "invalid_result", f"The result is invalid: {problem}")
        return True
    if run.strict and run.warnings:  # Rule 7
        code, (message, _) = next(iter(run.warnings.items()))
        _give_up(run, event.at, "protocol_error", f"Strict mode allows no warning. {code}: {message}")
    else:
        run.result = valid
        _end(run, event.at, "valid_result")
    return True


def _on_error(run: Run, event: Event, error: Error) -> bool:
    _accept_ending(run, event)
    run.error = RunError(code="remote_error", message=error.message, remote_code=error.code)
    _end(run, event.at, "remote_error", error)
    return True


def _on_stop(run: Run, event: Event, stop: Stop) -> bool:
    _accept_ending(run, event)
    _give_up(run, event.at, stop.reason, stop.message)
    return True


def _on_rejected(run: Run, event: Event, rejected: Rejected) -> bool:
    """Rule 6: a bad event is skipped, but a bad ending still ends the run."""
    if event.name in ENDINGS:
        _accept_ending(run, event)
        _give_up(run, event.at, "invalid_result" if event.name == "result" else "no_result", rejected.message)
        return True
    times = min(rejected.times, _room(run))
    run.rejected += times
    run.warn(rejected.code, rejected.message, times)
    return _exceed(run, event, "events") if times < rejected.times else False


def _on_end_of_input(run: Run, event: Event, end: EndOfInput) -> bool:
    """Rule 9: a stream that just stops proves nothing."""
    code = end.code or ("no_result" if run.applied else "no_events")
    _give_up(run, event.at if end.at is None else end.at, code, end.message)
    return False


def _on_caution(run: Run, event: Event, caution: Caution) -> bool:
    run.warn(caution.code, caution.message)
    return False


def _on_replayed(run: Run, event: Event, replayed: Replayed) -> bool:
    run.duplicate += 1
    return False


def _on_recognised(run: Run, event: Event, recognised: Recognised) -> bool:
    run.dialect = recognised.dialect
    run.rejected, run.warnings = 0, {}  # the frames so far were held to the wrong protocol's rules
    return False


def _exceed(run: Run, event: Event, limit: str) -> bool:
    _give_up(run, event.at, "limit_exceeded", explain(run.limits, limit))
    return False


def _give_up(run: Run, at: float | None, code: ErrorCode, message: str | None) -> None:
    run.error = RunError(
        code=code, message=mend(message or _DEFAULT_MESSAGES.get(code, f"The run ended: {code}."))
    )
    _end(run, at, code)


def _end(run: Run, at: float | None, trigger: str, error: Error | None = None) -> None:
    """Rule 8: nothing is left running, and the text so far stays."""
    run.status = RUN_MOVES[run.status, trigger]
    run.ended_at = at
    run.stages = settled(run.stages, at, error)
    run.text, run.deltas = run.text.plus("".join(run.deltas), final=True), []


_UNCOUNTED = frozenset({EndOfInput, Caution, Recognised})
_RULES: dict[type, Callable[[Run, Event, Any], bool]] = {
    Text: _on_text,
    Progress: _on_progress,
    Usage: _on_usage,
    Result: _on_result,
    Error: _on_error,
    Stop: _on_stop,
    Rejected: _on_rejected,
    EndOfInput: _on_end_of_input,
    Caution: _on_caution,
    Replayed: _on_replayed,
    Recognised: _on_recognised,
}
