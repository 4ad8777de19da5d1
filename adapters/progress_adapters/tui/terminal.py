"""Borrow the keyboard, the screen and the signals for as long as the app runs, and give them back."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from io import BufferedWriter, FileIO, TextIOWrapper
from types import SimpleNamespace
from typing import Any

_STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_TAKEN_BY_TEXTUAL = ("SIGTSTP", "SIGCONT", "SIGWINCH", "SIGTTOU", "SIGTTIN")


@contextmanager
def keyboard() -> Iterator[bool]:
    """Put the terminal on descriptor 0, where Textual reads keys. Says whether there is one."""
    if sys.__stdin__ is None or os.isatty(0):
        yield sys.__stdin__ is not None
        return
    try:
        terminal = os.open("CONIN$" if sys.platform == "win32" else "/dev/tty", os.O_RDWR)
    except OSError:
        terminal = None
    if terminal is None:
        yield False
        return
    piped = os.dup(0)
    os.dup2(terminal, 0)
    try:
        yield True
    finally:
        os.dup2(piped, 0)
        os.close(piped)
        os.close(terminal)


class _Screen(FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:  # the terminal was closed, so nobody is left to read anything
            for descriptor in 1, 2:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            return len(data)


@contextmanager
def screen() -> Iterator[None]:
    """Guard the screen's writes: Textual waits for ever once an error has ended its writer thread."""
    if sys.platform == "win32":
        yield
        return
    stderr = sys.__stderr__
    with TextIOWrapper(
        BufferedWriter(_Screen(2, "w", closefd=False)), sys.stdout.encoding, "replace"
    ) as file:
        vars(sys)["__stderr__"] = file
        try:
            yield
        finally:
            vars(sys)["__stderr__"] = stderr


def owns_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


def signals(stop: Callable[[int], None]) -> AbstractContextManager[None]:
    """Call `stop` on a signal that would end the program. Its own handlers, and nohup, are respected."""
    return _own_signals(stop) if owns_signals() else _no_signals()


@contextmanager
def _own_signals(stop: Callable[[int], None]) -> Iterator[None]:
    numbers = {name: getattr(signal, name) for name in (*_STOPS, *_TAKEN_BY_TEXTUAL) if hasattr(signal, name)}
    before = {name: signal.getsignal(number) for name, number in numbers.items()}
    for name in numbers.keys() & _STOPS:
        if before[name] in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(numbers[name], lambda number, _: stop(number))
    try:
        yield
    finally:
        for name, handler in before.items():
            if handler is not None:  # set outside Python
                signal.signal(numbers[name], handler)


@contextmanager
def _no_signals() -> Iterator[None]:
    """Keep Textual's driver from setting signal handlers, which raises off the main thread."""
    if sys.platform == "win32":
        yield
        return
    from textual.drivers import linux_driver

    vars(linux_driver)["signal"] = SimpleNamespace(**vars(signal) | {"signal": lambda *_: None})
    try:
        yield
    finally:
        vars(linux_driver)["signal"] = signal
