"""How a store fails, and why it refuses a stop or an answer."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

RETRY_SECONDS = 0.25


class StoreError(ConnectionError):
    """The store cannot be used. The message holds no password.

    `may_pass` says that trying again may help, and `was_reached` that the URL does lead to a store.
    """

    def __init__(self, message: str, *, may_pass: bool = False, was_reached: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        self.was_reached = was_reached


class NotOpenError(ValueError):
    """The question was never asked, has been answered, or waits no longer."""


class InvalidAnswerError(ValueError):
    """The answer does not fit its question, which stays open."""


class AnswerTooLargeError(InvalidAnswerError):
    """The answer is over the limit on its size."""


def with_retries(call: Callable[[], T], seconds: float) -> T:
    """Repeat a call that is safe to repeat, for as long as its failure may pass and `seconds` last."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except StoreError as error:
            if not error.may_pass or time.monotonic() >= deadline:
                raise
        time.sleep(RETRY_SECONDS)
