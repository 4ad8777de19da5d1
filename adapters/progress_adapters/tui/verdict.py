"""How a run stands: what it is doing, or how it ended and why."""

import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_adapters.answers import deadline_of
from progress_adapters.literal import one_line, spelled_out
from progress_adapters.renderers import hints
from progress_adapters.tui.control import Stoppable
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
    rule,
    symbol,
)
from progress_adapters.tui.outline import Node, Outline
from progress_adapters.tui.pane import Pane
from progress_adapters.tui.stage_lines import elapsed, stage_title
from progress_adapters.tui.wrapping import wrap
from progress_adapters.watching.feed import WatchedRun
from progress_core import Question, RunView, wording

_FAILURES_REPEATED = 5
_FILES_NAMED = 12
_JOINT = " › "


def activity(run: WatchedRun, outline: Outline, width: int, *, stopping: bool) -> Iterator[Line]:
    """What an open run is doing."""
    view = run.view
    words = (
        Segment("Stopping", WARNING + STRONG)
        if stopping
        else Segment(wording.headline(view), COLOURS[view.status] + STRONG)
    )
    line = [symbol(view.status), words, _took(run), Segment("  ")]
    steps = _path(outline.current) if outline.current else []
    if step := outline.current_step:
        steps.insert(0, one_line(step.stage.label))
    while steps[1:] and cell_len(_JOINT.join(steps)) > width - cells(line):
        del steps[0]  # the innermost says most
    yield clipped([*line, Segment(_JOINT.join(steps))], width)
    yield from _indented(hints.hint(run), WARNING if run.notice else QUIET, width)


def question(
    run: WatchedRun, asked: Question, width: int, *, is_sent: bool, problem: str | None
) -> Iterator[Line]:
    words = Segment("Answer sent" if is_sent else "Waiting for an answer", COLOURS["needs_input"] + STRONG)
    deadline = None if is_sent else deadline_of(asked.schema)
    clock = Segment(f"  {wording.duration(deadline - time.time())} left", WARNING) if deadline else _took(run)
    yield clipped([symbol("needs_input"), words, clock], width)
    yield from _indented(run.notice, WARNING, width)
    yield from _indented(problem, BAD, width)
    yield from _indented(asked.message, PLAIN, width)
    for line in _preview(asked.preview, width - 4) if asked.preview else ():
        yield [Segment("  │ ", QUIET), Segment(line, ACTIVE)]


@lru_cache(maxsize=1)
def _preview(text: str, width: int) -> list[str]:
    """What is to be approved must hide nothing, so an escape sequence is spelled out and not dropped."""
    return wrap(spelled_out(text), width)


def verdict(run: WatchedRun, width: int) -> Iterator[Line]:
    """How a run ended, and why."""
    view, took = run.view, _took(run)
    style = COLOURS[view.status] + STRONG
    if run.cancelled_here and isinstance(run.source, Stoppable):
        yield clipped([symbol(view.status), Segment("Stopped watching", style), took], width)
        yield from _indented(f"The run was still open, and is kept in {run.source.name}", QUIET, width)
        return
    headline = wrap(one_line(wording.headline(view)), width - 2)
    if len(headline) > 1:  # the word, then its phrase in one piece
        word, _, phrase = one_line(wording.headline(view)).partition(": ")
        headline = [word, *wrap(phrase, width - 2)]
    for number, words in enumerate(headline):
        line = [Segment("  ") if number else symbol(view.status), Segment(words, style)]
        yield [*line, took] if not number and len(words) + 2 + len(took.text) <= width else line
    yield from _indented(wording.cause(view), PLAIN, width)
    yield from _indented(hints.advice(run), QUIET, width)


def failures(outline: Outline, width: int, already_shown: str = "") -> Iterator[Line]:
    """The last stages to fail and say why, in full: their rows may have had to clip it."""
    explained = (node for node in reversed(outline.failed.values()) if node.stage.detail)
    for node in reversed(list(islice(explained, _FAILURES_REPEATED))):
        if one_line(node.stage.detail or "") not in already_shown:
            yield from described(node, width)


def described(node: Node, width: int) -> Iterator[Line]:
    stage = node.stage
    words = ": ".join(filter(None, [_JOINT.join(_path(node)), stage.detail]))
    for number, line in enumerate(_indented(words, BAD if stage.status == "failed" else PLAIN, width - 2)):
        yield [line[0], Segment("  ") if number else symbol(stage.status), *line[1:]]


def warnings(view: RunView, width: int) -> Iterator[Line]:
    for warning in wording.warnings(view):
        yield from _indented(f"Warning: {one_line(warning)}", QUIET, width)


def footnotes(view: RunView, width: int) -> Iterator[Line]:
    """Usage and ids. Lines break between notes, so that a session's id can be copied in one piece."""
    rows: list[str] = []
    for note in map(one_line, filter(None, [wording.setbacks(view), *wording.footnotes(view)])):
        if rows and cell_len(joined := f"{rows[-1]} · {note}") <= width - 2:
            rows[-1] = joined
        else:
            rows.append(note)
    return _indented("\n".join(rows), QUIET, width)


def changed_files(view: RunView, width: int) -> Iterator[Line]:
    return _indented(one_line(wording.files_changed(view, _FILES_NAMED) or ""), PLAIN, width)


def _took(run: WatchedRun) -> Segment:
    seconds = elapsed(run.view, run.now)
    return Segment("" if seconds is None else f"  {wording.duration(seconds)}", QUIET)


def _path(node: Node) -> list[str]:
    return [stage_title(step.stage) for step in node.lineage]


def _indented(text: str | None, style: Style, width: int) -> Iterator[Line]:
    """Indented, so that no line of a message can pass for a verdict."""
    return ([Segment("  "), Segment(line, style)] for line in (wrap(text, width - 2) if text else ()))


class Verdict(Pane):
    """The foot of the panel, which also has the stage under the cursor in full, and the small print."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._essential = 0
        self._asked: Question | None = None

    def ask(self, run: WatchedRun, asked: Question, *, is_sent: bool, problem: str | None) -> None:
        """Show a question and nothing else, so that it stands right above its controls."""
        self.lines = list(question(run, asked, self.line_width, is_sent=is_sent, problem=problem))
        self._essential = len(self.lines)
        if asked != self._asked:
            self._asked, self.top = asked, 0

    def update(self, run: WatchedRun, outline: Outline, selected: Node | None, *, stopping: bool) -> None:
        width = self.line_width
        standing = verdict(run, width) if run.ended else activity(run, outline, width, stopping=stopping)
        self.lines = [
            *standing,
            *(described(selected, width) if selected else ()),
            *(failures(outline, width) if run.view.error and not selected else ()),
            *warnings(run.view, width),
        ]
        self._essential = len(self.lines)
        notes = list(footnotes(run.view, width))
        if len(notes) == 1 and (gap := width - cells(self.lines[0]) - cells(notes[0])) >= 0:
            self.lines[0] += [Segment(" " * gap), *notes[0]]
        else:
            self.lines += notes

    def wanted_rows(self, roomy: bool) -> int:
        """The lines that it could use. On a small screen, usage is left to be scrolled to."""
        return len(self.lines) if roomy else self._essential

    def allow_focus(self) -> bool:
        return len(self.lines) > self.room > 0

    def paint(self) -> None:
        heading = rule([self.title("Verdict")] if self.has_focus else [], self.line_width)
        if not self.has_focus and (unseen := self._essential - self.top - self.room) > 0:
            heading = rule([Segment(f"{unseen:,} more lines: tab here to scroll", WARNING)], self.line_width)
        self.draw(heading, self.lines[self.window(len(self.lines))], len(self.lines))

    def move(self, lines: int) -> None:
        self.top += lines
