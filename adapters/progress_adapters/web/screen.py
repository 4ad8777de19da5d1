"""What the page draws: a run's view, and the words that go with it. The page itself decides nothing."""

import json
import time
from typing import Any

from progress_adapters.answers import fields_of
from progress_adapters.renderers import hints
from progress_adapters.sources.base import BlockingSource
from progress_adapters.sources.files import File, StandardInput
from progress_adapters.watching.feed import WAITING_HINT_SECONDS, WatchedRun
from progress_adapters.web.markdown import GrowingText
from progress_core import RunView, Stage, wording
from progress_core.view import repeats_text, result_as_json

_WIDEST_TABLE = 72  # characters; wider records are shown as cards
_MOST_COLUMNS = 20
_MOST_ROWS = 200
_LONGEST_STYLED_RESULT = 64_000  # characters; a result is parsed in one go
_SAME_CLOCK_SECONDS = 0.5
_ADVICE_FOR_FILES = " If an editor trimmed a saved file"

Json = dict[str, Any]


def screen(run: WatchedRun) -> Json:
    """All but the text, which goes in pieces."""
    view, is_timed = run.view, has_real_times(run)
    times = {"started_at": view.started_at, "ended_at": view.ended_at} if is_timed else {}
    stages = [stage_fields(stage, is_timed) for stage in wording.shown_stages(view)]
    return {
        "view": {"status": view.status, "ended": view.ended, "stages": stages, **times},
        "title": view.run_id or run.source.name,
        "headline": wording.headline(view),
        "cause": wording.cause(view),
        "advice": hints.advice(run),
        "setbacks": wording.setbacks(view),
        "warnings": _warnings(run),
        "footnotes": wording.footnotes(view),
        "result": _result(view) if view.status == "succeeded" else None,
    }


def live_screen(run: WatchedRun) -> Json:
    """With what only a watcher knows. `clock_shift` leads from the monotonic clock to the view's."""
    return screen(run) | {
        **({"advice": None} if run.cancelled_here else {}),  # a demo, which has really been stopped
        "notice": run.notice,
        "clock_shift": run.now - time.monotonic(),
        "progressed_at": run.progressed_at,
        "hint_after": WAITING_HINT_SECONDS,
    }


def has_real_times(run: WatchedRun) -> bool:
    """Not if they only say when a finished file was read. A stream with times has a clock of its own."""
    is_file = isinstance(run.source, BlockingSource) and not run.source.may_wait
    return not is_file or abs(run.now - time.time()) > _SAME_CLOCK_SECONDS


def stage_fields(stage: Stage, is_timed: bool) -> Json:
    """Those that are set."""
    fields = {name: value for name, value in vars(stage).items() if value is not None}
    if stage.question:
        fields["question"] = {"message": stage.question.message, **_answer_form(stage.question.schema)}
    if not is_timed:
        fields.pop("started_at", None)
        fields.pop("ended_at", None)
    return fields


def _answer_form(schema: Json) -> Json:
    """Buttons, each with a label and the JSON that it sends, or else a field for text or for JSON."""
    if (field := fields_of(schema)[0]).kind == "choice" and not field.path:
        return {"choices": [(label, json.dumps(value)) for label, value in field.choices]}
    kind = schema.get("type", None if schema else "string")
    if kind == "string":
        return {"field": "text"}
    return (
        {"field": "number"}
        if kind in ("integer", "number")
        else {"field": "json", "schema": wording.cell(schema)}
    )


def _warnings(run: WatchedRun) -> list[str]:
    warnings = wording.warnings(run.view)
    if isinstance(run.source, File | StandardInput):
        return warnings
    return [warning.partition(_ADVICE_FOR_FILES)[0] for warning in warnings]


def _result(view: RunView) -> Json | None:
    """The result in parts, all as strings: JavaScript would round long numbers and reorder keys."""
    result = result_as_json(view.result)
    if isinstance(result, str):
        if result.strip() and repeats_text(result, view.text):
            return None
        is_styled = wording.is_prose(view) and len(result) <= _LONGEST_STYLED_RESULT
        return {
            "parts": [{"pieces": GrowingText().after(result)["pieces"]} if is_styled else {"text": result}]
        }
    fields = result.items() if isinstance(result, dict) and result else [(None, result)]
    parts = [{"name": name, **_part(value)} for name, value in fields]
    return {"parts": parts if len(parts) <= _MOST_ROWS else [], "json": _indented(result)}


def _part(value: Any) -> Json:
    if isinstance(value, list) and (table := wording.table(value[:_MOST_ROWS], _MOST_COLUMNS)):
        width = sum(2 + max(map(len, cells)) for cells in zip(table.columns, *table.rows, strict=True))
        return table._asdict() | {"short": width <= _WIDEST_TABLE, "more": len(value) - len(table.rows)}
    text = wording.cell(value)
    is_bulky = isinstance(value, list | dict) and len(text) > _WIDEST_TABLE
    return {"code": _indented(value)} if is_bulky else {"text": text}


def _indented(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
