"""What stays in the scrollback: each run's stages, its answer, and last its verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from rich.console import Console
from rich.segment import Segment, Segments

from progress_adapters.literal import one_line
from progress_adapters.renderers.closing import some_of
from progress_adapters.tui import stage_lines, verdict
from progress_adapters.tui.lines import QUIET, STRONG, Line, rule, tally, trimmed
from progress_adapters.tui.markdown import markdown_lines
from progress_adapters.tui.outline import Outline
from progress_adapters.tui.output_pane import heading_note, result_lines
from progress_adapters.tui.run_list import run_line, total_lines
from progress_adapters.tui.wrapping import wrap
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Session
from progress_core import wording
from progress_core.lifecycle import WORST_FIRST

_STAGE_ROWS = 40  # beyond these, streaks of finished stages are counted instead of listed
_MOST_IN_FULL = 10  # of more runs than these, only some that went wrong are shown whole
_WIDEST = 120


def print_summary(session: Session, console: Console) -> None:
    lines = _summary(session, min(console.width - 1, _WIDEST))
    # Spaces at a line's end would wrap when the terminal is made narrower.
    segments = (segment for line in lines for segment in (*trimmed(line), Segment.line()))
    console.print(Segments(segments), crop=False)


def _summary(session: Session, width: int) -> Iterator[Line]:
    if session.plan.note:
        yield from ([Segment(line, QUIET)] for line in wrap(session.plan.note, width))
    runs = session.runs
    if len(runs) == 1:
        yield from _run(runs[0], width)
        return
    started = [run for run in runs if not run.is_queued]
    worst_first = sorted(started, key=lambda run: (WORST_FIRST.index(run.view.status), not run.view.warnings))
    is_batch = len(runs) > _MOST_IN_FULL
    went_wrong = [run for run in worst_first if run.view.error and not run.cancelled_here]
    in_full = went_wrong[:_MOST_IN_FULL] if is_batch else started
    for run in in_full:
        yield from ([], rule([Segment(one_line(run.name or run.source.name), STRONG)], width, "━"))
        yield from _run(run, width)
    yield []
    yield rule([Segment("Runs", STRONG), *tally(Counter(run.view.status for run in runs))], width, "━")
    yield from total_lines(runs, width)
    priced = any(wording.cost(run.view.usage) for run in runs)
    rest: defaultdict[str, list[str]] = defaultdict(list)  # their names, by what is said of them
    for run in [*worst_first, *(run for run in runs if run.is_queued)]:
        if run.is_queued or (is_batch and not (run.view.error or run.view.warnings)):
            rest[wording.cause(run.view) or "Succeeded."].append(one_line(run.name or run.source.name))
        else:
            yield run_line(run, width, priced=priced)
    for words, names in rest.items():
        yield from ([Segment(f"  {line}", QUIET)] for line in wrap(f"{some_of(names)}: {words}", width - 2))


def _run(run: WatchedRun, width: int) -> Iterator[Line]:
    view, outline = run.view, Outline()
    outline.update(view.stages)
    if outline.nodes and len(outline.nodes) <= _STAGE_ROWS:  # no key can unfold them afterwards
        for node in outline.nodes.values():
            outline.fold(node, False)
    if rows := outline.rows(_STAGE_ROWS):
        columns = stage_lines.columns_for(view, rows, width, run.now)
        yield stage_lines.heading(Segment("Stages", STRONG), outline, columns)
        yield from (lines := [stage_lines.row_line(row, columns, run.now) for row in rows])
        if not view.error:  # it got past them, so they stay away from its verdict
            yield from verdict.failures(outline, width, "".join(part.text for line in lines for part in line))
        yield []
    if view.text.strip():
        yield rule([Segment("Answer", STRONG), heading_note(view)], width)
        yield from markdown_lines(view.text, width)
        yield []
    if result := result_lines(view, width):
        yield from (*result, [])
    yield from verdict.changed_files(view, width)
    yield from verdict.footnotes(view, width)
    yield from verdict.warnings(view, width)
    if view.error:
        yield from verdict.failures(outline, width)
    yield from verdict.verdict(run, width)
