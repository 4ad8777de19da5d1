"""What an emitter writes its events to."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

from progress_core import Event


class Listener(Protocol):
    """Hears what viewers send back. Called from any thread, and must not block."""

    def stop_requested(self) -> None: ...

    def answered(self, stage_key: str, value: Any) -> None:
        """The one valid answer to a question that the sink was given, as a stage's `question`."""

    def delivery_failed(self, error: Exception) -> None:
        """The sink has given up, so no stop or answer will come."""


class Sink(ABC):
    """Is handed valid events in order, one at a time, from any thread, and is then closed once.

    Whatever a method raises reaches the author as a `DeliveryError`. After `write` has raised, it is offered
    one more event at most: the `error` that ends the run.
    """

    has_way_back = False  # whether viewers can stop the run and answer its questions

    @abstractmethod
    def write(self, event: Event) -> None:
        """Take an event without waiting long: the caller may be an event loop. Its id may be replaced."""

    def listen(self, listener: Listener) -> None:  # noqa: B027
        """Tell `listener` what viewers send back, from now until `close`. Called once, before any `write`."""

    def close(self) -> None:  # noqa: B027
        """Deliver what is still held, and let go. This may block."""
