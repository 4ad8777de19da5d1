"""Show a plan in the chosen format, and exit with its verdict."""

import errno
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from pkgutil import resolve_name
from typing import NoReturn

import click

from progress_adapters.cli.errors import CallError, ClosedPipeError
from progress_adapters.cli.outputs import check_raw, outputs_from
from progress_adapters.cli.settings import Given
from progress_adapters.literal import one_line
from progress_adapters.renderers import FORMATS, github, has_screen
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.outlet import Outlet
from progress_adapters.sources.base import Source
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Output, Plan, Renderer, Session

_STOP_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"


def chosen_format(given: Given) -> str:
    if sys.stdout is None:
        raise CallError("Standard output is closed.")
    if given["format"] == "tui" and not sys.stdout.isatty():
        raise CallError("--format tui needs a terminal. Use --format plain.")
    chosen: str = given["format"] or "tui"
    return "plain" if chosen == "tui" and not has_screen() else chosen


def show(
    sources: Sequence[Source],
    settings: Settings,
    given: Given,
    note: str | None = None,
    *,
    more_outputs: Sequence[Output] = (),
) -> NoReturn:
    """`given` holds the `output_options`."""
    output_format = chosen_format(given)
    if output_format == "raw":
        check_raw(sources)
    for source in sources:  # for a command's standard error
        source.secrets |= settings.secrets
    remarks = Output("standard error", partial(_Remarks, at_once=output_format != "tui"))
    outputs = [*outputs_from(given, sources), remarks, *more_outputs]
    plan = Plan(sources, settings, note, outputs, given.get("parallel"))
    with output_errors():
        if output_format == "tui":
            try:
                from progress_adapters.tui.launch import launch

                session = launch(_timed(plan), stay=given["stay"])
            except KeyboardInterrupt:  # while Textual loads, or the summary is printed
                sys.exit(128 + signal.SIGINT)
        else:
            is_live = settings.timeout or given.get("keep") or any(source.may_wait for source in sources)
            are_real = sys.stdout is sys.__stdout__ and sys.stderr is not None
            with _unblocked_streams() if is_live and are_real else nullcontext():
                session = _write(plan, resolve_name(FORMATS[output_format]))
    for problem in session.problems:
        click.echo(github.defused(problem), err=True)
    sys.exit(session.exit_code)


class _Remarks(Renderer):
    """Prints what is for the user alone. Behind the terminal view, it waits for the end."""

    needs_ended_runs = False

    def __init__(self, *, at_once: bool) -> None:
        self._at_once = at_once
        self._waiting: str | None = None
        self._notices_told = 0

    def paint(self, session: Session) -> None:
        if self._at_once and not getattr(getattr(sys.stderr, "buffer", None), "is_full", False):
            self.finish(session)
            if (waiting := session.waiting) not in (None, self._waiting):
                way_out = " With --no-wait, it would be stopped." if session.plan.settings.wait else ""
                self._print(f"{one_line(waiting)}.{way_out}")
            self._waiting = waiting

    def finish(self, session: Session) -> None:
        notices, self._notices_told = session.notices[self._notices_told :], len(session.notices)
        remarks = (line for source in session.plan.sources for line in source.take_remarks())
        if lines := [*remarks, *map(one_line, notices)]:
            self._print("\n".join(lines))

    def _print(self, text: str) -> None:
        with suppress(OSError):
            click.echo(github.defused(text), err=True)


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

    for number in (getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup is respected
            signal.signal(number, stop)
    if sys.platform != "win32" and any(source.reports_when_stopped for source in plan.sources):
        from progress_adapters.sources.processes import suspend_with_children

        signal.signal(signal.SIGTSTP, lambda *_: suspend_with_children())
    session.run()
    return session


@contextmanager
def _unblocked_streams() -> Iterator[None]:
    """Standard output and error share an outlet if they are one file, so that their lines stay in order."""
    out, errors = sys.stdout, sys.stderr
    outlet = Outlet(out.buffer)
    is_shared = os.fstat(out.fileno()).st_ino and os.path.sameopenfile(out.fileno(), errors.fileno())
    for_errors = outlet if is_shared else Outlet(errors.buffer)
    sys.stdout, sys.stderr = outlet.as_text(out), for_errors.as_text(errors)
    try:
        yield
        with suppress(OSError):
            for_errors.drain()
    finally:
        sys.stdout, sys.stderr = out, errors


def _timed(plan: Plan) -> Plan:
    return replace(plan, settings=replace(plan.settings, timings=True))


@contextmanager
def output_errors() -> Iterator[None]:
    """Sources report their own failures, so an `OSError` here is standard output's."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
            raise ClosedPipeError("Standard output was closed by its reader (broken pipe).") from error
        raise CallError(f"Cannot write to standard output: {error.strerror}.") from error
