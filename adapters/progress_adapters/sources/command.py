"""A command's standard output."""

import asyncio
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress

from progress_adapters.sources.base import Delivery, Position, Source
from progress_adapters.sources.files import CHUNK_BYTES
from progress_core import EndOfInput

GRACE_SECONDS = 2
_POLL_SECONDS = 0.05
_TAIL_BYTES = 2000
_TAIL_LINES = 10


class Command(Source):
    repeat = "ask"
    advice = "The command may have done part of its work, so check before you run it again."

    def __init__(self, arguments: Sequence[str]) -> None:
        self.name = shlex.quote(arguments[0])  # the rest may hold a prompt or a key
        self._arguments = arguments
        # Piped input is the command's. The terminal's keys are ours.
        self._input = subprocess.DEVNULL if sys.stdin is None or sys.stdin.isatty() else os.dup(0)

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        self.remark = None
        try:
            child = await _Child.start(self._arguments, self._input)
        except OSError as error:
            yield EndOfInput(f"Cannot start {self.name}: {error.strerror}.", code="local_error")
            return

        def is_over() -> bool:
            return position.settled and not position.names_its_runs

        try:
            while chunk := await child.output(is_over):
                yield chunk
            if is_over():
                await self._let_finish(child)
            else:
                await child.wait(float("inf"))
                if child.process.returncode or not position.settled:
                    yield await self._ending(child)
        except GeneratorExit:
            if is_over():
                await self._let_finish(child)
            raise
        finally:
            await child.stop()

    async def _let_finish(self, child: "_Child") -> None:
        await child.wait(child.grace_left)
        if child.process.returncode is None:
            self.remark = (
                f"{self.name} was stopped, as it still ran {GRACE_SECONDS} s after its run had ended."
            )

    async def _ending(self, child: "_Child") -> EndOfInput:
        code, words = child.process.returncode, await child.last_words()
        if not code and not words:
            return EndOfInput()
        how = f"was killed ({signal.strsignal(-code)})" if code and code < 0 else f"exited with code {code}"
        message = f"{self.name} {how} before a result arrived."
        if words:
            message += f" Its last lines on standard error:\n{words}"
        return EndOfInput(message, code="local_error" if code else None)


class _Child:
    """A process in a group of its own, so that its children can be stopped with it."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self._tail = b""
        self._tail_reader = asyncio.create_task(self._keep_tail())
        self._deadline: float | None = None

    @classmethod
    async def start(cls, arguments: Sequence[str], stdin: int) -> "_Child":
        pipe = subprocess.PIPE
        return cls(
            await asyncio.create_subprocess_exec(
                *arguments, stdin=stdin, stdout=pipe, stderr=pipe, start_new_session=True
            )
        )

    @property
    def grace_left(self) -> float:
        return GRACE_SECONDS if self._deadline is None else self._deadline - time.monotonic()

    async def output(self, is_over: Callable[[], bool]) -> bytes:
        """The next chunk. There is none once the run has been over, or the process gone, for the grace."""
        assert self.process.stdout
        while True:
            if not is_over() and self.process.returncode is None:
                self._deadline = None
            elif self._deadline is None:
                self._deadline = time.monotonic() + GRACE_SECONDS
            elif time.monotonic() > self._deadline:
                return b""
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE_SECONDS / 4):
                    chunk = await self.process.stdout.read(CHUNK_BYTES)
                if not is_over():
                    self._deadline = None  # a child of the command is still telling the run
                return chunk

    async def wait(self, seconds: float) -> None:
        """Polled, because `Process.wait` also waits for children that inherited the pipes."""
        deadline = time.monotonic() + seconds
        while self.process.returncode is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    async def last_words(self) -> str:
        await asyncio.wait([self._tail_reader], timeout=GRACE_SECONDS / 4)
        return "\n".join(self._tail.decode(errors="replace").strip().splitlines()[-_TAIL_LINES:])

    async def stop(self) -> None:
        try:
            self._signal(force=False)
            await self.wait(GRACE_SECONDS)
        finally:
            self._signal(force=True)
            self._tail_reader.cancel()
        await asyncio.wait([self._tail_reader])
        with suppress(TimeoutError):  # reading to the end closes the pipes
            await asyncio.wait_for(self.process.communicate(), GRACE_SECONDS)

    def _signal(self, *, force: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.process.pid)], capture_output=True)
            else:
                os.killpg(self.process.pid, signal.SIGKILL if force else signal.SIGTERM)

    async def _keep_tail(self) -> None:
        assert self.process.stderr
        while chunk := await self.process.stderr.read(CHUNK_BYTES):
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
