"""A command's standard output, and its exit code."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import AsyncGenerator, Sequence
from itertools import takewhile
from math import inf

from progress_adapters.credentials import secrets_in_command
from progress_adapters.literal import literal, one_line
from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.processes import GRACE_SECONDS, TAIL_BYTES, Child
from progress_core import EndOfInput
from progress_core.dialects.agents.flags import agent_of, missing_flag

_READ_SECONDS = 0.25
_TAIL_LINES = 10
_STREAM_LINE = re.compile(r"(data|event|id):|.*\}\s*$")


class Command(Source):
    """`job` names one of several commands. A job gets no standard input, since they could not share it.

    Its standard error may hold a key or a prompt, so a run's error quotes it only with `details`.
    """

    repeat = "ask"
    advice = "The command may have done part of its work, so check before you run it again."
    reports_when_stopped = True

    def __init__(self, arguments: Sequence[str], *, job: str | None = None, details: bool = False) -> None:
        self.name = job or arguments[0]  # the rest may hold a prompt or a key
        self.names_its_run = job is not None
        self.secrets = secrets_in_command(arguments)
        self.agent, self.directory = agent_of(arguments), os.getcwd()
        self._arguments = arguments
        self._details = details
        # Piped input is the command's. The terminal's keys are ours.
        self._input = subprocess.DEVNULL if job or sys.stdin is None or sys.stdin.isatty() else os.dup(0)
        self._child: Child | None = None
        self._output_tail = b""
        self._remarks: list[str] = []

    @classmethod
    def in_shell(cls, job: str, script: str, *, details: bool = False) -> "Command":
        shell = [os.environ.get("COMSPEC", "cmd"), "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
        return cls([*shell, script], job=job, details=details)

    @property
    def silence_hint(self) -> str | None:
        child = self._child
        if not child or child.output_at > child.error_at + 1:  # it has got on with its work since
            return None
        lines = _last_lines(child.error_tail)
        return (
            f"Its last line on standard error: {self.secrets.masked(one_line(lines[-1]))}" if lines else None
        )

    def take_remarks(self) -> list[str]:
        errors = self._child.take_error_lines().decode(errors="replace") if self._child else ""
        lines, self._remarks = [*errors.splitlines(), *self._remarks], []
        mark = f"[{self.name}] |" if self.names_its_run else "|"  # so that they cannot pass for ours
        return [f"{mark} {self.secrets.masked(literal(line))}" for line in lines]

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        self.final_output = self._output_tail = b""
        try:
            child = self._child = await self._start()
        except OSError as error:
            yield EndOfInput(f"Cannot start {self.name}: {error.strerror}.", code="local_error")
            return
        ended_well = False  # so that what it left running may stay
        try:
            grace_ends = inf
            while child.exit_code is None or not (child.output_ended or position.settled):
                if chunk := await child.read(_READ_SECONDS):
                    grace_ends = inf  # a child of the command may still be telling the run
                    yield self._noted(chunk)
                elif time.monotonic() > grace_ends:
                    break
                elif child.exit_code is not None:
                    grace_ends = min(grace_ends, time.monotonic() + GRACE_SECONDS)
            if chunk := await child.drain():  # what holds the pipe open now was left running on purpose
                yield self._noted(chunk)
            await child.read_last_errors()
            ended_well = position.settled or not child.exit_code
        finally:
            await self._release(child, stop=not ended_well)
        if ending := self._ending(child, position):
            yield ending

    async def _start(self) -> Child:
        return await Child().start(self._arguments, self._input)

    def _noted(self, chunk: bytes) -> bytes:
        self._output_tail = (self._output_tail + chunk)[-TAIL_BYTES:]
        return chunk

    def _ending(self, child: Child, position: Position) -> EndOfInput | None:
        code, settled = child.exit_code or 0, position.settled
        lack = None if position.applied else missing_flag(self._arguments)
        errors = _last_lines(child.error_tail) if self._details else []
        if not code and (settled or not (errors or lack)):
            return None
        if settled:  # such as the report of the tests that failed
            after_the_run = takewhile(_is_not_a_frame, reversed(_last_lines(self._output_tail)))
            self._remarks += reversed([line for line in after_the_run if line])
        words = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        when = " after its run had ended" if settled else " before a result arrived"
        if self._output_tail.endswith(b"}"):  # a line with no end, which may yet be read as the result
            when = ""
        message = f"{self.name} {words}{when}." + (f" {lack}" if lack else "")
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


def _is_not_a_frame(line: str) -> bool:
    return not _STREAM_LINE.match(line)


def _last_lines(tail: bytes) -> list[str]:
    if len(tail) >= TAIL_BYTES:  # its first word is cut, and the end of a secret could not be masked
        tail = re.sub(rb"\A\S+", b"", tail)
    return tail.decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]
