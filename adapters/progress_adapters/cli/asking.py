"""Put an agent's questions to whoever is at the terminal, while a format other than the TUI is written."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import click

from progress_adapters.literal import one_line, spelled_out
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Renderer, Session
from progress_core import Question
from progress_core.reducer import Outcome

_READING_SECONDS = 0.5  # no one has read a question sooner, so such a line was meant for the one before


def has_keyboard() -> bool:
    """Whether someone can read standard error and type. A job in the background may not read the keys."""
    with suppress(OSError):
        is_terminal = os.isatty(0) and os.isatty(2)
        return is_terminal and (sys.platform == "win32" or os.tcgetpgrp(0) == os.getpgrp())
    return False


class LineAsker(Renderer):
    """Shows one question at a time on standard error, and takes the number of a choice."""

    needs_ended_runs = False

    def __init__(self, choose: Callable[[str, str], None]) -> None:
        self._choose = choose
        self._open: dict[str, Question] = {}  # by stage
        self._shown: str | None = None
        self._shown_at = 0.0
        self._typed: deque[tuple[float, bytes]] = deque()
        self._reader = threading.Thread(target=self._read_lines, daemon=True)

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        for stage in (stage for outcome in outcomes for stage in outcome.stages):
            if stage.question:
                self._open[stage.key] = stage.question
            else:
                self._open.pop(stage.key, None)

    def paint(self, session: Session) -> None:
        if self._shown not in self._open:
            self._show(next(iter(self._open), None))
        while self._typed:
            at, line = self._typed.popleft()
            if not line:  # Ctrl-D, or the terminal is gone
                session.cancel()
            elif self._shown in self._open and at > self._shown_at + _READING_SECONDS:
                self._take(self._shown, line.decode(errors="replace").strip())
            elif self._shown in self._open:
                self._prompt(self._shown)

    def _show(self, stage: str | None) -> None:
        self._shown, self._shown_at = stage, time.monotonic()
        if stage is None:
            return
        question = self._open[stage]
        preview = [f"  │ {line}" for line in spelled_out(question.preview or "").split("\n")]
        numbered = [f"  {number}. {one_line(name)}" for number, name in enumerate(question.schema["enum"], 1)]
        _forget_keys()
        click.echo("\n".join(["", one_line(question.message), *preview, *numbered]), err=True)
        self._prompt(stage)
        if not self._reader.ident:
            self._reader.start()

    def _prompt(self, stage: str) -> None:
        click.echo(f"Type a number from 1 to {len(self._open[stage].schema['enum'])}: ", nl=False, err=True)

    def _take(self, stage: str, typed: str) -> None:
        numbered = {str(number): name for number, name in enumerate(self._open[stage].schema["enum"], 1)}
        if typed not in numbered:
            return self._prompt(stage)
        del self._open[stage]
        try:
            return self._choose(stage, numbered[typed])
        except ValueError as refusal:
            return click.echo(str(refusal), err=True)

    def _read_lines(self) -> None:
        with suppress(OSError):
            while line := os.read(0, 4096):
                self._typed.append((time.monotonic(), line))
        self._typed.append((0, b""))


def _forget_keys() -> None:
    """What was typed before a question never answers it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with suppress(termios.error):
            termios.tcflush(0, termios.TCIFLUSH)
