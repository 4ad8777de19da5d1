"""Several runs, each with its status, its current step, its time and its cost."""

import time
from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len
from rich.segment import Segment

from progress_adapters.literal import one_line
from progress_adapters.tui.lines import QUIET, Line, fitted, rule, symbol, tally
from progress_adapters.tui.pane import MARGINS, Pane
from progress_adapters.tui.stage_lines import elapsed, stage_title
from progress_adapters.tui.wrapping import wrap
from progress_adapters.watching.feed import WatchedRun
from progress_core import RunStatus, wording

_ROOM_BESIDE = 100
_ROOM_FOR_A_GAP = 20
_ROOM_FOR_COST = 50
_TIME, _COST = 7, 9
_RUNS_SUMMED_A_SECOND = 5000


class RunList(Pane):
    """The list of runs: two lines each beside the panel, or one each above it on a narrow screen."""

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[WatchedRun] = []
        self.endings: Counter[RunStatus] = Counter()
        self.selected = self.queued = 0
        self._lines_each = 1
        self._totals: list[Line] = []
        self._totals_due = 0.0

    @property
    def selected_run(self) -> WatchedRun:
        return self.runs[self.selected]

    def set_runs(self, runs: list[WatchedRun]) -> None:
        """Replace the runs. The selection stays on its run, wherever that now stands."""
        if self.runs and runs != self.runs:
            selected = self.selected_run
            self.selected = runs.index(selected) if selected in runs else 0
        self.runs = runs

    def place(self, width: int, height: int) -> None:
        """Take a share of the space that it has together with the panel."""
        beside = width >= _ROOM_BESIDE
        self._lines_each = 2 if beside else 1
        self.line_width = (min(width // 4 + 4, 44) if beside else width) - MARGINS
        self.styles.dock = "left" if beside else "top"
        self.styles.width = self.line_width + MARGINS
        # A long list is summed less often, but always once its last run has ended.
        is_due = time.monotonic() >= self._totals_due or self.endings.total() == len(self.runs)
        if len(self.runs) > 1 and is_due:
            self._totals = total_lines(self.runs, self.line_width)
            self._totals_due = time.monotonic() + len(self.runs) / _RUNS_SUMMED_A_SECOND
        roomy = height >= _ROOM_FOR_A_GAP
        ended = Segment(f"  {self.endings.total():,} of {len(self.runs):,} have ended", QUIET)
        self.footer = [[ended]] * bool(self.queued) + (self._totals if beside or roomy else [])
        gap = not beside and roomy
        listed = min(len(self.runs), max(height // 4, 1))
        share = height if beside else 1 + listed + len(self.footer) + gap
        self.set_height(share if len(self.runs) > 1 else 0, gap=gap)

    def paint(self) -> None:
        each = self._lines_each
        cursor, length = range(self.selected * each, (self.selected + 1) * each), len(self.runs) * each
        self.window(length, cursor[-1])
        shown = range(length)[self.window(length, cursor[0])]
        runs = {line // each: self.runs[line // each] for line in shown}
        priced = any(wording.cost(run.view.usage) for run in runs.values())
        entries = {place: self._entry(run, priced) for place, run in runs.items()}
        running = len(self.runs) - self.endings.total() - self.queued
        counts: dict[RunStatus, int] = {"running": running, "idle": self.queued, **self.endings}
        heading = rule([self.title("Runs"), *tally(counts)], self.line_width)
        self.draw(heading, [entries[line // each][line % each] for line in shown], length, cursor)

    def move(self, lines: int) -> None:
        self.selected = min(max(self.selected + lines, 0), len(self.runs) - 1)

    def pick(self, line: int) -> None:
        self.selected = line // self._lines_each

    def _entry(self, run: WatchedRun, priced: bool) -> list[Line]:
        if self._lines_each == 1:
            return [run_line(run, self.line_width, priced=priced)]
        name, step, took = _parts(run, self.line_width - _TIME)
        price = wording.cost(run.view.usage)
        cost = Segment(f" {price}" if price else "", QUIET)
        return [_ending_in(name, took, self.line_width), _ending_in([step], cost, self.line_width)]


def by_urgency(runs: list[WatchedRun]) -> list[WatchedRun]:
    """For more jobs than fit on a screen: those at work, those that went wrong, the queue, and the rest."""

    def rank(run: WatchedRun) -> int:
        if run.is_queued:
            return 2
        return 0 if not run.ended else 1 if run.view.error else 3

    return sorted(runs, key=rank)


def run_line(run: WatchedRun, width: int, *, priced: bool) -> Line:
    """One run on one line. With `priced`, it has a column for the cost."""
    name_width = min(width * 2 // 5, 28)
    name, step, figures = _parts(run, name_width)
    if priced and width >= _ROOM_FOR_COST:
        figures = Segment(f"{figures.text} {wording.cost(run.view.usage) or '':>{_COST}}", QUIET)
    return _ending_in([*fitted(name, name_width), step], figures, width)


def total_lines(runs: Sequence[WatchedRun], width: int) -> list[Line]:
    totals = wording.totals(run.view.usage for run in runs)
    if not totals:
        return []
    if len(words := f"Total: {totals}") > width - 2:
        words = words.replace(" · ", "\n")
    return [[Segment(f"  {line}", QUIET)] for line in wrap(words, width - 2)]


def _ending_in(line: Line, last: Segment, width: int) -> Line:
    return [*fitted(line, width - len(last.text)), last]


def _name(run: WatchedRun, width: int) -> str:
    """A run's name, shortened. Paths differ at their ends, so a long one loses its folders first."""
    name = one_line(run.name or run.source.name)
    while cell_len(name) > width and (rest := name.removeprefix("…/").partition("/")[2]):
        name = f"…/{rest}"
    return name


def _parts(run: WatchedRun, name_width: int) -> tuple[Line, Segment, Segment]:
    view, seconds = run.view, elapsed(run.view, run.now)
    status, step = view.status, wording.RUN_WORDS[view.status]
    if run.is_queued:
        step = view.error.message if view.error else "Queued"
    elif view.error:
        step += f": {view.error.message[:200]}"
    elif view.ended and view.warnings:
        step += f", with {', '.join(warning.code for warning in view.warnings)}"
    elif not view.ended:
        latest = next((stage for stage in reversed(view.stages) if stage.status == "running"), None)
        status = "needs_input" if latest and latest.question else status
        step = run.notice or (stage_title(latest) if latest else step)
    return (
        [
            symbol("pending" if run.is_queued and not view.ended else status),
            Segment(_name(run, name_width - 2)),
        ],
        Segment(f"  {one_line(step)}", QUIET),
        Segment("" if seconds is None else f" {wording.duration(seconds):>5}", QUIET),
    )
