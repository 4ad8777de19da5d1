"""What a source is."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from progress_core.masking import Secrets

# Bytes or str of a stream, a decoded event or a `Notice`. Last of all, an `EndOfInput` that gives the cause,
# `Returned` or `Raised`.
Delivery = object


@dataclass(frozen=True)
class Notice:
    """What the source is doing instead of delivering, such as reconnecting. It lasts until bytes come."""

    text: str


@dataclass(frozen=True)
class Returned:
    """The caller's iterator finished normally. Some frameworks have no other sign of success."""


@dataclass(frozen=True)
class Raised:
    """The source raised instead of delivering."""

    error: BaseException


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to send to a URL."""

    method: str | None = None  # POST if there is a body, else GET
    headers: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    content: bytes | str | None = None
    json: Any = None
    client: Any = None  # the caller's `httpx2.Client` or `httpx2.AsyncClient`, which stays open
    use_proxy: bool = True  # if the environment names one


class Position(Protocol):
    """How far the reader has come. It is up to date whenever the source is asked for more."""

    @property
    def applied(self) -> int: ...

    @property
    def idle_timeout(self) -> float | None: ...

    @property
    def last_event_id(self) -> str: ...

    @property
    def retry_ms(self) -> int | None: ...

    @property
    def settled(self) -> bool:
        """Whether runs have appeared, and the stream itself has ended them all."""


class Source(ABC):
    name: str  # safe to print
    repeat: Literal["safe", "ask", "never"] = "never"  # whether a user may have it read again
    advice = "Start the run again to get a result."
    secrets = Secrets()  # that it was given
    agent: str | None = None  # the dialect of the coding agent that it is known to start
    directory = ""  # in which it works, if that is known. Paths are shown relative to it.
    names_its_run = False  # even when it is the only source
    times_its_own_silence = False
    is_iterable = False  # it ends with `Returned`, unless it raises
    is_endless = False  # so that a timeout is its usual end
    may_wait = True  # unlike a plain file
    takes_our_clock = True  # events are read as they happen, so those with no time get that of their arrival
    reports_when_stopped = False  # it may then leave `final_output`, in which a run's cost can be found
    final_output = b""
    takes_answers = False  # to its runs' questions, through `choose`

    @property
    def short_name(self) -> str:
        """Without its directory, for the names of further runs."""
        return self.name if "://" in self.name else os.path.basename(self.name)

    @property
    def may_stay_open(self) -> bool:
        """Whether it may never end, although it has no more to deliver."""
        return self.may_wait

    @property
    def silence_hint(self) -> str | None:
        """A sentence on what the source may be waiting for."""
        return None

    @property
    def caution(self) -> str | None:
        """What the user should know from the start."""
        return None

    def choose(self, stage: str, answer: object) -> None:
        """Answer a stage's question. Raises `ValueError` if it is not open, or the answer does not fit."""
        raise ValueError(f"{self.name} takes no answers.")

    def lose_viewers(self) -> None:  # noqa: B027
        """No more answers will come through a store."""

    def wind_down(self, reason: str | None) -> bool:
        """Asked again and again after a stop: whether it is bringing its runs to an end by itself."""
        return False

    def take_remarks(self) -> list[str]:
        """New lines that are for the user alone, such as a command's standard error. No output keeps them."""
        return []

    @abstractmethod
    def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        """Deliver the stream from its start. Closing the generator frees all that it holds."""


class BlockingSource(Source):
    """A source that can also be read without an event loop."""

    @abstractmethod
    def deliveries(self) -> Generator[Delivery, None, None]: ...

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        from progress_adapters.sources.threads import CallThread

        deliveries, end = self.deliveries(), object()
        try:
            with CallThread() as thread:
                while (delivery := await thread.call(next, deliveries, end)) is not end:
                    yield delivery
        finally:
            with suppress(ValueError):  # still blocked in its thread: it is freed when that call returns
                deliveries.close()
