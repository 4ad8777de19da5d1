"""The rules of a run. The numbers are those in docs/rules.md."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from progress_core import results
from progress_core.containers.stage_table import StageEntry
from progress_core.containers.text import TextBlocks
from progress_core.events import (
    DATA_MODELS,
    ENDINGS,
    Data,
    EndOfInput,
    Error,
    Event,
    NextRun,
    Note,
    Progress,
    Recognised,
    RefusedResult,
    Rejected,
    Replayed,
    Result,
    Stop,
    Text,
    Warned,
    signal,
)
from progress_core.json_values import InvalidValueError, fix_surrogates, quote
from progress_core.lifecycle import RUN_MOVES, ErrorCode
from progress_core.limits import explain
from progress_core.masking import Secrets
from progress_core.stage_rules import new_entry, settled, updated
from progress_core.state import Accumulator, RunState, freeze, thaw
from progress_core.view import RunError, Stage, T, Usage
from progress_core.wire.parsing import parse_event

# A signal, such as the end of the input, is `noted`: it is not one of the run's events, and is not counted.
Effect = Literal["applied", "duplicate", "stale", "rejected", "noted"]


class Outcome(NamedTuple):
    """What one event did to its run. `stages` are those that it changed, as they then stood."""

    event: Event
    effect: Effect
    stages: tuple[Stage, ...]
    warnings: tuple[Warned, ...]


_DEFAULT_MESSAGES = {
    "no_events": "The stream ended before any event arrived.",
    "no_result": "The stream ended before a result arrived.",
    "truncated": "The answer was cut short by a limit.",
    "needs_input": "The agent is waiting for input.",
    "cancelled": "The run was cancelled.",
}
_LOOSE_DELTAS = 1000  # each is an object of its own, so they are joined now and then
_new = tuple.__new__  # twice as fast as calling a NamedTuple


def reduce(state: RunState[T], event: Event | EndOfInput) -> RunState[T]:
    """The state after `event`. Pure: `state` stays as it was, and bad input never raises."""
    run = thaw(state)
    changed = fold(run, [signal(event) if isinstance(event, EndOfInput) else parse_event(event)])
    return freeze(run) if changed else state


def fold(run: Accumulator, events: Iterable[Event]) -> list[Outcome]:
    """Apply the rules to `run`, in place. Gives an outcome for each event that the run did not ignore."""
    outcomes, limits, secrets = [], run.limits, run.secrets
    for event in events:
        if run.ended:  # Rule 1: an ended run never changes.
            break
        name, data, _, run_id, _, size = event
        if run_id is not None and run_id != run.run_id:  # a run takes the first name that it sees
            if run.run_id is not None:
                continue
            if type(data) is not Rejected or name in DATA_MODELS:
                run.run_id = run_id
        kind = type(data)
        run.size += size
        if run.size > limits.run_bytes:  # Rule 10: limits.
            effect = _exceed(run, event, "run_bytes")
        elif run.applied + run.duplicate + run.stale + run.rejected >= limits.events and kind in _COUNTED:
            effect = _exceed(run, event, "events")
        else:
            if secrets is not None and (masked := _masked(run, secrets, event)) is not data:  # Rule 11
                event, data = event._replace(data=masked), masked
            effect = _RULES[kind](run, event, data)
        if run.error and kind is Result and effect == "applied":
            event = event._replace(data=RefusedResult(value=data.value, error=run.error))  # type: ignore[union-attr]
        outcomes.append(_new(Outcome, (event, effect, run.changed_stages, run.new_warnings)))
        run.changed_stages = run.new_warnings = ()
    if secrets and run.ended and run.held_text:
        outcomes.insert(-1, _release_text(run, secrets))
    if len(run.deltas) > _LOOSE_DELTAS:
        run.join_text()
    return outcomes


def _masked(run: Accumulator, secrets: Secrets, event: Event) -> Data:
    """Rule 11: no secret enters a run. Text that may be the start of one waits for the next delta."""
    text = event.data
    if type(text) is not Text:
        return secrets.masked_data(text)
    if not (run.held_text or secrets.may_begin_in(text.delta)):
        return text
    shown, held = secrets.masked_so_far(text.delta if text.reset else run.held_text + text.delta)
    if held != run.held_text and event.id not in run.seen:
        run.held_text = held
    return text if shown == text.delta else Text(delta=shown, reset=text.reset)


def _release_text(run: Accumulator, secrets: Secrets) -> Outcome:
    rest, run.held_text = secrets.masked_rest(run.held_text, is_whole=run.error is None), ""
    run.deltas.append(rest)
    run.join_text(final=True)
    return Outcome(Event("text", Text(delta=rest)), "applied", (), ())


def _accept(run: Accumulator, event: Event, *, is_ending: bool = False) -> Effect:
    """Rule 2: an id is applied once. An ending is never dropped: had it been seen, the run would be over."""
    if event.id is None:
        run.warn("missing_id", "An event has no id, so a repeat of it could not be dropped.")
    elif not run.seen.add(event.id):
        if not is_ending:
            return _on_replayed(run, event)
        run.warn("id_reused", f"The {event.name} event has the id of an earlier event.")
    if not run.applied:
        run.status = RUN_MOVES[run.status, "event"]
        run.dialect = run.dialect or "native"
    if run.started_at is None:
        run.started_at = event.at
    run.applied += 1
    run.rejected_in_a_row = 0
    return "applied"


def _on_text(run: Accumulator, event: Event, text: Text) -> Effect:
    if (effect := _accept(run, event)) == "applied":
        if text.reset:
            run.text, run.deltas = TextBlocks(), []
        run.deltas.append(text.delta)
    return effect


def _on_usage(run: Accumulator, event: Event, usage: Usage) -> Effect:
    if (effect := _accept(run, event)) == "applied":
        run.usage = run.usage.model_copy(update=usage.model_dump(exclude_none=True)) if run.usage else usage
    return effect


def _on_progress(run: Accumulator, event: Event, progress: Progress) -> Effect:
    entry = run.stages.entries.get(progress.stage)
    parent = run.stages.entries.get(progress.parent) if progress.parent else None
    if run.declared and not entry and not parent:  # Rule 7: only declared stages stand at the top.
        message = f'The stage "{quote(progress.stage, 60)}" is not one of the declared stages.'
        return _on_rejected(run, event, Rejected("unknown_stage", message))
    if event.id in run.seen:
        return _on_replayed(run, event)
    if entry is None:  # Rule 5: the parent is fixed at first sight.
        entry = new_entry(run.stages, progress, parent)
        if len(run.stages.entries) >= run.limits.stages:
            return _exceed(run, event, "stages")
        if entry.stage.depth > run.limits.depth:
            return _exceed(run, event, "depth")
        if progress.parent and not parent:
            run.warn(
                "unknown_parent", f'The parent of "{quote(progress.stage, 60)}" has not appeared before it.'
            )
    last_id = event.id if isinstance(event.id, int) else entry.last_id
    if last_id < entry.last_id:  # Rule 4: a late update changes nothing.
        run.stale += 1
        return "stale"
    stage = updated(entry.stage, progress, event.at)
    run.stages, run.changed_stages = run.stages.put(StageEntry(stage, entry.position, last_id)), (stage,)
    return _accept(run, event)


def _on_result(run: Accumulator, event: Event, result: Result) -> Effect:
    """The only way to success."""
    _accept(run, event, is_ending=True)
    if run.writers:
        run.warn("unfinished_text", "A part of the run did not finish its text.", len(run.writers))
    try:
        valid = results.validate(result.value, run.result_type, may_be_json_text=run.dialect != "native")
    except InvalidValueError as problem:  # Rule 6
        _give_up(run, event.at, "invalid_result", f"The result is invalid: {problem}")
        return "applied"
    if run.strict and (codes := [code for code in run.warnings if code not in run.allowed]):  # Rule 7
        message = f"Strict mode allows no warning. {codes[0]}: {run.warnings[codes[0]][0]}"
        _give_up(run, event.at, "protocol_error", message)
    else:
        run.result = valid
        _end(run, event.at, "valid_result")
    return "applied"


def _on_error(run: Accumulator, event: Event, error: Error) -> Effect:
    _accept(run, event, is_ending=True)
    run.error = RunError(code="remote_error", message=error.message, remote_code=error.code)
    _end(run, event.at, "remote_error", error)
    return "applied"


def _on_stop(run: Accumulator, event: Event, stop: Stop) -> Effect:
    _accept(run, event, is_ending=True)
    _give_up(run, event.at, stop.reason, stop.message)
    return "applied"


def _on_rejected(run: Accumulator, event: Event, rejected: Rejected) -> Effect:
    """Rule 6: a bad event is skipped, but a bad ending still ends the run."""
    if event.name in ENDINGS:
        _accept(run, event, is_ending=True)
        _give_up(run, event.at, "invalid_result" if event.name == "result" else "no_result", rejected.message)
        return "applied"
    room, limit = min(
        (run.limits.events - run.applied - run.duplicate - run.stale - run.rejected, "events"),
        (run.limits.bad_frames - run.rejected_in_a_row, "bad_frames"),
    )
    if times := min(rejected.times, room):
        run.rejected += times
        run.rejected_in_a_row += times
        run.warn(rejected.code, rejected.message, times)
    return _exceed(run, event, limit) if times < rejected.times else "rejected"


def _on_end_of_input(run: Accumulator, event: Event, end: EndOfInput) -> Effect:
    """Rule 9: a stream that just stops proves nothing."""
    code = end.code or ("no_result" if run.applied else "no_events")
    _give_up(run, event.at if end.at is None else end.at, code, end.message)
    return "noted"


def _on_next_run(run: Accumulator, event: Event, next_run: NextRun) -> Effect:
    return _on_end_of_input(run, event, EndOfInput())


def _on_note(run: Accumulator, event: Event, note: Note) -> Effect:
    if event.id is not None and not run.seen.add(event.id) and not note.error:  # Rule 2
        return "noted"
    run.model, run.session_id = note.model or run.model, note.session_id or run.session_id
    if note.text_begun:
        run.writers |= {note.text_begun}
    if note.text_ended:
        run.writers -= {note.text_ended}
    for warning in note.warnings:
        run.warn(warning.code, warning.message, warning.count)
    if note.error:
        run.error = note.error
        _end(run, event.at, note.error.code)
    return "noted"


def _on_warned(run: Accumulator, event: Event, warned: Warned) -> Effect:
    run.warn(warned.code, warned.message)
    return "noted"


def _on_replayed(run: Accumulator, event: Event, replayed: Replayed | None = None) -> Effect:
    run.duplicate += 1
    return "duplicate"


def _on_recognised(run: Accumulator, event: Event, recognised: Recognised) -> Effect:
    run.dialect = recognised.dialect
    run.rejected, run.rejected_in_a_row, run.warnings = 0, 0, {}  # they were held to another protocol's rules
    return "noted"


def _exceed(run: Accumulator, event: Event, limit: str) -> Effect:
    _give_up(run, event.at, "limit_exceeded", explain(run.limits, limit))
    return "noted"


def _give_up(run: Accumulator, at: float | None, code: ErrorCode, message: str | None) -> None:
    message = message or _DEFAULT_MESSAGES.get(code, f"The run ended: {code}.")
    run.error = RunError(code=code, message=fix_surrogates(message))
    _end(run, at, code)


def _end(run: Accumulator, at: float | None, trigger: str, error: Error | None = None) -> None:
    """Rule 8: nothing is left running, and the text so far stays."""
    run.status, run.ended, run.ended_at = RUN_MOVES[run.status, trigger], True, at
    run.changed_stages = settled(run.stages, at, error)
    for stage in run.changed_stages:
        run.stages = run.stages.put(run.stages.entries[stage.key]._replace(stage=stage))
    run.join_text(final=True)


_RULES: dict[type, Callable[[Accumulator, Event, Any], Effect]] = {
    Text: _on_text,
    Progress: _on_progress,
    Usage: _on_usage,
    Result: _on_result,
    Error: _on_error,
    Stop: _on_stop,
    Rejected: _on_rejected,
    Replayed: _on_replayed,
    EndOfInput: _on_end_of_input,
    NextRun: _on_next_run,
    Note: _on_note,
    Warned: _on_warned,
    Recognised: _on_recognised,
}
_COUNTED = _RULES.keys() - {EndOfInput, NextRun, Note, Warned, Recognised}
