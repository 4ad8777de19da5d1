"""Draw stages: the tree, what each one says, its duration, and its place on the timeline."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment

from progress_adapters.literal import one_line
from progress_adapters.tui.lines import (
    ACTIVE,
    BAD,
    COLOURS,
    PLAIN,
    QUIET,
    STRONG,
    WARNING,
    Line,
    cells,
    clipped,
    fitted,
    rule,
    symbol,
    tally,
)
from progress_adapters.tui.outline import Node, Outline, Streak
from progress_core import RunView, Stage, wording

_BAR = 10
_DURATION = 7
_LEAST_LABEL = 14
_LEAST_DETAIL = 8
_SUBJECT_COLUMN = 20  # a longer label pushes only its own subject aside
_MOST_CALLS_NAMED = 1000


class Columns(NamedTuple):
    """What the rows of one frame have in common."""

    width: int
    label: int
    timeline: int
    origin: float
    seconds: float  # that the timeline spans; 0 if the run has no times worth showing


def columns_for(
    view: RunView, rows: Sequence[Node | Streak], width: int, now: float, least_label: int = 0
) -> Columns:
    seconds = elapsed(view, now) or 0
    if not view.ended:  # in steps, so that finished bars stand still
        seconds = 4 * 1.5 ** math.ceil(math.log(max(seconds, 4) / 4, 1.5))
    timeline = min(width // 5, 40) if seconds and width >= 64 else 0
    labelled = (row for row in rows if isinstance(row, Node) and not _is_sentence(row))
    label = max([least_label, *(cells(_name(row, width)) for row in labelled)])
    return Columns(width, min(label, width * 2 // 5), timeline, view.started_at or 0, seconds)


def elapsed(view: RunView, now: float) -> float | None:
    """A run's duration. None if it took no time, as when a file without times is read."""
    if view.started_at is None:
        return None
    seconds = min(
        (now if view.ended_at is None else view.ended_at) - view.started_at, wording.LONGEST_SECONDS
    )
    return None if view.ended and seconds < 0.1 else seconds


def stage_title(stage: Stage) -> str:
    """`Edit src/calc.py`."""
    return one_line(f"{stage.label} {stage.subject or ''}")


def heading(title: Segment, outline: Outline, columns: Columns) -> Line:
    words = [title, *tally(outline.counts)]
    if not columns.timeline:
        return rule(words, columns.width)
    scale = f" {wording.duration(columns.seconds)}"
    axis = Segment(" 0 ".ljust(columns.timeline + 1 - len(scale), "┄") + scale, QUIET)
    return [*rule(words, columns.width - columns.timeline - 1), axis]


def row_line(row: Node | Streak, columns: Columns, now: float) -> Line:
    if isinstance(row, Streak):
        return clipped([_guide(row.last, columns.width), *_streak(row)], columns.width)
    stage = row.stage
    end = now if stage.status == "running" else stage.ended_at
    return _stage_line(tuple(_name(row, columns.width)), stage, end, columns)


def _is_sentence(node: Node) -> bool:
    """Whether its label is too long for the other rows to line up with."""
    return node.is_step or node.stage.kind == "question"


def _streak(streak: Streak) -> Line:
    """`12 earlier stages done`, or `150 earlier calls, 3 failed` and how often each tool was called."""
    first, failures = streak.first, streak.failures
    if first.stage.status == "pending" or not (failures or first.stage.kind == "tool"):
        when = "earlier" if first.stage.status == "done" else "more"
        words = f"{streak.length:,} {when} {'steps' if first.is_step else 'stages'} {first.stage.status}"
        return [symbol(first.stage.status), Segment(words, QUIET)]
    line = [Segment(f"⋮ {streak.length:,} earlier calls", QUIET)]
    if failures:
        line += [Segment(", ", QUIET), Segment(f"{failures:,} failed", BAD)]
    if streak.length <= _MOST_CALLS_NAMED:
        tools = Counter(node.stage.label for node in streak.nodes).most_common()
        line.append(Segment("  " + " · ".join(f"{one_line(tool)} ×{n:,}" for tool, n in tools), QUIET))
    return line


def _guide(node: Node, width: int) -> Segment:
    lasts = [step.parent is not None and step is step.parent.children[-1] for step in node.lineage[1:]]
    if not lasts:
        return Segment("")
    guide = "".join("  " if last else "│ " for last in lasts[:-1]) + ("└ " if lasts[-1] else "├ ")
    return Segment(guide[-max(width // 8, 1) * 2 :], QUIET)  # depth must leave room for the label


def _name(node: Node, width: int) -> Line:
    stage = node.stage
    style = STRONG if stage.status == "running" else QUIET if stage.status == "pending" else PLAIN
    mark = symbol("needs_input" if stage.question else stage.status)
    fold = Segment(f" ▸ {node.size:,}" if node.folded else "", QUIET)
    return [_guide(node, width), mark, Segment(one_line(stage.label), style), fold]


@lru_cache(maxsize=512)
def _stage_line(name: tuple[Segment, ...], stage: Stage, end: float | None, columns: Columns) -> Line:
    times: Line = []
    if columns.seconds:
        took = "" if stage.started_at is None or end is None else wording.duration(end - stage.started_at)
        if took == "0.0s" and stage.kind == "tool":  # most calls are instant, and the slow ones should show
            took = ""
        times.append(Segment(took.rjust(_DURATION), PLAIN if stage.status == "running" else QUIET))
    if columns.timeline:
        times += [Segment("  "), *_span(stage, end, columns)]
    room = columns.width - cells(times)
    *label, fold = name
    # The label gives way to the counter and the attempt, and the bar and the detail give way to the label.
    longest = max(room - cells(_facts(stage, 0)), min(_LEAST_LABEL, room))
    left = [*clipped(label, longest - cells([fold])), fold]
    column = min(columns.label, _SUBJECT_COLUMN) if stage.subject or stage.kind == "plan" else columns.label
    left = fitted(left, max(cells(left), min(column, longest)))
    if stage.subject:
        style = WARNING if stage.kind == "retry" else PLAIN
        left += clipped([Segment(f"  {one_line(stage.subject)}", style)], longest - cells(left))
    return [*fitted([*left, *_facts(stage, room - cells(left))], room), *times]


def _facts(stage: Stage, room: int) -> Line:
    line: Line = []
    if counter := wording.counter(stage):
        line.append(Segment(f"  {counter}", QUIET))
    if stage.attempt > 1:
        line.append(Segment(f"  attempt {stage.attempt}", WARNING))
    if (
        stage.completed is not None
        and stage.total
        and (bar := min(room - cells(line) - 2, _BAR)) >= _BAR // 2
    ):
        full = int(bar * (min(stage.completed, stage.total) / stage.total))
        style = ACTIVE if stage.status == "running" else QUIET
        line = [Segment("  " + "▰" * full, style), Segment("▱" * (bar - full), QUIET), *line]
    if stage.detail and room - cells(line) >= _LEAST_DETAIL:
        line.append(Segment(f"  {one_line(stage.detail)}", BAD if stage.status == "failed" else QUIET))
    return line


def _span(stage: Stage, end: float | None, columns: Columns) -> Line:
    """The stage's stretch of the timeline, to half a cell."""
    if end is None:
        return [Segment(" " * columns.timeline)]
    halves = 2 * columns.timeline
    start, stop = (
        round(min(max((time - columns.origin) / columns.seconds, 0), 1) * halves)
        for time in (end if stage.started_at is None else stage.started_at, end)
    )
    start = min(start, halves - 1)
    covered = range(start, max(stop, start + 1))
    bar = "".join(" ╸╺━"[(half in covered) + 2 * (half + 1 in covered)] for half in range(0, halves, 2))
    return [Segment(bar, QUIET if stage.status == "done" else COLOURS[stage.status])]
