"""A view as HTML, for notebooks. Everything from a stream goes through `_span`, which escapes it."""

from html import escape

from progress_core import wording
from progress_core.lifecycle import RunStatus, StageStatus
from progress_core.view import RunView, Stage

_RECENT_STAGES = 30
_BLOCK = "margin:0 0 .6em;white-space:pre-wrap;max-height:40em;overflow:auto"
_QUIET = "opacity:.7"
_COLOURS = {"●": "#1b8fb5", "✔": "#2e9e4f", "✘": "#e0483e", "◌": "#b98300", "⚠": "#b98300", "?": "#a85fd6"}


def view_html(view: RunView) -> str:
    """The stages, the text and the result, and last the verdict."""
    result = wording.result_text(view) if wording.result_adds_to_text(view) else ""
    answers = [_span(answer) for answer in (view.text, result) if answer.strip()]
    blocks = [_stages(wording.shown_stages(view)), *answers, _ending(view)]
    # In a <pre>, a notebook leaves dollar signs alone instead of setting them as mathematics.
    return "".join(f'<pre style="{_BLOCK}">{block}</pre>' for block in blocks if block)


def _stages(stages: list[Stage]) -> str:
    plans = {stage.key for stage in stages if stage.kind == "plan"}
    lines = [
        _stage(stage)
        for number, stage in enumerate(stages)
        if number >= len(stages) - _RECENT_STAGES
        or stage.status in ("running", "failed")
        or plans & {stage.key, stage.parent}
    ]
    if left_out := len(stages) - len(lines):
        lines.insert(0, _span(f"{left_out:,} earlier stages are not shown", _QUIET))
    return "\n".join(lines)


def _stage(stage: Stage) -> str:
    subject, detail = wording.subject_and_detail(stage)
    name = "  ".join(filter(None, [" ".join(stage.label.split()), subject]))
    small_print = "  ".join(filter(None, [*wording.stage_facts(stage), detail]))
    return f"{'  ' * stage.depth}{_symbol(stage.status)} {_span(name)}  {_span(small_print, _QUIET)}"


def _ending(view: RunView) -> str:
    headline, cause = _span(wording.headline(view), "font-weight:bold"), _span(wording.cause(view) or "")
    notes = [
        *(f"Warning: {warning}" for warning in wording.warnings(view)),
        " · ".join(wording.footnotes(view)),
    ]
    return "\n".join(
        [f"{_symbol(view.status)} {headline}  {cause}", *(_span(note, _QUIET) for note in notes if note)]
    )


def _symbol(status: RunStatus | StageStatus) -> str:
    symbol = wording.SYMBOLS[status]
    return f'<span title="{status}" style="color:{_COLOURS.get(symbol, "inherit")}">{symbol}</span>'


def _span(text: str, style: str = "") -> str:
    """Text as text. `<bdi>` keeps a change of direction in it from reaching its neighbours."""
    return f'<bdi dir="ltr" style="{style}">{escape(text)}</bdi>' if text else ""
