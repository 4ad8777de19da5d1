"""The stages of a run. It keeps the work in hand in sight, until the user takes the cursor."""

import re
from typing import ClassVar

from textual.binding import Binding, BindingType

from progress_adapters.literal import one_line
from progress_adapters.tui import stage_lines
from progress_adapters.tui.outline import Node, Outline, Streak
from progress_adapters.tui.pane import Pane
from progress_adapters.watching.feed import WatchedRun


class StageTree(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,enter", "fold", "Fold"),
        Binding("left,h", "fold(True)", show=False),
        Binding("right,l", "fold(False)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.begin(None)

    def begin(self, run: WatchedRun | None) -> None:
        self._run = run
        self.outline = Outline()
        self.cursor: Node | None = None
        self.top = self._label_width = self._most_rows = 0

    @property
    def wanted_rows(self) -> int:
        """The lines that it could use. It gives none back while the run lasts, or the answer would bounce."""
        self._most_rows = max(self.outline.length, 0 if self._run and self._run.ended else self._most_rows)
        return self._most_rows

    def paint(self) -> None:
        if self._run is None:
            return
        rows, now = self._rows(), self._run.now
        place = self._place(rows)
        shown = rows[self.window(len(rows), place)]
        columns = stage_lines.columns_for(self._run.view, shown, self.line_width, now, self._label_width)
        self._label_width = columns.label  # it never shrinks, or the details would jump about
        self.draw(
            stage_lines.heading(self.title("Stages"), self.outline, columns),
            [stage_lines.row_line(row, columns, now) for row in shown],
            len(rows),
            range(place, place + 1) if self.cursor else range(0),
        )

    def move(self, lines: int) -> None:
        if self.cursor is None and abs(lines) == 1:  # the first step only shows the cursor
            if lines > 0:
                return self.pick(self.top)
            lines = 0
        rows = self.outline.rows()
        if rows:
            self._select_row(rows[min(max(self._place(rows) + lines, 0), len(rows) - 1)])
        return None

    def pick(self, line: int) -> None:
        for row in self._rows()[line : line + 1]:
            self._select_row(row)

    def select(self, node: Node) -> None:
        """Put the cursor on a stage. Its ancestors stay open, so that nothing folds away under it."""
        is_hidden = node not in self.outline.rows()
        for ancestor in node.lineage[:-1]:
            if is_hidden or not ancestor.folded:
                self.outline.fold(ancestor, False)
        self.cursor = node

    def matches(self, wanted: re.Pattern[str]) -> list[Node]:
        return [
            self.outline.nodes[stage.key]
            for stage in self.outline.stages
            if stage.key in self.outline.nodes
            and wanted.search(one_line(f"{stage.label} {stage.subject or ''} {stage.detail or ''}"))
        ]

    def action_fold(self, folded: bool | None = None) -> None:
        if self.cursor is None:
            self.move(1)
        if node := self.cursor:
            if folded is not False and (not node.children or (folded and node.folded)):
                node = self.cursor = node.lineage[-2:][0]  # nothing to fold here, so its parent
            if node.children:
                self.outline.fold(node, not node.folded if folded is None else folded)
        self.post_message(self.Moved())

    def _rows(self) -> list[Node | Streak]:
        return self.outline.rows(None if self.cursor else self.room)

    def _select_row(self, row: Node | Streak) -> None:
        self.select(row.last if isinstance(row, Streak) else row)

    def _place(self, rows: list[Node | Streak]) -> int:
        """The row that matters most: the cursor's, the work in hand, the last failure, or the last row."""
        failure = next(reversed(self.outline.failed.values()), None)
        if failure and failure.stage.kind == "tool":  # the agent has moved on since
            failure = None
        node = self.cursor or self.outline.current or failure
        for step in reversed(node.lineage if node else []):
            if step in rows:
                return rows.index(step)
        return max(len(rows) - 1, 0)
