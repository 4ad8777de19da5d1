"""The foot of the panel: how the run stands, the stage under the cursor in full, and the small print."""

from rich.segment import Segment

from progress_adapters.tui import verdict_lines
from progress_adapters.tui.lines import Line, cells, rule
from progress_adapters.tui.outline import Node, Outline
from progress_adapters.tui.pane import Pane
from progress_adapters.watching.feed import WatchedRun


class Verdict(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._essential = 0

    def ask(self, run: WatchedRun, message: str, *, is_sent: bool, problem: str | None) -> None:
        """Show a question and nothing else, so that it stands right above its controls."""
        self.lines = list(
            verdict_lines.question(run, message, self.line_width, is_sent=is_sent, problem=problem)
        )
        self._essential = len(self.lines)

    def update(self, run: WatchedRun, outline: Outline, selected: Node | None, *, stopping: bool) -> None:
        width = self.line_width
        if run.ended:
            standing = verdict_lines.verdict(run, width)
        else:
            standing = verdict_lines.activity(run, outline, width, stopping=stopping)
        self.lines = [
            *standing,
            *(verdict_lines.described(selected, width) if selected else ()),
            *(verdict_lines.failures(outline, width) if run.view.error and not selected else ()),
            *verdict_lines.warnings(run.view, width),
        ]
        self._essential = len(self.lines)
        footnotes = list(verdict_lines.footnotes(run.view, width))
        if len(footnotes) == 1 and (gap := width - cells(self.lines[0]) - cells(footnotes[0])) >= 0:
            self.lines[0] += [Segment(" " * gap), *footnotes[0]]
        else:
            self.lines += footnotes

    def wanted_rows(self, roomy: bool) -> int:
        """The lines that it could use. On a small screen, usage is left to be scrolled to."""
        return len(self.lines) if roomy else self._essential

    def allow_focus(self) -> bool:
        return len(self.lines) > self.room > 0

    def paint(self) -> None:
        heading = rule([self.title("Verdict")] if self.has_focus else [], self.line_width)
        self.draw(heading, self.lines[self.window(len(self.lines))], len(self.lines))

    def move(self, lines: int) -> None:
        self.top += lines
