"""How a run's state may change. Each rule is a pure function, and a store applies what it returns at once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from progress_adapters.stores.address import Address
from progress_adapters.stores.state import CLOSING, LOST, Answer, Batch, Receipt, State
from progress_adapters.stores.summary import RunSummary, Summariser
from progress_core import EndOfInput, Event, Tracker, parse_event
from progress_core.events import Note, Stop
from progress_core.json_values import dump, load

_REMEMBERED_ANSWERS = 8
_WITHOUT_BEARING = (
    b'{"event":"text"',
    b'{"event":"progress"',
)  # on a summary, once it has a start
_STOPPED_IN_THE_QUEUE = Stop(reason="cancelled", message="The run was stopped before it began.")


@dataclass(frozen=True)
class Change:
    after: State | None = None  # None leaves the run as it is
    receipt: Receipt = "ok"
    events: Sequence[bytes] = ()  # the last of them ends the log, if `after` is closed
    writer: str = ""  # whose events they are
    is_sign_of_life: bool = True
    is_request: bool = False  # workers are to hear of it
    private: str | None = None  # text to keep from viewers, or "" to erase it
    erases: bool = False

    def stored(self, now: float) -> State:
        """The run once the change is made."""
        assert self.after
        after, added = self.after, len(self.events)
        sent = {**after.sent, self.writer: after.sent.get(self.writer, 0) + added} if added else after.sent
        return replace(
            after,
            count=after.count + added,
            sent=sent,
            heard_at=now if self.is_sign_of_life else after.heard_at,
        )


Rule = Callable[[State | None, float], Change]  # is given the run, if the store has it, and the time


def queue(run: RunSummary, keep: float | None, resumption: str | None = None) -> Rule:
    def rule(state: State | None, now: float) -> Change:
        if state:
            return Change(receipt="taken")
        queued = State(
            summary=replace(run, status="idle"), keep=keep, is_resumption=bool(resumption), now=now
        )
        return Change(queued, private=resumption, is_request=bool(resumption))

    return rule


def announce(run: RunSummary, address: Address) -> Rule:
    def rule(state: State | None, now: float) -> Change:
        idle = replace(run, status="idle")
        announced = State(summary=idle, owner="", silence=address.silence, keep=address.keep, now=now)
        return Change(None if state else announced)

    return rule


def append(batch: Batch, address: Address) -> Rule:
    def rule(state: State | None, now: float) -> Change:
        state = state or State(summary=RunSummary(batch.run_id), now=now)
        stored = state.sent.get(batch.writer, 0)
        if stored > batch.sent:  # a retry, after a reply that was lost
            return Change()
        if receipt := _refusal(state, batch):
            return Change(receipt=receipt)
        if stored < batch.sent:  # the store has forgotten what it had confirmed
            return Change(closed(replace(state, keep=address.keep), "lost"), "lost", private="")
        after, private = _with_batch(state, batch, address), None
        if batch.is_last:
            is_pause = batch.state is not None and not state.stop_requested
            opened = [stage for stage, asked in batch.questions.items() if asked and is_pause]
            after = replace(closed(after), questions={stage: after.questions[stage] for stage in opened[-1:]})
            private = batch.state if opened else ""
        return Change(after, events=batch.events, writer=batch.writer, private=private)

    return rule


def _refusal(state: State, batch: Batch) -> Receipt | None:
    """Why a batch is not stored. "ok" is for one that has nothing to add."""
    is_claim = batch.is_owner and state.owner != batch.writer
    if is_claim and (state.owner or state.is_closed):
        return "stopped" if state.stop_requested else "taken" if state.is_live else "ended"
    if is_claim and any(
        batch.labels.get(name, value) != value for name, value in state.summary.labels.items()
    ):
        return "relabelled"
    if state.is_closed:
        return "lost" if state.closed == "lost" else "ended" if batch.events else "ok"
    begins_work = is_claim or (
        batch.is_owner and state.summary.status == "idle" and batch.summary is not None
    )
    return "stopped" if state.stop_requested and begins_work and not batch.events else None


def _with_batch(state: State, batch: Batch, address: Address) -> State:
    """Most batches hold only events, and give the same object back."""
    if batch.is_owner and not state.owner:
        old = state.summary
        named = replace(
            old, status="running", title=batch.title or old.title, labels={**old.labels, **batch.labels}
        )
        state = replace(state, summary=named, owner=batch.writer, silence=address.silence)
        state = replace(state, keep=address.keep or state.keep)
    elif not state.silence:  # a part has come first
        state = replace(state, silence=address.silence, keep=address.keep or state.keep)
    if batch.summary:
        state = replace(state, summary=_merged(state.summary, batch.summary, batch.is_owner))
    elif batch.events and batch.is_owner and state.summary.status == "idle":
        state = replace(state, summary=replace(state.summary, status="running"))
    state = _with_notes(state, batch)
    for stage, asked in batch.questions.items():
        state = _without_question(state, stage)
        if asked:
            deadline = None if asked.timeout is None else state.now + asked.timeout
            state = replace(state, questions={**state.questions, stage: asked._replace(deadline=deadline)})
    return state


def _with_notes(state: State, batch: Batch) -> State:
    """An owner never sees its parts' notes, so its summary lacks the warning that they may lead to."""
    texts = dict(state.unfinished_texts)
    for event in batch.events:
        if event.startswith(CLOSING[:-1]) and isinstance(note := parse_event(load(event)).data, Note):
            texts |= {note.text_begun: event.decode()} if note.text_begun else {}
            texts.pop(note.text_ended or "", None)
    if batch.is_last and texts:
        ending = summary_of_log(batch.run_id, [*map(str.encode, texts.values()), batch.events[-1]])
        return replace(state, summary=_merged(state.summary, ending, is_owners=False), unfinished_texts={})
    return state if texts == state.unfinished_texts else replace(state, unfinished_texts=texts)


def _merged(old: RunSummary, new: RunSummary, is_owners: bool) -> RunSummary:
    return replace(
        new if is_owners else old,
        title=old.title,
        labels=old.labels,
        started_at=new.started_at if old.started_at is None else old.started_at,
        warnings=tuple(dict.fromkeys(old.warnings + new.warnings)),
    )


def _without_question(state: State, stage: str) -> State:
    questions = {key: asked for key, asked in state.questions.items() if key != stage}
    answers = {key: given for key, given in state.answers.items() if key != stage}
    return replace(state, questions=questions, answers=answers)


def closed(state: State, how: Literal["whole", "lost"] = "whole") -> State:
    summary = state.summary
    if summary.status in ("idle", "running"):  # it can no longer get a verdict
        tracker: Tracker = Tracker()
        tracker.push(Event("", EndOfInput(code="no_result" if summary.dialect else "no_events")))
        ended_at = replace(state, heard_at=state.now).silent_since
        summary = replace(
            summary,
            status="incomplete",
            ended_at=ended_at,
            error=LOST if how == "lost" else tracker.view.error,
        )
    return replace(state, summary=summary, closed=how, questions={}, answers={}, is_resumption=False)


def stop(state: State | None, now: float) -> Change:
    """The receipt is "ok" if there was something to stop."""
    if state and state.is_queued:  # no worker could say so
        event, summariser = Event("stop", _STOPPED_IN_THE_QUEUE, at=now), Summariser(state.summary.run_id)
        summariser.take(event)
        state = replace(state, summary=_merged(state.summary, summariser.summary, True), stop_requested=True)
        return Change(closed(state), events=[dump(event.envelope()).encode()], is_request=True, private="")
    if state and state.is_paused and state.open_questions:
        return Change(replace(state, stop_requested=True, questions={}), private="")
    if state is None or state.is_closed:
        return Change(receipt="ended")
    # A silent worker may be only frozen, and stops when it wakes.
    receipt: Receipt = "ok" if state.is_live else "ended"
    return Change(replace(state, stop_requested=True), receipt, is_sign_of_life=False, is_request=True)


def answer(stage: str, given: Answer) -> Rule:
    def rule(state: State | None, now: float) -> Change:
        if state and given.id in state.accepted:  # a retry
            return Change()
        if not (state and (asked := state.open_questions.get(stage)) and asked.id == given.question_id):
            return Change(receipt="ended")
        after = replace(
            state,
            summary=replace(state.summary, next_run=given.id) if state.is_paused else state.summary,
            answers={**state.answers, stage: given},
            accepted=(*state.accepted, given.id)[-_REMEMBERED_ANSWERS:],
        )
        return Change(after, is_sign_of_life=False, is_request=True)

    return rule


def withdraw(stage: str, question_id: str) -> Rule:
    def rule(state: State | None, now: float) -> Change:
        asked = state and state.questions.get(stage)
        if not (state and asked and asked.id == question_id) or stage in state.answers:
            return Change()
        return Change(_without_question(state, stage))

    return rule


def hand_over(state: State | None, now: float) -> Change:
    """The run that follows a pause has all that it needs, so the paused one lets go of it."""
    if not (state and state.is_paused and state.answers):
        return Change()
    return Change(replace(state, questions={}, answers={}), private="")


def delete(state: State | None, now: float) -> Change:
    if state is None:
        return Change(receipt="ended")
    return (
        Change(receipt="taken")
        if state.is_live or (state.is_paused and state.answers)
        else Change(erases=True)
    )


def summary_of_log(run_id: str, events: Iterable[bytes]) -> RunSummary:
    """For a run whose writers stored none, or too little."""
    summariser = Summariser(run_id)
    for event in events:
        has_begun = summariser.summary.started_at is not None
        if event != CLOSING and not (has_begun and event.startswith(_WITHOUT_BEARING)):
            summariser.take(parse_event(load(event)))
    return summariser.summary
