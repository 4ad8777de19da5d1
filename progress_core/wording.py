"""The words and symbols in which every frontend shows a view. A stream's text is not made safe here."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from progress_core.dialects.agents.tools import changed_files, maintains_plan
from progress_core.json_values import escaped
from progress_core.lifecycle import WORST_FIRST, RunStatus, StageStatus
from progress_core.view import RunView, Stage, Usage, repeats_text, result_as_json

LONGEST_SECONDS = 999 * 3600  # a stream may claim any time at all
SYMBOLS: dict[RunStatus | StageStatus, str] = {
    "idle": "○",
    "pending": "○",
    "running": "●",
    "succeeded": "✔",
    "done": "✔",
    "failed": "✘",
    "incomplete": "⚠",
    "unfinished": "◌",
    "cancelled": "■",
    "needs_input": "?",
}
RUN_WORDS: dict[RunStatus, str] = {
    "idle": "Waiting",
    "running": "Running",
    "succeeded": "Succeeded",
    "failed": "Failed",
    "incomplete": "Incomplete",
    "cancelled": "Cancelled",
    "needs_input": "Needs input",
}


def headline(view: RunView) -> str:
    """The verdict in a few words. The cause is `view.error.message`."""
    word = RUN_WORDS[view.status]
    if view.status == "incomplete":
        return f"{word}: Result not completely returned"
    if view.status == "succeeded" and not is_prose(view):
        return f"{word}: result {validation(view)}"
    return word


def is_prose(view: RunView) -> bool:
    """Whether the result is an answer in words, which no type was asked to check."""
    if view.validated_by != "json" or not isinstance(view.result, str):
        return False
    # A native producer may send a bare value, such as "ok" or an id, as its result.
    return view.dialect != "native" or " " in view.result or not result_adds_to_text(view)


def validation(view: RunView) -> str:
    if is_prose(view):
        return "received in full"
    return "validated as JSON" if view.validated_by == "json" else f"validated by {view.validated_by}"


def result_adds_to_text(view: RunView) -> bool:
    """Whether there is a result, and it is more than the end of the text again."""
    return view.status == "succeeded" and not repeats_text(view.result, view.text)


def result_text(view: RunView) -> str:
    value = result_as_json(view.result)
    return value if isinstance(value, str) else escaped(json.dumps(value, ensure_ascii=False, indent=2))


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # for each column


def table(records: Sequence[Any], most_columns: int) -> Table | None:
    """A result's list as a table, if it is one of records."""
    if not all(isinstance(record, dict) and record for record in records):
        return None
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not 0 < len(keys) <= most_columns:
        return None
    rows = [[cell(record[key]) if key in record else "" for key in keys] for record in records]
    numeric = [all(type(record.get(key)) in (int, float, type(None)) for record in records) for key in keys]
    return Table(keys, rows, numeric)


def cell(value: Any) -> str:
    """A part of a result, on one line unless it is text."""
    is_bare = type(value) in (str, int, float) and value != ""
    return str(value) if is_bare else json.dumps(value, ensure_ascii=False)


def cause(view: RunView) -> str | None:
    if not (error := view.error):
        return None
    return error.message + (f" ({error.remote_code})" if error.remote_code else "")


def is_shown(stage: Stage) -> bool:
    """A call that only keeps the agent's todo list is not, since the plan shows what it did."""
    return not maintains_plan(stage)


def shown_stages(view: RunView) -> list[Stage]:
    return list(filter(is_shown, view.stages))


def files_changed(view: RunView, most: int) -> str | None:
    files = changed_files(view.stages)
    more = f" and {len(files) - most:,} more" if len(files) > most else ""
    return f"Files changed: {', '.join(files[:most])}{more}" if files else None


def failed_stages(view: RunView) -> list[Stage]:
    """The failures to repeat beside the verdict. A run that succeeded got past its own, so it has none."""
    return [] if view.status == "succeeded" else [stage for stage in view.stages if stage.status == "failed"]


def setbacks(view: RunView) -> str | None:
    """How many stages failed in a run that succeeded all the same."""
    count = sum(stage.status == "failed" for stage in view.stages) if view.status == "succeeded" else 0
    return f"{count:,} stage{'s' * (count > 1)} failed along the way" if count else None


def tokens(usage: Usage | None) -> str | None:
    counts = [(usage.input_tokens, "in"), (usage.output_tokens, "out")] if usage else []
    sent = [f"{count:,} {way}" for count, way in counts if count is not None]
    return f"tokens {', '.join(sent)}" if sent else None


def cost(usage: Usage | None) -> str | None:
    if usage is None or usage.cost_usd is None:
        return None
    return f"${usage.cost_usd:,.{2 if usage.cost_usd >= 1 else 4}f}"


class Tally:
    """Verdicts, tokens and cost over several runs, which need not be kept for it."""

    def __init__(self) -> None:
        self.statuses: Counter[RunStatus] = Counter()
        self._sums: dict[str, Any] = {}
        self._runs = self._with_usage = self._with_cost = 0

    def add(self, view: RunView) -> None:
        self.statuses[view.status] += 1
        self.add_usage(view.usage)

    def add_usage(self, usage: Usage | None) -> None:
        self._runs += 1
        if usage:
            self._with_usage += 1
            self._with_cost += usage.cost_usd is not None
            for field, amount in usage.model_dump(exclude_none=True).items():
                self._sums[field] = self._sums.get(field, 0) + amount

    @property
    def verdicts(self) -> str:
        """`3 runs: 1 failed, 2 succeeded`, with the worst first."""
        in_order = [status for status in WORST_FIRST if status in self.statuses]
        counts = (f"{self.statuses[status]:,} {RUN_WORDS[status].lower()}" for status in in_order)
        return f"{self.statuses.total():,} runs: {', '.join(counts)}"

    @property
    def usage(self) -> Usage:
        return Usage.model_construct(None, **self._sums)  # a sum may exceed what one run may claim

    @property
    def priced_if_partial(self) -> int | None:
        """How many runs gave a cost, if others that used tokens gave none."""
        return self._with_cost if self._with_cost < self._with_usage else None

    @property
    def totals(self) -> str | None:
        price = cost(self.usage)
        if price and (priced := self.priced_if_partial):
            price += f" for the {priced:,} of {self._runs:,} runs with a known cost"
        return " · ".join(filter(None, [tokens(self.usage), price])) or None


def totals(usages: Iterable[Usage | None]) -> str | None:
    """Tokens and cost, summed over several runs. It says so if some that used tokens gave no cost."""
    tally = Tally()
    for usage in usages:
        tally.add_usage(usage)
    return tally.totals


def footnotes(view: RunView) -> list[str]:
    """Usage, cost, the model, the session to resume, and dropped events."""
    model, session = view.model and f"model {view.model}", view.session_id and f"session {view.session_id}"
    notes = [note for note in (tokens(view.usage), cost(view.usage), model, session) if note]
    if dropped := view.counts.duplicate:
        notes.append(f"{dropped:,} duplicate{'s' * (dropped > 1)} dropped")
    if view.counts.stale:
        notes.append(f"{view.counts.stale:,} stale ignored")
    return notes


def time_taken(work: RunView | Stage) -> str | None:
    """Unless it is unknown, or too short to matter."""
    start, end = work.started_at, work.ended_at
    return None if start is None or end is None or end - start < 0.1 else duration(end - start)


def warnings(view: RunView) -> list[str]:
    return [
        f"{warning.code}{f' (×{warning.count:,})' if warning.count > 1 else ''}: {warning.message}"
        for warning in view.warnings
    ]


def subject_and_detail(stage: Stage) -> tuple[str, str]:
    """Each on one line, or empty. A subject that the detail starts with is given in only one of them."""
    detail, subject = (" ".join((text or "").split()) for text in (stage.detail, stage.subject))
    if not subject:
        return "", detail
    if repeated := re.match(rf"{re.escape(subject)}(?:$|[,:] | → )", detail):
        return subject, detail[repeated.end() :]
    return "" if detail.startswith(f"{subject} ") else subject, detail  # `pytest`, and `pytest -q`


def stage_facts(stage: Stage) -> list[str]:
    """Its counter, its attempt and its time, as far as it has them."""
    attempt = f"attempt {stage.attempt}" if stage.attempt > 1 else None
    return [fact for fact in (counter(stage), attempt, time_taken(stage)) if fact]


def counter(stage: Stage) -> str | None:
    """`2/5`, or just `2`. Only what was sent."""
    if stage.completed is None:
        return None
    return "/".join(f"{number:,.12g}" for number in (stage.completed, stage.total) if number is not None)


def duration(seconds: float) -> str:
    seconds = min(max(seconds, 0), LONGEST_SECONDS)
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    return f"{minutes}m{whole_seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
