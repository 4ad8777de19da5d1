"""A view's JSON as HTML, for notebooks. Everything from a stream goes through `_span`, which escapes it."""

import json
from html import escape
from typing import Any

Json = dict[str, Any]

_RECENT_STAGES = 30
_BLOCK = "margin:0 0 .6em;white-space:pre-wrap;max-height:40em;overflow:auto"
_QUIET = "opacity:.7"
_SYMBOLS = {
    "running": ("●", "#1b8fb5"),
    "done": ("✔", "#2e9e4f"),
    "succeeded": ("✔", "#2e9e4f"),
    "failed": ("✘", "#e0483e"),
    "unfinished": ("◌", "#b98300"),
    "incomplete": ("⚠", "#b98300"),
    "cancelled": ("■", "inherit"),
    "needs_input": ("?", "#a85fd6"),
}


def view_html(view: Json, *, with_result: bool) -> str:
    """The stages, the text and the result, and last the verdict."""
    result = view["result"] if with_result and view["result"] is not None else ""
    if not isinstance(result, str):
        result = json.dumps(result, ensure_ascii=False, indent=2)
    blocks = [
        _stages(view["stages"]),
        *(_span(answer) for answer in (view["text"], result) if answer.strip()),
        _ending(view),
    ]
    # In a <pre>, a notebook leaves dollar signs alone instead of setting them as mathematics.
    return "".join(f'<pre style="{_BLOCK}">{block}</pre>' for block in blocks if block)


def _stages(stages: list[Json]) -> str:
    plans = {stage["key"] for stage in stages if stage["kind"] == "plan"}
    lines = [
        _stage(stage)
        for number, stage in enumerate(stages)
        if number >= len(stages) - _RECENT_STAGES
        or stage["status"] in ("running", "failed")
        or plans & {stage["key"], stage["parent"]}
    ]
    if left_out := len(stages) - len(lines):
        lines.insert(0, _span(f"{left_out:,} earlier stages are not shown", _QUIET))
    return "\n".join(lines)


def _stage(stage: Json) -> str:
    counts = (f"{stage[name]:,.12g}" for name in ("completed", "total") if stage[name] is not None)
    start, end = stage["started_at"], stage["ended_at"]
    seconds = 0 if start is None or end is None else end - start
    facts = [
        stage["completed"] is not None and "/".join(counts),
        stage["attempt"] > 1 and f"attempt {stage['attempt']}",
        seconds >= 0.1 and f"{seconds:,.1f}s",
        stage["detail"],
    ]
    name, small_print = _joined([stage["label"], stage["subject"]]), _joined(facts)
    return f"{'  ' * stage['depth']}{_symbol(stage['status'])} {_span(name)}  {_span(small_print, _QUIET)}"


def _ending(view: Json) -> str:
    words = _span(view["status"].replace("_", " ").capitalize(), "font-weight:bold")
    verdict = f"{_symbol(view['status'])} {words}  {_span(view['error']['message'] if view['error'] else '')}"
    usage = view["usage"] or {}
    facts = {
        "{:,} tokens in": usage.get("input_tokens"),
        "{:,} tokens out": usage.get("output_tokens"),
        "${:,.4f}": usage.get("cost_usd"),
        "model {}": view["model"],
        "session {}": view["session_id"],
    }
    notes = [f"Warning: {warning['code']}: {warning['message']}" for warning in view["warnings"]]
    notes.append(" · ".join(form.format(fact) for form, fact in facts.items() if fact is not None))
    return "\n".join([verdict, *(_span(note, _QUIET) for note in notes if note)])


def _joined(parts: list[Any]) -> str:
    return "  ".join(" ".join(part.split()) for part in parts if part)


def _symbol(status: str) -> str:
    symbol, colour = _SYMBOLS.get(status, ("○", "inherit"))
    return f'<span title="{status}" style="color:{colour}">{symbol}</span>'


def _span(text: str, style: str = "") -> str:
    """Text as text. `<bdi>` keeps a change of direction in it from reaching its neighbours."""
    return f'<bdi dir="ltr" style="{style}">{escape(text)}</bdi>' if text else ""
