"""The `markdown` format: a summary for a CI job or a pull request."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import TextIO

from progress_adapters.renderers import github, hints
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.markdown_text import block, code, inline
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core import RunStatus, RunView, Stage, wording
from progress_core.dialects.agents.tools import changed_files
from progress_core.lifecycle import WORST_FIRST
from progress_core.reducer import Outcome

_MOST_BYTES = 1_000_000  # GitHub drops a step's whole summary if it is over 1 MiB
_LEAST_BYTES = 5_000  # the verdict is written even to a file that is full
_ANSWER_BYTES = 50_000  # a comment on a pull request holds 65,536 characters
_MESSAGE_BYTES = 3_000
_MOST_ITEMS = 50
_MOST_ROWS, _MOST_SECTIONS = 500, 100  # for each verdict
_LEFT_OUT = "*The rest is left out, to keep this summary small enough.*"
_STEP_NOTES = {"unfinished": " (not finished)", "failed": " (failed)"}


@dataclass
class _Summary:
    """What is kept of an ended run: its row in the table of runs, and its section in blocks."""

    place: tuple[int, int]
    name: str
    verdict: str
    cells: list[str]
    blocks: list[str] | None = None


class Markdown(StreamRenderer):
    for_people = True
    appends = True
    needs_ended_runs = False

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._tally = wording.Tally()
        self._summaries: defaultdict[tuple[int, bool], list[_Summary]] = defaultdict(list)  # by rank

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if not run.ended:
            return
        view, name = run.view, code(run.name or run.source.name)
        place = run.position
        self._tally.add(view)
        kept = self._summaries[WORST_FIRST.index(view.status), not view.warnings]
        if len(kept) < _MOST_ROWS:
            kept.append(summary := _Summary(place, name, _verdict(view), _cells(name, run)))
            if len(kept) <= _MOST_SECTIONS and not run.is_queued:
                summary.blocks = list(_section(view, hints.advice(run)))

    def finish(self, session: Session) -> None:
        written = 0  # to the file, by those before us
        with suppress(OSError):
            written = os.fstat(self._out.fileno()).st_size
        room, blocks = max(_MOST_BYTES - written, _LEAST_BYTES), []
        for each in self._blocks(session):
            if (room := room - len(each.encode()) - 2) < 0:
                blocks.append(_LEFT_OUT)
                break
            blocks.append(each)
        text = "\n\n" * bool(written) + "\n\n".join(blocks) + "\n"
        self.write(github.defused(text, self._out))

    def _blocks(self, session: Session) -> Iterator[str]:
        ranks = (kept for _, kept in sorted(self._summaries.items()))
        summaries = [each for kept in ranks for each in sorted(kept, key=attrgetter("place"))]
        count = self._tally.statuses.total()
        is_one_verdict = count == 1
        if is_one_verdict:
            yield f"## {summaries[0].verdict}"
        else:
            yield f"## {_status(session.status)} · {self._tally.verdicts}"
        if session.plan.note:
            yield f"*{session.plan.note}*"
        yield from (f"*{inline(notice)}*" for notice in session.notices)
        if count > 1:
            yield from filter(None, [self._tally.totals and f"In all: {self._tally.totals}"])
            yield _table([summary.cells for summary in summaries])
            if count > len(summaries):
                yield f"*{count - len(summaries):,} more runs are not listed.*"
        for summary in summaries:
            if summary.blocks is not None and not is_one_verdict:
                yield f"### {summary.name} · {summary.verdict}"
            yield from summary.blocks or ()


def _status(status: RunStatus) -> str:
    return f"{wording.SYMBOLS[status]} {wording.RUN_WORDS[status]}"


def _verdict(view: RunView) -> str:
    return f"{wording.SYMBOLS[view.status]} {inline(wording.headline(view))}"


def _cells(name: str, run: WatchedRun) -> list[str]:
    view = run.view
    verdict = f"{wording.SYMBOLS[view.status]} Not started" if run.is_queued else _status(view.status)
    tokens = (wording.tokens(view.usage) or "").removeprefix("tokens ")
    warnings = ", ".join(code(warning.code) for warning in view.warnings)
    cells = name, verdict, wording.time_taken(view), tokens, wording.cost(view.usage), warnings
    return [(cell or "").replace("|", "¦") for cell in cells]  # even in code, a bar would end the cell


def _table(rows: list[list[str]]) -> str:
    heads = ["Run", "Verdict", "Time", "Tokens", "Cost", "Warnings"]
    count = len(heads) if any(row[-1] for row in rows) else len(heads) - 1
    head, *lines = (f"| {' | '.join(row[:count])} |" for row in (heads, *rows))
    return "\n".join([head, "|---|---|--:|--:|--:|" + "---|" * (count == len(heads)), *lines])


def _section(view: RunView, advice: str | None) -> Iterator[str]:
    if cause := wording.cause(view):
        yield block(cause, _MESSAGE_BYTES) if "\n" in cause or len(cause) > 200 else inline(cause)
    yield from filter(None, [advice, _facts(view)])
    yield from _list("Warnings", [inline(warning) for warning in wording.warnings(view)])
    yield from _plans(view) if any(stage.kind for stage in view.stages) else _stages(view)
    yield from _list("Files changed", [code(path) for path in changed_files(view.stages)])
    failures = Counter(_described(stage) for stage in view.stages if stage.status == "failed")
    yield from _list(
        "Steps that failed along the way" if view.status == "succeeded" else "Failed steps",
        [words + (f" (×{count:,})" if count > 1 else "") for words, count in failures.items()],
    )
    yield from _answer(view)


def _facts(view: RunView) -> str:
    calls = sum(stage.kind == "tool" for stage in wording.shown_stages(view))
    facts = [
        wording.time_taken(view),
        wording.cost(view.usage),
        wording.tokens(view.usage),
        f"{calls:,} tool call{'s' * (calls > 1)}" if calls else None,
        view.model and f"model {code(view.model)}",
        view.session_id and f"session {code(view.session_id)}",
    ]
    return " · ".join(filter(None, facts))


def _plans(view: RunView) -> Iterator[str]:
    for plan in [stage for stage in view.stages if stage.kind == "plan" and not stage.parent][-3:]:
        steps = [_step(stage) for stage in view.stages if stage.parent == plan.key]
        yield from _list(" ".join(filter(None, ["Plan", wording.counter(plan)])), steps)


def _stages(view: RunView) -> Iterator[str]:
    """A producer's own top-level stages stand in for a plan."""
    return _list("Stages", [_step(stage) for stage in view.stages if not stage.parent])


def _step(stage: Stage) -> str:
    box = "[x]" if stage.status == "done" else "[ ]"
    return f"{box} {inline(stage.label)}{_STEP_NOTES.get(stage.status, '')}"


def _described(stage: Stage) -> str:
    subject, detail = wording.subject_and_detail(stage)
    name = ": ".join(map(inline, filter(None, [stage.label, subject])))
    return f"{name} — {code(detail)}" if detail else name


def _answer(view: RunView) -> Iterator[str]:
    if view.status != "succeeded":
        if view.text.strip():
            yield f"**Text so far**\n\n{block(view.text, _MESSAGE_BYTES, keep_end=True)}"
    elif isinstance(view.result, str):
        if view.result.strip():
            yield f"**Answer**\n\n{block(view.result, _ANSWER_BYTES)}"
    else:
        if view.text.strip():
            yield f"**Answer**\n\n{block(view.text, _MESSAGE_BYTES, keep_end=True)}"
        yield f"**Result**\n\n{block(wording.result_text(view), _ANSWER_BYTES, language='json')}"


def _list(title: str, items: list[str]) -> Iterator[str]:
    if len(items) > _MOST_ITEMS:
        items = [*items[:_MOST_ITEMS], f"*and {len(items) - _MOST_ITEMS:,} more*"]
    if items:
        yield "\n".join([f"**{title}**\n", *(f"- {item}" for item in items)])
