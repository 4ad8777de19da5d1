"""One run on the screen: its stages, its answer and its verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events, on
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label

from progress_adapters.literal import literal
from progress_adapters.tui.outline import Node
from progress_adapters.tui.output_pane import OutputPane
from progress_adapters.tui.pane import MARGINS, Pane
from progress_adapters.tui.question_box import QuestionBox
from progress_adapters.tui.stage_tree import StageTree
from progress_adapters.tui.verdict import Verdict
from progress_adapters.watching.feed import WatchedRun
from progress_core import Stage
from progress_core.wording import result_text

_ROOMY = 14  # from this height on, a blank line sets the stages apart


class SearchBox(Horizontal):
    """The line in which a search is typed. It keeps its input's messages from the app around it."""

    DEFAULT_CSS = """
    SearchBox { display: none; height: 1; padding: 0 1; }
    SearchBox > Input { width: 1fr; }
    """

    @dataclass
    class Changed(Message):
        wanted: re.Pattern[str] | None
        submitted: bool

    def compose(self) -> ComposeResult:
        yield Label("/ ")
        yield Input(placeholder="stages and answer", compact=True)

    def open(self) -> None:
        self.display = True
        field = self.query_one(Input)
        field.clear()
        self.screen.set_focus(field)

    @on(Input.Changed)
    @on(Input.Submitted)
    @on(Input.Blurred)
    def _forward(self, event: Input.Changed | Input.Submitted | Input.Blurred) -> None:
        event.stop()
        if self.display:
            self.display = not isinstance(event, Input.Blurred)
            words = r"\s+".join(map(re.escape, event.value.split()))
            wanted = re.compile(words, re.IGNORECASE) if words else None
            self.post_message(self.Changed(wanted, isinstance(event, Input.Submitted)))


class RunDisplay(Widget):
    """Lays out the panes, and has the keys that reach across them. Its owner says when to draw."""

    DEFAULT_CSS = """
    RunDisplay { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search"),
        Binding("n", "match(1)", show=False),
        Binding("N", "match(-1)", show=False),
        Binding("f", "failure", "Failure"),
        Binding("c", "copy", "Copy"),
        Binding("escape", "follow", show=False),
    ]

    def __init__(self, *, name: str | None = None, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(name=name, id=id, classes=classes)
        self._stages, self._output, self._verdict = StageTree(), OutputPane(), Verdict()
        self._question, self._search = QuestionBox(), SearchBox()
        self._run: WatchedRun | None = None
        self._stopping = False

    def _show(self, run: WatchedRun, stopping: bool) -> None:
        if run is not self._run:
            self._stages.begin(run)
            self._output.begin()
            self._verdict.top = 0
        self._run, self._stopping = run, stopping
        self._paint()

    def compose(self) -> ComposeResult:
        yield from (self._stages, self._output, self._verdict, self._question, self._search)

    def on_mount(self) -> None:
        self._paint()

    def on_resize(self) -> None:
        self._paint()

    def on_pane_moved(self) -> None:
        self._paint()

    def on_key(self, event: events.Key) -> None:
        self._question.note_press(event.key, event.time)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._question.note_press("click", event.time)

    def _paint(self) -> None:
        stages, output, verdict = self._stages, self._output, self._verdict
        panes: list[Pane] = [stages, output, verdict]
        width, height = self.size.width - MARGINS, self.size.height - self._search.display
        if self._run is None or width <= 0:
            return
        for pane in panes:
            pane.line_width = width
        stages.outline.update(self._run.view.stages)
        output.update(self._run.view)
        asking, box = self._asking(), self._question
        box.offer(self._run, asking, width, most_rows=height // 3)
        height -= box.rows
        if asking and asking.question:
            verdict.ask(self._run, asking.question, is_sent=box.is_sent, problem=box.problem)
        else:
            verdict.update(self._run, stages.outline, stages.cursor, stopping=self._stopping)
        roomy = height >= _ROOMY
        # On a small screen the result comes first, unless the user is among the stages.
        gives_way = not roomy and self._run.view.status == "succeeded" and not stages.cursor
        rows = stages.wanted_rows and stages.wanted_rows + roomy
        shares = _heights(height, rows, output.length, verdict.wanted_rows(roomy), 0.25 if gives_way else 0.6)
        for pane, share in zip(panes, shares, strict=True):
            pane.set_height(share, gap=pane is stages and roomy)
            pane.paint()

    def _asking(self) -> Stage | None:
        """The stage whose question to put: the one under the cursor, or else the first."""
        asking, cursor = self._stages.outline.asking, self._stages.cursor
        if not asking or self._stopping or (self._run and self._run.ended):
            return None
        return (cursor if cursor and cursor.stage.question else next(iter(asking.values()))).stage

    def on_question_box_changed(self) -> None:
        """A question takes the keys, unless the user is typing or elsewhere in the app."""
        is_free = self.has_focus_within and not isinstance(self.screen.focused, Input)
        if is_free and not self._question.has_focus_within and (control := self._question.default_control):
            self.screen.set_focus(control)
        self._paint()

    def action_search(self) -> None:
        self._search.open()
        self._stages.post_message(Pane.Moved())

    def on_search_box_changed(self, event: SearchBox.Changed) -> None:
        event.stop()
        self._stages.wanted = self._output.wanted = event.wanted
        if event.submitted:
            self._close_search()
            self._stages.cursor = self._output.cursor = None
            self.action_match(1)
        self._paint()

    def action_match(self, step: int) -> None:
        if wanted := self._stages.wanted:
            places: list[Node | int] = [*self._stages.matches(wanted), *self._output.matches(wanted)]
            self._say(f"Match {self._jump(places, step):,} of {len(places):,}" if places else "No match")

    def action_failure(self) -> None:
        outline = self._stages.outline
        # A parent that failed with its child says nothing more.
        causes = [node for node in outline.failed.values() if not node.urgent] or [*outline.failed.values()]
        if not causes or self._stages.cursor is causes[-1]:  # the app may know of more
            self._stages.cursor = None
            self._paint()
            raise SkipAction
        self._jump(causes, 1)

    def action_copy(self) -> None:
        if self._run is None or (view := self._run.view).status != "succeeded":
            return self._say("There is no result to copy")
        self.app.copy_to_clipboard(literal(result_text(view)))  # it may well be pasted into a terminal
        return self._say("Sent the result to the clipboard")

    def action_follow(self) -> None:
        if self._question.has_focus_within:  # in its field, no other key gets through
            self.screen.set_focus(self._stages)
            self._stages.post_message(Pane.Moved())
            return
        if not (
            self._search.display or self._stages.wanted or self._stages.cursor or not self._output.following
        ):
            raise SkipAction
        self._close_search()
        self._stages.cursor = self._output.cursor = self._stages.wanted = self._output.wanted = None
        self._output.following = True
        self._paint()

    def _close_search(self) -> None:
        if self._search.display:
            self.screen.set_focus(self._stages if self._stages.display else self._output)
            self._search.display = False

    def _jump(self, places: Sequence[Node | int], step: int) -> int:
        """Go to the next of these stages and lines of the answer. Gives its number."""
        here = self._stages.cursor or self._output.cursor
        index = (places.index(here) + step) % len(places) if here in places else min(step, 0) % len(places)
        self._stages.cursor = self._output.cursor = None
        if isinstance(place := places[index], Node):
            self._stages.select(place)
            self.screen.set_focus(self._stages)
        else:
            self._output.select(place)
            self.screen.set_focus(self._output)
        self._stages.post_message(Pane.Moved())
        return index + 1

    def _say(self, message: str) -> None:
        self.app.notify(message, markup=False, timeout=2)


def show_run(display: RunDisplay, run: WatchedRun, *, stopping: bool = False) -> None:
    """Draw the run as it stands now. As a method, this would be public on `RunPanel`."""
    display._show(run, stopping)


def _heights(
    height: int, stages: int, output: int, verdict: int, stages_share: float
) -> tuple[int, int, int]:
    """Each pane's lines and its heading. The verdict is served first, and the others share the rest."""
    for_verdict = min(verdict + 1, max(height * 3 // 5, 2))
    rest = max(height - for_verdict, 0)
    if not stages:
        return 0, rest, for_verdict
    if not output:
        return rest, 0, for_verdict
    for_stages = min(stages + 1, max(int(rest * stages_share), rest - output - 1))
    return for_stages, rest - for_stages, for_verdict
