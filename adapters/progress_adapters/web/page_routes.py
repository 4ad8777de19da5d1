"""The page, and the routes under /page/ that it alone uses.

An idle page has one request open, to /page/changes, which takes a short look at the store every 2 s.
"""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from weakref import WeakKeyDictionary
from zlib import crc32

from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from progress_adapters.answers import TypedAnswerError, fields_of, read_answer
from progress_adapters.sources.scenarios import ALL_SCENARIOS, DISCLAIMER
from progress_adapters.stores.errors import InvalidAnswerError
from progress_adapters.stores.summary import RunSummary, Selection
from progress_adapters.watching.feed import WAITING_HINT_SECONDS, WatchedRun
from progress_adapters.web import run_routes
from progress_adapters.web.access import Action, require, scope_of
from progress_adapters.web.catalog import Catalog, RefusalError, Standing, unknown_run
from progress_adapters.web.demo_runs import DemoRuns
from progress_adapters.web.document import document, policy
from progress_adapters.web.markdown import GrowingText
from progress_adapters.web.run_routes import LARGEST_BODY_BYTES, json_response, visible_runs
from progress_adapters.web.screen import Json, listing, mark_of, question_form, screen
from progress_adapters.web.served import ServedRun
from progress_adapters.web.store_runs import StoreRuns, store_refusals
from progress_core import Question
from progress_core.json_values import dump, fix_surrogates, load
from progress_core.wording import RUN_WORDS

HOLD_SECONDS = 10  # also how long a page may go on showing what its viewer may see no longer
_LOOK_SECONDS = 2  # between two looks at the list's revision
_PAGE = 50  # runs
_PIECES_AT_ONCE = 48  # parsing more would hold up other requests
_PROCESS = secrets.token_hex(8)
_texts: WeakKeyDictionary[ServedRun, GrowingText] = WeakKeyDictionary()


async def page(request: Request) -> Response:
    await require(request, None, "list")
    demos = {"scenarios": ALL_SCENARIOS, "note": DISCLAIMER}
    setup = {
        "token": request.app.state.access.token,  # which this request has just shown that it knows
        "hint_after": WAITING_HINT_SECONDS,
        **(demos if isinstance(request.app.state.runs, DemoRuns) else {}),
    }
    headers = {"content-security-policy": f"{policy('served')}; frame-ancestors 'none'"}
    return HTMLResponse(document("served", setup), headers=headers)


async def runs_listed(request: Request) -> Response:
    """A page of a store's runs, or else the whole list, which the page searches by itself."""
    runs: Catalog = request.app.state.runs
    await require(request, None, "list")
    revision, held = await _revision(request), runs.held()  # taken first, so that no change is missed
    listed: Json
    if isinstance(runs, StoreRuns):
        summaries, last = await _page_of_store(request)
        listed = {"next": last}
    else:
        summaries, _ = await visible_runs(request, Selection(labels=await scope_of(request)), len(held))
        listed = {"whole": True, "process": _PROCESS}
    listed |= listing(summaries, {run_id: served.run for run_id, served in held.items()})
    for entry in listed["runs"]:
        if entry["id"] in held and entry["cause"]:  # so that the page notices when this changes
            entry["can_retry"] = held[entry["id"]].may_read_differently
    return json_response(listed | {"revision": revision})


async def _page_of_store(request: Request) -> tuple[list[RunSummary], str | None]:
    """The runs, and the id after which the next page starts. The first page opens with those that wait."""
    query = request.query_params
    state, before = query.get("state"), query.get("before")
    state = "needs_input" if state == "answered" else state  # the page tells the two apart
    selection = Selection(
        labels=await scope_of(request),
        status=next((status for status in RUN_WORDS if status == state), None),
        waiting=state == "waiting" if state else None,
        search=query.get("search", ""),
    )
    newest, has_more = await visible_runs(request, selection, _PAGE, before)
    waiting = [summary for summary in newest if summary.waiting]
    if has_more and not (state or before):
        waiting, _ = await visible_runs(request, replace(selection, waiting=True), _PAGE)
    by_id = {summary.run_id: summary for summary in (*waiting, *newest)}
    return list(by_id.values()), newest[-1].run_id if has_more else None


async def changes(request: Request) -> Response:
    """Whether the page's list is out of date, and whether its run is. With `wait`, once one of them is."""
    await require(request, None, "list")
    if (run_id := request.query_params.get("run")) is not None:
        await require(request, run_id, "read")

    async def one_event() -> AsyncIterator[str]:
        try:
            changed = await _await_changes(request, run_id)
        except HTTPException:  # the page asks for both, and is told what is wrong
            changed = {"list": True, "run": True}
        yield dump(changed)

    return EventSourceResponse(one_event(), ping=60)  # which, unlike a plain response, holds up no shutdown


async def _await_changes(request: Request, run_id: str | None) -> Json:
    """A run is followed by its `edition`. Without one it is not read, and only its `standing` is compared."""
    runs: Catalog = request.app.state.runs
    query = request.query_params
    edition, known = query.get("edition"), query.get("standing")
    ends_at = time.monotonic() + HOLD_SECONDS * ("wait" in query)
    async with runs.open(run_id) if run_id and edition else nullcontext() as served:
        while True:
            is_list_old = await _revision(request) != query.get("revision")
            is_run_old = bool(run_id and known and known != _digest(await runs.standing(run_id)))
            seconds = 0 if is_list_old or is_run_old else min(ends_at - time.monotonic(), _LOOK_SECONDS)
            await (
                served.outlast(edition, seconds) if served and not served.ended else asyncio.sleep(seconds)
            )
            is_run_old |= served is not None and served.edition != edition
            if is_list_old or is_run_old or time.monotonic() >= ends_at:
                return {"list": is_list_old, "run": is_run_old}


def _digest(standing: Standing | None) -> str | None:
    if standing is None:
        return None
    summary = standing.summary
    stages = sorted(standing.questions), sorted(standing.answered), sorted(standing.refused.items())
    facts = summary.status, summary.next_run, standing.is_stopping, standing.events, stages
    return str(crc32(ascii(facts).encode()))


async def _revision(request: Request) -> str:
    runs: Catalog = request.app.state.runs
    if isinstance(runs, StoreRuns):
        return str(await runs.revision(await scope_of(request)))
    held = runs.held().values()
    return f"{_PROCESS}.{sum(1 + each.last_id + each.ended + each.may_read_differently for each in held)}"


async def run_screen(request: Request) -> Response:
    """What has changed since the edition, and the pieces of text, that the query says the page has."""
    runs: Catalog = request.app.state.runs
    run_id, edition = request.path_params["id"], request.query_params.get("edition")
    await require(request, run_id, "read")
    standing = await _standing(runs, run_id)
    actions = await _actions(request, run_id) if edition is None else None
    async with runs.open(run_id) as served:
        run = served.run
        answered, refused = (standing.answered, standing.refused) if standing else (frozenset(), {})
        drawn = "null" if edition == served.edition else served.snapshot(_screen_json)
        text = _texts.setdefault(served, GrowingText())
        update = {
            "id": runs.id_of(served) or run_id,
            "edition": served.edition,
            "actions": actions,
            "title": standing and standing.summary.title,
            "standing": _digest(standing),
            "stopping": standing and standing.is_stopping,
            "next_run": standing and standing.summary.next_run,
            "questions": [
                question_form(stage, question, is_answered=stage in answered, refused=refused.get(stage))
                for stage, question in _questions(served, standing).items()
            ],
            "now": run.now,
            "time_of_day": time.time(),
            "quiet": run.quiet,
            "notice": None if standing else run.notice,
            "can_retry": served.may_read_differently and not (standing and standing.summary.error),
            "text": text.after(
                served.view.text, _number(request, "count"), _number(request, "mark"), most=_PIECES_AT_ONCE
            ),
        }
    return Response(f'{{"screen":{drawn},{dump(update)[1:]}', media_type="application/json")


async def _standing(runs: Catalog, run_id: str) -> Standing | None:
    standing = await runs.standing(run_id)
    if standing is None and isinstance(runs, StoreRuns):
        raise unknown_run()
    return standing


def _questions(served: ServedRun, standing: Standing | None) -> Mapping[str, Question]:
    """Those that are open, and those whose answer the worker has yet to take. A pause outlives its run."""
    if served.ended:
        return standing.questions if standing and standing.summary.status == "needs_input" else {}
    return {stage.key: stage.question for stage in served.view.stages if stage.question}


async def answer(request: Request) -> Response:
    """Takes what was typed into a question's form. Success means that this answer is the one used."""
    runs: Catalog = request.app.state.runs
    run_id = request.path_params["id"]
    await require(request, run_id, "read" if isinstance(runs, DemoRuns) else "answer")
    stage, mark, typed = _sent_form(load(await request.body()))
    standing = await _standing(runs, run_id)
    async with runs.open(run_id) as served:
        question = _questions(served, standing).get(stage)
    if question is None or mark_of(question) != mark:
        raise RefusalError(409, "not_open", "The question is no longer open, so this answer was not used.")
    try:
        value = read_answer(typed, question.schema)
    except TypedAnswerError as error:
        refusal = {"detail": error.detail or str(error), "code": error.problem, "field": error.field.name}
        return json_response(refusal, 422)
    with store_refusals():
        try:
            return json_response({"next_run": await runs.answer(run_id, stage, value)})
        except InvalidAnswerError as error:
            return json_response(_misfit(fix_surrogates(str(error)), question), 422)


def _misfit(message: str, question: Question) -> Json:
    """Takes `What happened: path: reason.` apart, so that the reason can stand under its field."""
    reason = message.split(": ", 1)[-1]
    for field in fields_of(question.schema):
        if at_field := re.match(
            rf"{re.escape('.'.join(field.path))}(\.\d+)*: " if field.path else "", reason
        ):
            return {"detail": reason[at_field.end() :], "code": "invalid_answer", "field": field.name}
    return {"detail": reason, "code": "invalid_answer"}


def _sent_form(sent: object) -> tuple[str, object, dict[str, str | list[str]]]:
    match sent:
        case {"stage": str(stage), "mark": mark, "typed": dict(typed)}:
            items = (
                item for given in typed.values() for item in (given if isinstance(given, list) else [given])
            )
            if all(isinstance(item, str) for item in items):
                return fix_surrogates(stage), mark, typed
    raise HTTPException(400, "Send JSON with the stage, the question's mark, and what was typed.")


async def stop(request: Request) -> Response:
    if not isinstance(runs := request.app.state.runs, DemoRuns):
        return await run_routes.stop(request)
    await runs.cancel(request.path_params["id"])
    return Response(status_code=204)


async def start(request: Request) -> Response:
    if not isinstance(demos := request.app.state.runs, DemoRuns):
        raise HTTPException(404, "This server plays no demos, since it has sources instead.")
    if (scenario := request.path_params["scenario"]) not in ALL_SCENARIOS:
        raise HTTPException(404, f"The scenarios are: {', '.join(ALL_SCENARIOS)}.")
    return json_response({"id": await demos.start(scenario, http=request.query_params.get("via") == "http")})


async def retry(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    await require(request, request.path_params["id"], "read")
    return json_response({"id": await runs.retry(request.path_params["id"])})


async def _actions(request: Request, run_id: str) -> list[Action]:
    """Those for which the page shows controls."""
    if isinstance(request.app.state.runs, DemoRuns):
        return ["answer"]  # a demo has a Stop of its own
    allowed: list[Action] = []
    action: Action
    for action in ("stop", "answer"):
        try:
            await require(request, run_id, action)
        except HTTPException:
            continue
        allowed.append(action)
    return allowed


def _number(request: Request, name: str) -> int:
    given = request.query_params.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 12 else 0


def _screen_json(run: WatchedRun) -> str:
    return dump(screen(run))


ROUTES = [
    Route("/", page),
    Route("/page/runs", runs_listed),
    Route("/page/changes", changes),
    Route("/page/demos/{scenario}", start, methods=["POST"]),
    Route("/page/runs/{id:run_id}/screen", run_screen),
    Route("/page/runs/{id:run_id}/stop", stop, methods=["POST"]),
    Route("/page/runs/{id:run_id}/answer", answer, methods=["POST"], max_body_size=LARGEST_BODY_BYTES),
    Route("/page/runs/{id:run_id}/retry", retry, methods=["POST"]),
]
