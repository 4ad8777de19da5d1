"""A command's standard output, and its exit code."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import AsyncGenerator, Sequence
from itertools import takewhile
from math import inf

from progress_adapters.literal import one_line
from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.processes import GRACE_SECONDS, TAIL_BYTES, Child
from progress_core import EndOfInput

_READ_SECONDS = 0.25
_TAIL_LINES = 10
_LONGEST_HINT = 200
_STREAM_LINE = re.compile(r"(data|event|id):|.*\}\s*$")


class Command(Source):
    """`job` names one of several commands. A job gets no standard input, since they could not share it."""

    repeat = "ask"
    advice = "The command may have done part of its work, so check before you run it again."
    reports_when_stopped = True

    def __init__(self, arguments: Sequence[str], *, job: str | None = None) -> None:
        self.name = job or shlex.quote(arguments[0])  # the rest may hold a prompt or a key
        self.names_its_run = job is not None
        self._arguments = arguments
        # Piped input is the command's. The terminal's keys are ours.
        self._input = subprocess.DEVNULL if job or sys.stdin is None or sys.stdin.isatty() else os.dup(0)
        self._last_error_line: str | None = None
        self._output_tail = b""
        self._grace_ends, self._is_drained = inf, False

    @classmethod
    def in_shell(cls, job: str, script: str) -> "Command":
        shell = [os.environ.get("COMSPEC", "cmd"), "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
        return cls([*shell, script], job=job)

    @property
    def silence_hint(self) -> str | None:
        return self._last_error_line and f"Its last line on standard error: {self._last_error_line}"

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        self.remark = self.failure = self._last_error_line = None
        self.final_output = self._output_tail = b""
        self._grace_ends, self._is_drained = inf, False
        try:
            child = await Child.start(self._arguments, self._input)
        except OSError as error:
            yield EndOfInput(f"Cannot start {self.name}: {error.strerror}.", code="local_error")
            return
        ending: EndOfInput | None = None
        ended_by_itself = False
        try:
            try:
                while chunk := await self._next_chunk(child, position):
                    yield chunk
            except GeneratorExit:  # the reader has all it wants, but the exit code still counts
                if _is_over(position):
                    while await self._next_chunk(child, position):
                        pass
                    ended_by_itself = await self._note_exit(child, position)
                raise
            ended_by_itself = await self._note_exit(child, position)
            if not _is_over(position):
                ending = self._ending(child, position)
        finally:
            await self._release(child, stop=not ended_by_itself)
        if ending:
            yield ending

    async def _next_chunk(self, child: Child, position: Position) -> bytes:
        """There is none once the command has exited, or has outlasted its run by the grace."""
        while True:
            has_exited = child.exit_code is not None
            if has_exited or _is_over(position):
                self._grace_ends = min(self._grace_ends, time.monotonic() + GRACE_SECONDS)
            is_late = time.monotonic() > self._grace_ends
            if (has_exited and child.output_ended) or (is_late and self._is_drained):
                return b""
            # The grace may have passed while our own reader was slow, so the pipe is still emptied.
            chunk = await (child.drain() if is_late else child.read(_READ_SECONDS))
            self._is_drained = is_late
            self._note_last_error_line(child)
            if chunk:
                self._output_tail = (self._output_tail + chunk)[-TAIL_BYTES:]
                if not position.settled:
                    self._grace_ends = inf  # a child of the command may still be telling the run
                return chunk
            if has_exited and _is_over(position):
                return b""  # what holds the pipe open was left running on purpose

    def _note_last_error_line(self, child: Child) -> None:
        is_stale = child.output_at > child.error_at + 1  # it has got on with its work since
        lines = [] if is_stale else _last_lines(child.error_tail)
        self._last_error_line = one_line(lines[-1])[:_LONGEST_HINT] if lines else None

    async def _note_exit(self, child: Child, position: Position) -> bool:
        """Whether the command ended as it meant to, so that what it left running may stay."""
        if child.exit_code is None:
            self.remark = (
                f"{self.name} was stopped, as it still ran {GRACE_SECONDS} s after its run had ended. "
                "With --wait, it is left to finish."
            )
            return False
        if child.exit_code or not position.settled:
            await child.read_last_errors()
        if child.exit_code and position.settled:
            after_the_run = takewhile(_is_not_a_frame, reversed(_last_lines(self._output_tail)))
            self.failure = (
                f"{self.name} {_exit_words(child.exit_code)} after its run had ended."
                + _quoted("output", list(after_the_run)[::-1])
                + _quoted("error", _last_lines(child.error_tail))
            )
        return position.settled or not child.exit_code

    def _ending(self, child: Child, position: Position) -> EndOfInput | None:
        code, errors = child.exit_code or 0, _last_lines(child.error_tail)
        if not code and (position.settled or not errors):
            return None
        message = f"{self.name} {_exit_words(code)} before a result arrived."
        if errors:
            message += "\n".join([" Its last lines on standard error:", *errors])
        return EndOfInput(message, code="local_error" if code else None)

    async def _release(self, child: Child, *, stop: bool) -> None:
        try:
            if stop:
                self.final_output = await child.interrupt()
                await child.terminate()
        finally:  # also when the user will not wait
            if stop:
                child.kill()
            await child.close()


def _is_over(position: Position) -> bool:
    return position.settled and not position.names_its_runs


def _is_not_a_frame(line: str) -> bool:
    return not _STREAM_LINE.match(line)


def _exit_words(code: int) -> str:
    return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"


def _last_lines(tail: bytes) -> list[str]:
    return tail.decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]


def _quoted(stream: str, lines: list[str]) -> str:
    text = "\n".join(lines).strip("\n")
    return text and f"\nIts last lines on standard {stream}:\n{text}"
