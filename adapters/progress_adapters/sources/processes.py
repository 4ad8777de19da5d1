"""A child process, its pipes, and the descendants that have to end with it."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE
from typing import Any, Self, cast

import psutil

from progress_adapters.sources import windows

GRACE_SECONDS = 2
TAIL_BYTES = 2000
_POLL_SECONDS = 0.02
_CENSUS_SECONDS = 1  # between two looks for descendants
_UNREAD_BYTES = 64 * 1024
_MOST_ERROR_BYTES = 256 * 1024
_MOST_FINAL_BYTES = 4 * 2**20


class Child(asyncio.SubprocessProtocol):
    """A process in a session of its own. Of its standard error, only what is recent is kept."""

    _transport: asyncio.SubprocessTransport

    def __init__(self) -> None:
        self.error_tail = b""
        self.error_at = self.output_at = 0.0  # when it last wrote to each
        self._unread, self._unread_errors = bytearray(), bytearray()
        self._most_unread = _UNREAD_BYTES
        self._open_pipes = {1, 2}
        self._is_interrupted = False
        self._changed = asyncio.Event()
        self._descendants: set[psutil.Process] = set()
        self._census_at = time.monotonic()

    async def start(self, arguments: Sequence[str], stdin: int, env: Mapping[str, str] | None = None) -> Self:
        loop = asyncio.get_running_loop()
        command = windows.prepared(arguments) if sys.platform == "win32" else arguments
        options: dict[str, Any] = {"stdin": stdin, "stdout": PIPE, "stderr": PIPE, "env": env}
        if sys.platform == "win32":
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP  # so that Ctrl-C reaches us alone
        if isinstance(command, str):
            await loop.subprocess_shell(lambda: self, command, **options)
        else:
            await loop.subprocess_exec(lambda: self, *command, start_new_session=True, **options)
        return self

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def output_ended(self) -> bool:
        return 1 not in self._open_pipes and not self._unread

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Output may arrive before `start` has returned."""
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.error_tail, self.error_at = (self.error_tail + data)[-TAIL_BYTES:], time.monotonic()
            self._unread_errors += b"" if self._is_interrupted else data  # such as a traceback that we caused
            if (excess := len(self._unread_errors) - _MOST_ERROR_BYTES) > 0:  # a flood, or nobody takes them
                self._unread_errors[: self._unread_errors.find(b"\n", excess + 4) + 1 or None] = b"...\n"
            return
        self._unread += data
        self.output_at = time.monotonic()
        if len(self._unread) >= self._most_unread:
            self._output_pipe.pause_reading()
        self._changed.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes.discard(fd)
        self._changed.set()

    def process_exited(self) -> None:
        self._changed.set()

    async def read(self, seconds: float) -> bytes:
        """What it has written. Empty if nothing comes in time, or if it exits or closes a pipe first."""
        if time.monotonic() - self._census_at >= _CENSUS_SECONDS:
            self._find_descendants()
        if not self._unread:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()
        return self._take_output()

    async def drain(self) -> bytes:
        """All that it has written so far."""
        self._most_unread = _MOST_FINAL_BYTES
        self._output_pipe.resume_reading()
        await until(lambda: 1 not in self._open_pipes, _POLL_SECONDS)
        return self._take_output()

    def take_error_lines(self) -> bytes:
        """The whole lines that it has written to standard error since the last call, and at last the rest."""
        errors = self._unread_errors
        end = errors.rfind(b"\n") + 1 if 2 in self._open_pipes else len(errors)
        lines, errors[:end] = bytes(errors[:end]), b""
        return lines

    async def read_last_errors(self) -> None:
        """Its exit may be noticed before the last of what it wrote."""
        await until(lambda: 2 not in self._open_pipes, GRACE_SECONDS / 8)

    async def interrupt(self) -> bytes:
        """Send SIGINT, as Ctrl-C would, and give what it writes on its way out."""
        self._is_interrupted = True
        self._find_descendants()
        self._most_unread = _MOST_FINAL_BYTES
        self._output_pipe.resume_reading()
        if sys.platform != "win32":
            _signal_group(self._transport.get_pid(), signal.SIGINT)
            await until(lambda: self.exit_code is not None and 1 not in self._open_pipes, GRACE_SECONDS)
        return self._take_output()

    async def terminate(self) -> None:
        """Send SIGTERM to it and its descendants, and give them time to obey."""
        self._signal_all(force=False)
        await until(lambda: self.exit_code is not None and not self._find_descendants(), GRACE_SECONDS)

    def kill(self) -> None:
        self._signal_all(force=True)

    async def close(self) -> None:
        """Close its pipes, without waiting for a process that inherited them."""
        try:
            await until(lambda: self.exit_code is not None, GRACE_SECONDS)
        finally:
            self._transport.close()
        await until(lambda: not self._open_pipes, GRACE_SECONDS)

    @property
    def _output_pipe(self) -> asyncio.ReadTransport:
        return cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))

    def _take_output(self) -> bytes:
        output, self._unread = bytes(self._unread), bytearray()
        self._output_pipe.resume_reading()
        return output

    def _find_descendants(self) -> set[psutil.Process]:
        """Those that still run. They are remembered, as one whose parent has died cannot be traced."""
        self._census_at = time.monotonic()
        roots, found = list(filter(_runs, self._descendants)), set[psutil.Process]()
        if self.exit_code is None:
            with suppress(psutil.Error):
                found.update(psutil.Process(self._transport.get_pid()).children(recursive=True))
        for root in roots:
            if root not in found:
                with suppress(psutil.Error):
                    found.update([root, *root.children(recursive=True)])
        self._descendants = set(filter(_runs, found))
        return self._descendants

    def _signal_all(self, *, force: bool) -> None:
        descendants = self._find_descendants()
        if sys.platform != "win32":
            _signal_group(self._transport.get_pid(), signal.SIGKILL if force else signal.SIGTERM)
        elif self.exit_code is None:
            self._transport.kill()
        for process in descendants:  # a tool may have a process group of its own
            with suppress(psutil.Error):
                process.kill() if force else process.terminate()


def suspend_with_children() -> None:
    """For Ctrl-Z, which does not reach a child in a session of its own. Returns once we are resumed."""
    assert sys.platform != "win32"
    groups = set[int]()
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):
            groups.add(os.getpgid(process.pid))
    groups.discard(os.getpgrp())
    for group in groups:
        _signal_group(group, signal.SIGSTOP)
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
    for group in groups:
        _signal_group(group, signal.SIGCONT)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


async def until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
