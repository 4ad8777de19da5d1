"""What the page draws: a run's view, and the words that go with it. The page itself decides nothing."""

import json
import time
from typing import Any

from progress_adapters.renderers import wording
from progress_adapters.watching.feed import WAITING_HINT_SECONDS, WatchedRun
from progress_core import RunView
from progress_core.view import result_as_json

_WIDEST_TABLE = 72  # characters; wider records are shown as cards
_MOST_COLUMNS = 20
_MOST_ROWS = 200

Json = dict[str, Any]


def screen(run: WatchedRun, *, cancelled_here: bool = False) -> Json:
    view = run.view
    return {
        "view": view.model_dump(mode="json", exclude={"result"}),
        "title": view.run_id or run.source.name,
        "headline": wording.headline(view),
        "cause": wording.cause(view),
        "advice": wording.advice(view, run.source, cancelled_here=cancelled_here),
        "warnings": wording.warnings(view),
        "footnotes": wording.footnotes(view),
        "result": _result(view) if view.status == "succeeded" else None,
    }


def live_screen(run: WatchedRun) -> Json:
    """With what only a watcher knows. `clock_shift` leads from the monotonic clock to the view's."""
    return screen(run) | {
        "notice": run.notice,
        "can_retry": can_retry(run),
        "clock_shift": run.now - time.monotonic(),
        "progressed_at": run.progressed_at,
        "hint_after": WAITING_HINT_SECONDS,
    }


def can_retry(run: WatchedRun) -> bool:
    """A viewer cannot have a POST sent again: only who started `serve` can judge its side effects."""
    return run.view.status == "incomplete" and run.source.repeat == "safe"


def _result(view: RunView) -> Json | None:
    """The result in parts, all as strings: JavaScript would round long numbers and reorder keys."""
    result = result_as_json(view.result)
    if isinstance(result, str):
        is_told = result.strip() and view.text.rstrip().endswith(result.rstrip())
        return None if is_told else {"parts": [{"text": result}]}
    fields = result.items() if isinstance(result, dict) and result else [(None, result)]
    parts = [{"name": name, **_part(value)} for name, value in fields]
    return {"parts": parts if len(parts) <= _MOST_ROWS else [], "json": _indented(result)}


def _part(value: Any) -> Json:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        records = value[:_MOST_ROWS]
        columns = list(dict.fromkeys(key for record in records for key in record))
        if 0 < len(columns) <= _MOST_COLUMNS:
            return _table(records, columns) | {"more": len(value) - len(records)}
    text = _cell(value)
    is_bulky = isinstance(value, list | dict) and len(text) > _WIDEST_TABLE
    return {"code": _indented(value)} if is_bulky else {"text": text}


def _table(records: list[Json], columns: list[str]) -> Json:
    rows = [[_cell(record.get(key, "")) for key in columns] for record in records]
    width = sum(2 + max(map(len, cells)) for cells in zip(columns, *rows, strict=True))
    numeric = [all(type(record.get(key, 0)) in (int, float) for record in records) for key in columns]
    return {"columns": columns, "rows": rows, "numeric": numeric, "short": width <= _WIDEST_TABLE}


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _indented(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
