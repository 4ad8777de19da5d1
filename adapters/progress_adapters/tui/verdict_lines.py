"""Draw how a run stands: what it is doing, or how it ended and why."""

from collections.abc import Iterator
from itertools import islice

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from progress_adapters.literal import one_line
from progress_adapters.renderers import wording
from progress_adapters.tui.control import Stoppable
from progress_adapters.tui.lines import (
    BAD,
    COLOURS,
    PLAIN,
    QUIET,
    STRONG,
    WARNING,
    Line,
    cells,
    clipped,
    symbol,
)
from progress_adapters.tui.outline import Node, Outline
from progress_adapters.tui.stage_lines import elapsed, stage_title
from progress_adapters.tui.wrapping import wrap
from progress_adapters.watching.feed import WatchedRun
from progress_core import RunView
from progress_core.dialects.agents import tools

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
    yield from _indented(wording.hint(run), WARNING if run.notice else QUIET, width)


def question(
    run: WatchedRun, message: str, width: int, *, is_sent: bool, problem: str | None
) -> Iterator[Line]:
    words = Segment("Answer sent" if is_sent else "Waiting for an answer", COLOURS["needs_input"] + STRONG)
    yield clipped([symbol("needs_input"), words, _took(run)], width)
    yield from _indented(run.notice, WARNING, width)
    yield from _indented(message, PLAIN, width)
    yield from _indented(problem, BAD, width)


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
    yield from _indented(wording.advice(run), QUIET, width)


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
    files = [one_line(path) for path in tools.changed_files(view.stages)]
    more = f", and {len(files) - _FILES_NAMED:,} more" if len(files) > _FILES_NAMED else ""
    return _indented(f"Changed {', '.join(files[:_FILES_NAMED])}{more}" if files else None, PLAIN, width)


def _took(run: WatchedRun) -> Segment:
    seconds = elapsed(run.view, run.now)
    return Segment("" if seconds is None else f"  {wording.duration(seconds)}", QUIET)


def _path(node: Node) -> list[str]:
    return [stage_title(step.stage) for step in node.lineage]


def _indented(text: str | None, style: Style, width: int) -> Iterator[Line]:
    """Indented, so that no line of a message can pass for a verdict."""
    return ([Segment("  "), Segment(line, style)] for line in (wrap(text, width - 2) if text else ()))
