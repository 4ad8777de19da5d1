"""`agent-progress runs`, `stop` and `answer`: the commands for the runs in a store."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, get_args

import click

from progress_adapters.cli.errors import CallError
from progress_adapters.cli.showing import output_errors
from progress_adapters.literal import one_line
from progress_core import RunStatus
from progress_core.json_values import dump, escaped, load
from progress_core.wording import cost, duration

if TYPE_CHECKING:
    from progress_adapters.stores.base import Store
    from progress_adapters.stores.summary import RunSummary

_STATUSES = [status for status in get_args(RunStatus) if status != "idle"]
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}


@click.command(short_help="List the runs in a store, or remove old ones.")
@click.argument("url", metavar="STORE")
@click.option("--status", type=click.Choice(_STATUSES), help="Only the runs with this status.")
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
def runs(url: str, status: RunStatus | None, limit: int, form: str, age: str | None) -> None:
    """List the runs in STORE, newest first. With ?run=PREFIX* in the URL, only those whose ids start so.

    \b
    Examples:
      agent-progress runs sqlite:///runs.db
      agent-progress runs redis://localhost/0 --status failed --format json
      agent-progress runs sqlite:///runs.db --remove-older-than 30d
    """
    from progress_adapters.stores.summary import Selection

    seconds = None if age is None else _seconds(age)
    with _opened(url) as store:
        if seconds is not None:
            removed = store.remove(seconds, status)
            said = f"Removed {removed:,} run{'' if removed == 1 else 's'}."
            output = dump({"removed": removed}) if form == "json" else said
        elif form == "json":
            output = escaped(
                dump([_as_json(summary) for summary in store.summaries(Selection(status=status), limit)])
            )
        else:
            output = _table(store.summaries(Selection(status=status), limit))
    with output_errors():
        click.echo(output)


@click.command(short_help="Ask a run in a store to stop.")
@click.argument("url", metavar="STORE?run=ID")
def stop(url: str) -> None:
    """Ask a run's workers to stop. The run is cancelled once they say so, unless its result comes first.

    \b
    Example:
      agent-progress stop "sqlite:///runs.db?run=job-7"
    """
    from progress_adapters.stores import control

    with _one_run(url) as (store, run_id):
        if control.stop(store, run_id):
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
        control.answer(store, run_id, stage, meant)
    click.echo(one_line(f"Answered the question {dump(stage)} of the run {dump(run_id)}."))


@contextmanager
def _opened(url: str) -> Iterator["Store"]:
    """A store that cannot be opened is a wrong call. What it then refuses exits 1."""
    from progress_adapters.stores.errors import StoreError
    from progress_adapters.stores.opening import open_store

    try:
        store = open_store(url)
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
        except (ValueError, StoreError) as error:
            raise click.ClickException(one_line(str(error))) from error


@contextmanager
def _one_run(url: str) -> Iterator[tuple["Store", str]]:
    with _opened(url) as store:
        if not (run_id := store.address.run) or store.address.is_pattern:
            raise CallError("Name one run: add ?run=ID to the store's URL.")
        try:
            yield store, run_id
        except KeyError:
            raise click.ClickException(one_line(f"{store.address.name} has no run {dump(run_id)}.")) from None


def _seconds(age: str) -> float:
    if not (given := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)([smhd])", age)):
        raise CallError("--remove-older-than takes a number and s, m, h or d, such as 30d.")
    return float(given[1]) * _SECONDS_IN[given[2]]


def _as_json(summary: "RunSummary") -> dict[str, Any]:
    usage, error = summary.usage, summary.error
    return vars(summary) | {"usage": usage and usage.model_dump(), "error": error and error.model_dump()}


def _table(summaries: list["RunSummary"]) -> str:
    from rich.cells import cell_len

    if not summaries:
        return "No runs."
    rows = [("RUN", "STATUS", "STARTED", "TOOK", "TOKENS IN", "TOKENS OUT", "COST"), *map(_row, summaries)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = [
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    ]
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _row(run: "RunSummary") -> tuple[str, ...]:
    started = took = "-"
    if run.started_at is not None:
        with suppress(ValueError, OverflowError, OSError):  # a kept stream may claim any time at all
            started = f"{datetime.fromtimestamp(run.started_at):%Y-%m-%d %H:%M:%S}"
        if run.ended_at is not None:
            took = duration(run.ended_at - run.started_at)
    counts = (run.usage.input_tokens, run.usage.output_tokens) if run.usage else (None, None)
    amounts = [*("-" if count is None else f"{count:,}" for count in counts), cost(run.usage) or "-"]
    return one_line(run.run_id), run.status, started, took, *amounts
