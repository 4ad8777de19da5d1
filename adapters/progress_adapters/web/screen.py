"""What the page draws, served or saved: a run, its questions, and the list. It adds only its own words."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

from progress_adapters.answers import Field, deadline_of, fields_of
from progress_adapters.literal import spelled_out
from progress_adapters.sources.files import File, StandardInput
from progress_adapters.stores.summary import RunSummary, summary_of
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web.markdown import GrowingText
from progress_core import Question, RunError, RunView, Stage, wording
from progress_core.dialects.agents.tools import changed_files
from progress_core.json_values import dump, shorten
from progress_core.view import repeats_text, result_as_json

_WIDEST_TABLE = 72  # characters; wider records are shown as cards
_MOST_COLUMNS = 20
_MOST_ROWS = 200
_LONGEST_STYLED_RESULT = 64_000  # characters; a result is parsed in one go
_LONGEST_LISTED_CAUSE = 300
_ADVICE_FOR_FILES = " If an editor trimmed a saved file"

Json = dict[str, Any]


def screen(run: WatchedRun) -> Json:
    """All but the text, which goes in pieces."""
    view, stages = run.view, wording.shown_stages(run.view)
    times = {"started_at": view.started_at, "ended_at": view.ended_at}
    is_success, is_file = view.status == "succeeded", isinstance(run.source, File | StandardInput)
    warnings = [
        vars(each) | ({} if is_file else {"message": each.message.partition(_ADVICE_FOR_FILES)[0]})
        for each in view.warnings
    ]
    has_calls = view.dialect != "native" and any(stage.kind == "tool" for stage in stages)
    return {
        "view": {
            "status": view.status,
            "ended": view.ended,
            "stages": list(map(stage_fields, stages)),
            **times,
        },
        "title": view.run_id or run.source.name,
        **_ending(view.error),
        "validated_by": view.validated_by if is_success and not wording.is_prose(view) else None,
        "setbacks": sum(stage.status == "failed" for stage in stages) if is_success else 0,
        "warnings": warnings,
        "files": changed_files(view.stages),
        "hides_details": has_calls and not run.has_tool_details,
        **view.model_dump(include={"usage", "counts", "model", "session_id"}),
        "cost": wording.cost(view.usage),
        "result": _result(view) if is_success else None,
    }


def stage_fields(stage: Stage) -> Json:
    """Those that are set. A question goes apart, and only while it is open."""
    fields = {name: value for name, value in vars(stage).items() if value is not None}
    return fields | {"asks": True} if fields.pop("question", None) else fields


def question_form(stage: str, question: Question, *, is_answered: bool, refused: str | None) -> Json:
    return {
        "stage": stage,
        "mark": mark_of(question),
        "message": question.message,
        "preview": question.preview and spelled_out(question.preview),
        "deadline": deadline_of(question.schema),
        "fields": list(map(_form_field, fields_of(question.schema))),
        "is_answered": is_answered,
        "refused": refused,
    }


def mark_of(question: Question) -> int:
    """Goes with an answer, so that it cannot reach another question that the same stage asks later."""
    return crc32(json.dumps([question.message, question.schema], sort_keys=True).encode())


def held_summary(run_id: str, view: RunView) -> RunSummary:
    """Of a run that is in no store."""
    is_waiting = not view.ended and any(stage.question for stage in view.stages)
    return replace(summary_of(run_id, view), status=view.status, waiting=is_waiting)


def listing(summaries: Sequence[RunSummary], runs: Mapping[str, WatchedRun]) -> Json:
    """`runs` are those that have been read, of which there is more to tell."""
    has_several_sources = len({run.source for run in runs.values()}) > 1
    entries, tally = [], wording.Tally()
    for summary in summaries:
        run = runs.get(summary.run_id)
        title = summary.title or (run and run.view.run_id) or summary.run_id
        is_source_news = run and has_several_sources and not title.startswith(run.source.name)
        ending = _ending(summary.error)
        entries.append(
            {
                "id": summary.run_id,
                "title": title,
                "source": run.source.name if run and is_source_news else None,
                "status": summary.status,
                "waiting": summary.waiting,
                "answered": summary.next_run is not None,
                **ending,
                "cause": ending["cause"] and shorten(ending["cause"], _LONGEST_LISTED_CAUSE),
                "warnings": len(summary.warnings),
                "cost": wording.cost(summary.usage),
                "started_at": summary.started_at,
                "ended_at": summary.ended_at,
            }
        )
        tally.add_usage(summary.usage)
    totals = {
        **tally.usage.model_dump(),
        "cost": wording.cost(tally.usage),
        "priced": tally.priced_if_partial,
    }
    return {"runs": entries, "totals": totals}


def _ending(error: RunError | None) -> Json:
    if error is None:
        return {"cause": None}
    return {"code": error.code, "remote_code": error.remote_code, "cause": error.message}


def _form_field(field: Field) -> Json:
    """Values go as JSON text, since JavaScript would round a long number."""
    default, description = field.schema.get("default", ()), field.schema.get("description")
    defaults = default if isinstance(default, list | tuple) else [default]
    return {
        "name": field.name,
        "label": field.label,
        "kind": field.kind,
        "description": description if field.path and isinstance(description, str) else None,
        "choices": [(label, dump(value)) for label, value in field.choices],
        "chosen": [dump(value) for _, value in field.choices if value in defaults],
        "default": field.default,
        "optional": field.nullable or not field.required,
        "secret": field.schema.get("format") == "password",
    }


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
