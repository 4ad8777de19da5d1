"""What an emitter writes its events to, and what comes back from there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

from progress_core import Event, Question
from progress_core.events import ENDINGS, Note


class Listener(Protocol):
    """Hears what viewers send back. Called from any thread, and must not block."""

    def stop_requested(self) -> None: ...

    def answered(self, stage_key: str, value: Any) -> None:
        """The one answer that fits the schema of a question which the sink was given."""

    def delivery_failed(self, error: Exception) -> None:
        """The sink has given up, so no stop or answer will come."""


@dataclass(frozen=True)
class Pause:
    """A question that stays open after its run has ended."""

    stage_key: str
    question: Question
    state: Any  # JSON
    answer_class: str | None  # as `module:name`, for its validators


class Sink(ABC):
    """Is opened, is handed valid events in order, one at a time, from any thread, and is closed once.

    Whatever a method raises reaches the author as a `DeliveryError`. After `write` has raised, it is offered
    one more event at most: the `error` that ends the run.
    """

    has_way_back = False  # whether viewers can stop the run and answer its questions

    @abstractmethod
    def write(self, event: Event) -> None:
        """Take an event without waiting long: the caller may be an event loop. Its id may be replaced."""

    def listen(self, listener: Listener) -> None:  # noqa: B027
        """Tell `listener` what viewers send back, from now until `close`. Called once, before `open`."""

    @property
    def is_open(self) -> bool:
        """False if `open` has work to do."""
        return True

    def open(self) -> None:  # noqa: B027
        """Make sure that the run may begin, or raise. A stop that has come already is told now. May block."""

    def withdraw(self, stage_key: str) -> None:  # noqa: B027
        """Take no more answers to a question. One that was accepted in time is told now. May block."""

    def may_refuse(self, stage_key: str) -> None:  # noqa: B027
        """The question that is written next has validators, whose word whoever answers should wait for."""

    def refuse(self, stage_key: str, reason: str) -> None:  # noqa: B027
        """Tell whoever answered why that will not do. The question is written again next."""

    def keep(self, pause: Pause) -> None:  # noqa: B027
        """Keep a question open past the run's ending, which is written next."""

    def close(self) -> None:  # noqa: B027
        """Deliver what is still held, and let go. May block."""


def ends_the_run(event: Event) -> bool:
    return event.name in ENDINGS or (isinstance(event.data, Note) and event.data.error is not None)
