"""Show a plan in the chosen format, and exit with its verdict."""

import errno
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import TextIOWrapper
from pkgutil import resolve_name
from typing import Any, NoReturn

import click

from progress_adapters.cli.errors import CallError, ClosedPipeError
from progress_adapters.cli.outputs import check_raw, outputs_from, recording_from
from progress_adapters.renderers import FORMATS, github, has_screen
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.sources.base import Source
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan, Session

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def chosen_format(given: dict[str, Any]) -> str:
    if sys.stdout is None:
        raise CallError("Standard output is closed.")
    if given["format"] == "tui" and not sys.stdout.isatty():
        raise CallError("--format tui needs a terminal. Use --format plain.")
    chosen: str = given["format"] or "tui"
    return "plain" if chosen == "tui" and not has_screen() else chosen


def show(
    sources: Sequence[Source], settings: Settings, given: dict[str, Any], note: str | None = None
) -> NoReturn:
    """`given` holds the `output_options`."""
    output_format = chosen_format(given)
    if output_format == "raw":
        check_raw(sources)
    outputs = outputs_from(given, sources)
    plan = Plan(sources, settings, recording_from(given, sources), note, outputs, given.get("wait", False))
    with output_errors():
        if output_format == "tui":
            try:
                from progress_adapters.tui.launch import launch

                session = launch(_timed(plan), stay=given["stay"])
            except KeyboardInterrupt:  # while Textual loads, or the summary is printed
                sys.exit(128 + signal.SIGINT)
        else:
            session = _write(plan, resolve_name(FORMATS[output_format]))
    for problem in session.problems:
        # The lines after the first are the source's own, and must not pass for ours.
        click.echo(github.defused(problem.replace("\n", "\n| ")), err=True)
    sys.exit(session.exit_code)


def _write(plan: Plan, kind: type[StreamRenderer]) -> Session:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if kind.for_people else "utf-8", errors="backslashreplace")
    if plan.note and not kind.for_people:
        click.echo(plan.note, err=True)
    session = Session(_timed(plan) if kind.for_people else plan, kind(sys.stdout))

    def stop(number: int, _: object) -> None:
        if session.cancelled:  # asked twice: output may be blocked
            sys.exit(128 + number)
        session.cancel(number)

    for number in _STOP_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup is respected
            signal.signal(number, stop)
    session.run()
    return session


def _timed(plan: Plan) -> Plan:
    return replace(plan, settings=replace(plan.settings, timings=True))


@contextmanager
def output_errors() -> Iterator[None]:
    """Sources report their own failures, so an `OSError` here is standard output's."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        if error.errno == errno.EPIPE:
            raise ClosedPipeError("Standard output was closed by its reader (broken pipe).") from error
        raise CallError(f"Cannot write to standard output: {error.strerror}.") from error
