"""Several runs, each with its status and its current step."""

from collections import Counter

from rich.segment import Segment

from progress_adapters.literal import one_line
from progress_adapters.renderers import wording
from progress_adapters.tui.lines import QUIET, Line, clipped, fitted, rule, symbol, tally
from progress_adapters.tui.pane import MARGINS, Pane
from progress_adapters.tui.stage_lines import elapsed
from progress_adapters.watching.feed import WatchedRun
from progress_core import RunStatus

_ROOM_BESIDE = 100
_ROOM_FOR_A_GAP = 20


class RunList(Pane):
    """Beside the panel a run has two lines. Above it, on a narrow screen, one."""

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[WatchedRun] = []
        self.endings: Counter[RunStatus] = Counter()
        self.selected = 0
        self._lines_each = 1

    def place(self, width: int, height: int) -> None:
        """Take a share of the space that it has together with the panel."""
        beside = width >= _ROOM_BESIDE
        self._lines_each = 2 if beside else 1
        self.line_width = (min(width // 4 + 4, 44) if beside else width) - MARGINS
        self.styles.dock = "left" if beside else "top"
        self.styles.width = self.line_width + MARGINS
        gap = not beside and height >= _ROOM_FOR_A_GAP
        share = height if beside else min(len(self.runs), max(height // 4, 1)) + 1 + gap
        self.give(share if len(self.runs) > 1 else 0, gap=gap)

    def paint(self) -> None:
        each = self._lines_each
        cursor, length = range(self.selected * each, (self.selected + 1) * each), len(self.runs) * each
        self.window(length, cursor[-1])
        shown = range(length)[self.window(length, cursor[0])]
        entries = {place: self._entry(self.runs[place]) for place in {line // each for line in shown}}
        counts: dict[RunStatus, int] = {"running": len(self.runs) - self.endings.total(), **self.endings}
        heading = rule([self.title("Runs"), *tally(counts)], self.line_width)
        self.draw(heading, [entries[line // each][line % each] for line in shown], length, cursor)

    def move(self, lines: int) -> None:
        self.selected = min(max(self.selected + lines, 0), len(self.runs) - 1)

    def pick(self, line: int) -> None:
        self.selected = line // self._lines_each

    def _entry(self, run: WatchedRun) -> list[Line]:
        if self._lines_each == 1:
            return [run_line(run, self.line_width)]
        name, step, took = _parts(run)
        return [[*fitted(name, self.line_width - len(took.text)), took], clipped([step], self.line_width)]


def run_line(run: WatchedRun, width: int) -> Line:
    name, step, took = _parts(run)
    return [*fitted([*fitted(name, min(width * 2 // 5, 28)), step], width - len(took.text)), took]


def _parts(run: WatchedRun) -> tuple[Line, Segment, Segment]:
    view, seconds = run.view, elapsed(run.view, run.now)
    step = wording.RUN_WORDS[view.status]
    if view.error:
        step += f": {view.error.message[:200]}"
    elif not view.ended:
        running = (stage.label for stage in reversed(view.stages) if stage.status == "running")
        step = run.notice or next(running, step)
    return (
        [symbol(view.status), Segment(one_line(run.name or run.source.name))],
        Segment(f"  {one_line(step)}", QUIET),
        Segment("" if seconds is None else f" {wording.duration(seconds):>5}", QUIET),
    )
