"""Take up the answers to paused runs, wherever and whenever they were given."""

import atexit
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from progress_adapters.emitter.emitter import Emitter
from progress_adapters.emitter.errors import logger
from progress_adapters.emitter.work import Work
from progress_adapters.stores.base import Store
from progress_adapters.stores.errors import InvalidAnswerError, StoreError
from progress_adapters.stores.fitting import as_type, class_named
from progress_adapters.stores.state import Resumption

OnAnswer = Callable[[Emitter, Any, Any], Any]

_FIRST_LOOK_SECONDS = 1  # a program that only passes by, or is still setting itself up, should take nothing
_LOOK_SECONDS = 5  # in case whoever answered died before announcing it


class Resumer:
    """One thread that offers each waiting answer to `start`, which gives false when it has no room."""

    def __init__(self, store: Store, start: Callable[[str, Work], bool]) -> None:
        self.on_answer: OnAnswer | None = None
        self._store = store
        self._start = start
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._has_news = threading.Event()
        self._is_stopped = False

    def begin(self) -> None:
        """Start the thread, unless it is running. A forked process has to start its own."""
        with self._lock:
            self._is_stopped = False
            if self.on_answer and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="on_answer", daemon=True)
                self._thread.start()
                atexit.register(self.stop)  # this comes before the work that is left is cancelled

    def stop(self) -> None:
        """Leave all further answers to other processes."""
        with self._lock:
            self._is_stopped, self._thread = True, None
        atexit.unregister(self.stop)
        self.wake()

    def wake(self, run_id: str | None = None) -> None:
        self._has_news.set()

    def take_up(self) -> list[Resumption]:
        """Start what there is room for. Gives the answers that were waiting. May raise `StoreError`."""
        waiting = self._store.resumptions() if self.on_answer else []
        for resumption in waiting:
            with self._lock:
                if self._is_stopped or not self.on_answer:
                    return []
                if not self._start(resumption.run_id, _work_for(resumption, self.on_answer)):
                    break
        return waiting

    def _watch(self) -> None:
        with suppress(Exception):  # waits for an import in progress, and so for the names that it defines
            import_module(self.on_answer.__module__)
        self._has_news.wait(_FIRST_LOOK_SECONDS)
        with self._store.listening(None, self.wake):
            while self._thread is threading.current_thread():
                self._has_news.clear()
                seconds = _LOOK_SECONDS
                try:
                    if self.take_up():  # there may be more than one page of them
                        seconds = 1
                except StoreError as error:
                    if not error.may_pass:
                        logger.warning("Answers to paused runs cannot be read: %s", error)
                except Exception:
                    logger.exception("An answer to a paused run could not be taken up.")
                self._has_news.wait(seconds)


def _work_for(resumption: Resumption, on_answer: OnAnswer) -> Work:
    pause = json.loads(resumption.state)
    if answer_class := class_named(pause["answer_class"]):
        try:
            as_type(resumption.answer, answer_class)
        except Exception as error:  # it was given where the class and its validators are unknown
            if not isinstance(error, InvalidAnswerError):
                logger.exception("A validator raised on the answer for the run %r.", resumption.run_id)
            return Work(_ask_again, (pause, answer_class), None)
    return Work(on_answer, (json.loads(resumption.answer), pause["state"]), None)


def _ask_again(emit: Emitter, pause: dict[str, Any], answer_class: type) -> None:
    emit.start("answer", "Checking the answer").fail("The answer was not accepted")
    emit.pause(pause["message"], answer_type=answer_class, state=pause["state"])
