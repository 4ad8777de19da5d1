"""`agent-progress runs`, `stop`, `answer` and `delete`: the commands for the runs in a store."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, get_args

import click
from pydantic_core import to_jsonable_python

from progress_adapters.cli.errors import CallError
from progress_adapters.cli.options import SECONDS_IN, labels_in
from progress_adapters.cli.showing import output_errors
from progress_adapters.credentials import secrets_of_this_process
from progress_adapters.literal import one_line
from progress_adapters.stores import as_store_url
from progress_core import RunStatus
from progress_core.json_values import dump, escaped, load
from progress_core.wording import cost, duration, totals

if TYPE_CHECKING:
    from progress_adapters.stores.base import Store
    from progress_adapters.stores.summary import RunSummary

_ALL = 1_000_000  # as a limit on a list


@click.command(short_help="List the runs in a store, or remove old ones.")
@click.argument("url", metavar="STORE")
@click.option("--status", type=click.Choice(get_args(RunStatus)), help="Only the runs with this status.")
@click.option(
    "--label",
    "labels",
    metavar="NAME=VALUE",
    multiple=True,
    callback=labels_in,
    help="Only those with this label.",
)
@click.option("--waiting", is_flag=True, help="Only those with an open question.")
@click.option(
    "--search", metavar="TEXT", default="", help="Only those with this in their id, title or error."
)
@click.option("--before", metavar="ID", help="Start after this run, for the next page.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True, help="List this many.")
@click.option(
    "-f", "--format", "form", type=click.Choice(["table", "json"]), default="table", help="Of the list."
)
@click.option(
    "--remove-older-than",
    "age",
    metavar="AGE",
    help="Remove the runs that ended this long ago: 30d, 12h, 0s.",
)
@click.option("--backup", metavar="FILE", help="Make FILE a copy of a SQLite store, even while it is in use.")
def runs(
    url: str,
    status: RunStatus | None,
    labels: dict[str, str],
    waiting: bool,
    search: str,
    before: str | None,
    limit: int,
    form: str,
    age: str | None,
    backup: str | None,
) -> None:
    """List the runs in STORE, newest first. With ?run=PREFIX* in the URL, only those whose ids start so.

    \b
    Examples:
      agent-progress runs sqlite:///runs.db --label user=u1 --waiting
      agent-progress runs redis://localhost/0 --status failed --format json
      agent-progress runs sqlite:///runs.db --remove-older-than 30d
    """
    from progress_adapters.stores import control
    from progress_adapters.stores.summary import Selection

    seconds = None if age is None else _seconds(age)
    if seconds is not None and (waiting or search or before):
        raise CallError("--remove-older-than can be narrowed only by --status, --label and ?run=PREFIX*.")
    if backup is not None and (status or labels or waiting or search or before or age):
        raise CallError("--backup copies the whole store, and takes no other option.")
    with _opened(url) as store:
        if backup is not None:
            output = _back_up(store, backup)
        elif seconds is not None:
            removed = store.remove(seconds, status, labels)
            said = f"Removed {removed:,} run{'' if removed == 1 else 's'}."
            output = dump({"removed": removed}) if form == "json" else said
        else:
            selection = Selection(labels=labels, status=status, waiting=waiting or None, search=search)
            secrets = secrets_of_this_process()
            found = [control.masked(run, secrets) for run in store.summaries(selection, limit, before)]
            if form == "json":
                output = escaped(dump(to_jsonable_python(found)))
            else:  # a prefix stands for a batch, whose total is of all its runs
                is_part = store.address.prefix and len(found) == limit
                output = _table(found) + _total(store.summaries(selection, _ALL) if is_part else found)
    with output_errors():
        click.echo(output)


@click.command(short_help="Erase a run from a store.")
@click.argument("url", metavar="STORE?run=ID")
def delete(url: str) -> None:
    """Erase a run that has ended, with its text and any question that it left open.

    \b
    Example:
      agent-progress delete "sqlite:///runs.db?run=job-7"
    """
    from progress_adapters.stores import control

    with _one_run(url) as (store, run_id):
        control.delete(store, run_id)
    click.echo(one_line(f"Deleted the run {dump(run_id)}."))


@click.command(short_help="Ask a run in a store to stop.")
@click.argument("url", metavar="STORE?run=ID|PREFIX*")
def stop(url: str) -> None:
    """Ask a run's workers to stop. The run is cancelled once they say so, unless its result comes first.

    \b
    Examples:
      agent-progress stop "sqlite:///runs.db?run=job-7"
      agent-progress stop "runs.db?run=night-*"
    """
    from progress_adapters.stores import control

    with _opened(url) as store:
        if not (run_id := store.address.run):
            raise CallError("Name what to stop: add ?run=ID or ?run=PREFIX* to the store's URL.")
        if store.address.is_pattern:
            count = _stop_all(store)
            said = f"Asked {count:,} run{'' if count == 1 else 's'} to stop."
        elif control.stop(store, run_id):
            said = f"Asked the run {dump(run_id)} to stop."
        else:
            verdict = "".join(f" ({summary.status})" for summary in store.summaries())
            said = f"The run {dump(run_id)} has ended already{verdict}."
    click.echo(one_line(said))


@click.command(short_help="Answer a run's question.", context_settings={"ignore_unknown_options": True})
@click.argument("url", metavar="STORE?run=ID")
@click.argument("value")
@click.option("--stage", metavar="KEY", help="The question's stage, if several are open.")
def answer(url: str, value: str, stage: str | None) -> None:
    """Answer the question that a run is waiting on. VALUE is JSON, plain text, or yes or no.

    \b
    Examples:
      agent-progress answer "sqlite:///runs.db?run=job-7" yes
      agent-progress answer "redis://localhost/0?run=job-7" '{"colour": "red"}'
    """
    from progress_adapters.answers import read_answer
    from progress_adapters.stores import control

    with _one_run(url) as (store, run_id):
        stage, question = control.open_question(store, run_id, stage)
        quoted = load(value.encode(errors="replace"))  # a script may send a string as JSON
        meant = quoted if isinstance(quoted, str) else read_answer(value, json.loads(question.schema))
        next_run = control.answer(store, run_id, stage, meant)
    asked = secrets_of_this_process().masked(question.message or stage)
    goes_on = f" It goes on as the run {dump(next_run)}." if next_run else ""
    click.echo(one_line(f"Answered the question {dump(asked)} of the run {dump(run_id)}.{goes_on}"))


@contextmanager
def _opened(url: str) -> Iterator["Store"]:
    """A store that cannot be opened is a wrong call. What it then refuses exits 1."""
    from progress_adapters.stores.errors import StoreError
    from progress_adapters.stores.opening import open_store

    try:
        store = open_store(as_store_url(url))
    except (ValueError, ModuleNotFoundError) as error:
        raise CallError(str(error)) from error
    with store:
        try:
            store.check()
        except StoreError as error:
            raise CallError(one_line(str(error))) from error
        if store.address.kind == "sqlite" and not os.path.exists(store.address.location):
            raise CallError(one_line(f"{store.address.name} does not exist."))
        try:
            yield store
        except KeyError as error:
            raise click.ClickException(
                one_line(f"{store.address.name} has no run {dump(error.args[0])}.")
            ) from None
        except (ValueError, StoreError) as error:
            raise click.ClickException(one_line(str(error))) from error


@contextmanager
def _one_run(url: str) -> Iterator[tuple["Store", str]]:
    with _opened(url) as store:
        if not (run_id := store.address.run) or store.address.is_pattern:
            raise CallError("Name one run: add ?run=ID to the store's URL.")
        yield store, run_id


def _stop_all(store: "Store") -> int:
    """The queue goes first, or each run that stops would let the next one start."""
    from progress_adapters.stores import control
    from progress_adapters.stores.summary import Selection

    if not store.summaries(Selection(), 1):
        raise KeyError(store.address.run)
    asked: set[str] = set()
    for selection in Selection(status="idle"), Selection(status="running"), Selection(waiting=True):
        for run in store.summaries(selection, _ALL):
            with suppress(KeyError):  # it was deleted meanwhile
                if run.run_id not in asked and control.stop(store, run.run_id):
                    asked.add(run.run_id)
    return len(asked)


def _back_up(store: "Store", path: str) -> str:
    from progress_adapters.stores.sql.sqlite import SqliteStore

    if not isinstance(store, SqliteStore) or store.address.run:
        raise CallError(
            "--backup takes the URL of a whole SQLite store. A server has backup tools of its own."
        )
    store.copy_to(path)
    return one_line(f"Copied the store to {path}.")


def _seconds(age: str) -> float:
    if not (given := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)([smhd])", age)):
        raise CallError("--remove-older-than takes a number and s, m, h or d, such as 30d.")
    return float(given[1]) * SECONDS_IN[given[2]]


def _table(summaries: list["RunSummary"]) -> str:
    from rich.cells import cell_len

    if not summaries:
        return "No runs."
    heads = ("RUN", "STATUS", "STARTED", "TOOK", "TOKENS IN", "TOKENS OUT", "COST")
    columns = zip(*map(_row, summaries), strict=True)
    named = zip((*heads, "AGENT", "MODEL", "SESSION", "TITLE"), columns, strict=True)
    shown = [(head, *(cell or "-" for cell in cells)) for head, cells in named if head in heads or any(cells)]
    rows = list(zip(*shown, strict=True))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = [
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    ]
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _total(summaries: list["RunSummary"]) -> str:
    total = totals(run.usage for run in summaries) if len(summaries) > 1 else None
    return f"\nTotal of {len(summaries):,} runs: {total}" if total else ""


def _row(run: "RunSummary") -> tuple[str, ...]:
    started = took = "-"
    if run.started_at is not None:
        with suppress(ValueError, OverflowError, OSError):  # a kept stream may claim any time at all
            started = f"{datetime.fromtimestamp(run.started_at):%Y-%m-%d %H:%M:%S}"
        if run.ended_at is not None:
            took = duration(run.ended_at - run.started_at)
    counts = (run.usage.input_tokens, run.usage.output_tokens) if run.usage else (None, None)
    amounts = [*("-" if count is None else f"{count:,}" for count in counts), cost(run.usage) or "-"]
    status = f"{run.status} (waiting)" if run.waiting else run.status
    names = None if run.dialect == "native" else run.dialect, run.model, run.session_id, run.title
    return one_line(run.run_id), status, started, took, *amounts, *(one_line(name or "") for name in names)
