"""The app around the panel: it runs sessions, and decides when to leave."""

import signal
import sys
from collections.abc import Callable
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from rich.traceback import Traceback
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Input, Static

from progress_adapters.literal import one_line
from progress_adapters.tui.control import REFUSALS, Stoppable, refusal
from progress_adapters.tui.keys import Confirm, Help, Subject, footer
from progress_adapters.tui.lines import QUIET, STRONG
from progress_adapters.tui.pane import Pane
from progress_adapters.tui.question_box import QuestionBox
from progress_adapters.tui.run_display import RunDisplay, show_run
from progress_adapters.tui.run_list import RunList, by_urgency
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Plan, Renderer, Session
from progress_core import RunView
from progress_core.reducer import Outcome

_ROOM_FOR_A_TITLE = 20
_REPEATS_EFFECTS = "The last run may have had effects, and a new one may repeat them."


class Body(Container):
    BLANK = True  # its children cover it, so a frame need not draw it


class ProgressApp(App[None], Renderer):
    CSS_PATH = Path(__file__).with_name("app.tcss")
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = ".dialog"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", f"quit({signal.SIGINT:d})", priority=True),
        Binding("q", "leave"),
        Binding("x", "cancel"),
        Binding("X", "cancel_all"),
        Binding("r", "again"),
        Binding("f", "failure"),
        Binding("question_mark", "help"),
        # The panel's own, for when the list of runs has the focus.
        Binding("slash", "panel('search')"),
        Binding("n", "panel('match(1)')"),
        Binding("N", "panel('match(-1)')"),
        Binding("c", "panel('copy')"),
    ]

    def __init__(self, plan: Plan, *, stay: bool = False) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, on its own background, be that light or dark
        self.session = Session(plan, self)
        self.printed = StringIO(), StringIO()  # to standard output and error, by a script whose run this is
        self._stopping: set[WatchedRun] = set()
        self._stay = stay
        self._touched = False
        self._following = True
        self._afterwards: Callable[[], None] | None = None
        self._title, self._footer = Static(id="title"), Static(id="footer")
        self._runs, self._panel = RunList(), RunDisplay()
        self._message: Text | None = None

    @cached_property
    def _question(self) -> QuestionBox:
        return self._panel.query_one(QuestionBox)

    def compose(self) -> ComposeResult:
        yield self._title
        yield Body(self._runs, self._panel)
        yield self._footer

    def on_mount(self) -> None:
        sys.stdout, sys.stderr = self.printed  # Textual would drop it. It puts both back when it ends.
        self._follow()

    def on_resize(self) -> None:
        self.call_after_refresh(self.paint, self.session)

    def on_pane_moved(self) -> None:
        self._touched = True
        self.paint(self.session)

    def on_key(self, event: events.Key) -> None:
        if not self._panel.has_focus_within:  # or the panel has heard it
            self._question.note_press(event.key, event.time)
        # Noted before the key moves the focus, or the next frame would move it back.
        leaving_keys = ["escape"] if self._question.has_focus_within else ["tab", "shift+tab"]
        self._touched |= event.key in (*leaving_keys, "slash", "f")

    async def on_event(self, event: events.Event) -> None:
        await super().on_event(event)
        # The same for the mouse, which moves the focus as its button goes down, long before the click.
        self._touched |= isinstance(event, events.MouseDown) and isinstance(self.focused, Pane)

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        if run.ended:
            self._runs.endings[run.view.status] += 1

    def paint(self, session: Session) -> None:
        runs = self._runs
        runs.set_runs(by_urgency(session.runs) if session.plan.has_queue else session.runs)
        runs.queued = sum(feed.is_queued and not feed.finished for feed in session.feeds)
        if not self._touched and runs.selected_run.ended:
            runs.selected = next((n for n, run in enumerate(runs.runs) if not run.ended), runs.selected)
        self._title.display = self.size.height >= _ROOM_FOR_A_TITLE
        runs.place(self.size.width, self.size.height - 1 - 2 * self._title.display)
        if runs.display:
            runs.paint()
        run = runs.selected_run
        show_run(self._panel, run, stopping=run in self._stopping)
        screen, question = self.screen_stack[0], self._question
        is_answering = question.display and question.has_focus_within
        if not (is_answering or (self._touched and screen.focused and screen.focused.display)):
            screen.set_focus(question.default_control or self._main_pane())
        self._paint_bars(run)

    def notify(self, message: str, *, timeout: float | None = None, severity: str = "", **_: Any) -> None:
        """Show a message in the footer, since a toast would cover the verdict."""
        if severity == "warning":  # it must outlast a view that closes at once
            print(message, file=self.printed[1])
        self._message = shown = Text(message)
        self.paint(self.session)
        self.set_timer(timeout or 2, lambda: self._withdraw(shown))

    def stop(self, signal: int | None = None) -> None:
        """Cancel what is open and leave, once the sources are closed. Asked twice, it does not wait."""
        if self._afterwards == self.exit:
            self._following = False
        self._end_session(self.exit, signal)

    async def action_quit(self, signal: int | None = None) -> None:
        self.stop(signal)

    def action_leave(self) -> None:
        self._ask_before_stopping_all("Quit, and stop all jobs?", self.stop)

    def action_cancel_all(self) -> None:
        if self._following and not isinstance(self._runs.selected_run.source, Stoppable):
            self._touched = True
            self._ask_before_stopping_all("Stop all jobs?", self.session.cancel)

    def action_cancel(self) -> None:
        if not self._following:
            return
        self._touched, run = True, self._runs.selected_run
        if not isinstance(source := run.source, Stoppable):
            if len(self.session.feeds) == 1:
                self.session.cancel()
            elif self.session.feeds[run.position[0]].finished:
                self.notify("This run has ended. X stops all the others.")
            else:
                self.session.stop_source(source)
        elif run.ended or not (run_id := run.unmasked_id):
            self.notify("This run has ended" if run.ended else "This run has not started")
        else:

            def answered(yes: bool | None) -> None:
                if yes:
                    self.run_worker(self._request_stop(run, source, run_id))

            warning = f"{one_line(run.view.run_id or '')} ends for everyone who watches it."
            self.push_screen(Confirm("Stop the run?", warning), answered)

    def action_again(self) -> None:
        def answered(yes: bool | None) -> None:
            if yes:
                self._end_session(self._restart)

        repeats = {source.repeat for source in self.session.plan.sources}
        if "never" in repeats:
            self.notify("This source can be read only once")
        elif "ask" in repeats:
            self._touched = True
            self.push_screen(Confirm("Send it again?", _REPEATS_EFFECTS), answered)
        else:
            self._end_session(self._restart)

    async def action_failure(self) -> None:
        """The panel has no further failed stage, or was not asked: go to the next run that went wrong."""
        runs, self._touched = self._runs, True
        order = [*range(runs.selected + 1, len(runs.runs)), *range(runs.selected + 1)]
        runs.selected = next((n for n in order if _went_wrong(runs.runs[n].view)), runs.selected)
        self.paint(self.session)
        if not await self.run_action("failure", self._panel):
            self.notify("No stage has failed")

    def action_help(self) -> None:
        self._touched = True
        self.push_screen(Help(self._subject(self._runs.selected_run)))

    async def action_panel(self, action: str) -> None:
        await self._panel.run_action(action)

    def _fatal_error(self) -> None:
        self.panic(Traceback())  # Textual's own report lists local variables, which may hold credentials

    def _ask_before_stopping_all(self, question: str, stop: Callable[[], None]) -> None:
        """Only where that ends more than the one job that the user is looking at."""
        jobs = sum(feed.source.names_its_run and not feed.finished for feed in self.session.feeds)
        if self.session.cancelled or not jobs or len(self.session.feeds) == 1:
            stop()
        else:
            consequence = (
                f"{jobs:,} of {len(self.session.feeds):,} have not ended. x stops only the selected one."
            )
            self.push_screen(Confirm(question, consequence), lambda yes: stop() if yes else None)

    async def _request_stop(self, run: WatchedRun, source: Stoppable, run_id: str) -> None:
        """The run shows as stopping until its worker ends it."""
        self._stopping.add(run)
        try:
            problem = None if await source.stop(run_id) else "The run has no worker left to stop."
        except REFUSALS as error:
            problem = refusal(error)
        if problem and not run.ended:
            self._stopping.discard(run)
            self.notify(problem, timeout=10)

    def _follow(self) -> None:
        async def follow() -> None:
            await self.session.follow()
            self._following = False
            self.paint(self.session)
            self._go_on()

        self._following, self._afterwards = True, None
        self.run_worker(follow())

    def _end_session(self, afterwards: Callable[[], None], signal: int | None = None) -> None:
        self._afterwards = afterwards
        if self._following or signal:
            self.session.cancel(signal)
        if not self._following:
            self._go_on()

    def _go_on(self) -> None:
        if self._afterwards:
            self._afterwards()
        elif not (self._stay or self._touched):
            self.exit()

    def _restart(self) -> None:
        self.session = Session(self.session.plan, self)
        self._runs.endings.clear()
        self._runs.selected, self._stay = 0, True
        self._follow()

    def _main_pane(self) -> Pane | None:
        """What the arrow keys move until the user says otherwise."""
        panes = (pane for pane in (self._runs, *self._panel.children) if isinstance(pane, Pane))
        return next((pane for pane in panes if pane.display and pane.allow_focus()), None)

    def _withdraw(self, message: Text) -> None:
        if self._message is message:  # a later one with the same words has its own time
            self._message = None
            self.paint(self.session)

    def _subject(self, run: WatchedRun) -> Subject:
        return "store" if isinstance(run.source, Stoppable) else "jobs" if self.session.feeds[1:] else "run"

    def _paint_bars(self, run: WatchedRun) -> None:
        plan = self.session.plan
        name = Text(one_line(run.name or run.source.name), STRONG)
        note = " ".join(self.session.notices[::-1]) or plan.note or run.source.caution or ""
        focus = "panes"
        if self._question.has_focus_within:
            focus = "field" if isinstance(self.focused, Input) else "buttons"
        waiting = f"{one_line(words)}  " if (words := self.session.waiting) else ""
        keys = footer(
            self.size.width - 2 - len(waiting),
            focus,
            subject=self._subject(run),
            live=self._following,
            repeatable=all(source.repeat != "never" for source in plan.sources),
            has_result=run.view.status == "succeeded",
        )
        for bar, text in [
            (self._title, Text.assemble(name, (f"  {one_line(note)}", QUIET))),
            (self._footer, self._message or Text.assemble((waiting, STRONG), keys)),
        ]:
            if bar.content != text:
                bar.update(text, layout=False)


def _went_wrong(view: RunView) -> bool:
    return view.status in ("failed", "incomplete") or any(stage.status == "failed" for stage in view.stages)
