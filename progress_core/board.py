"""Follow every run in one source."""

from collections.abc import Iterable
from typing import Generic

from typing_extensions import TypeForm

from progress_core.dialects.base import Dialect
from progress_core.events import EndOfInput, Event
from progress_core.limits import Limits
from progress_core.router import Router, RunKey
from progress_core.tracker import applied
from progress_core.view import ANY_JSON, RunView, T


class Board(Generic[T]):
    """Like `Tracker`, for JSON Lines or pushed envelopes that hold many runs.

    A run's key is the `run` on its envelopes. Of the runs with none (in SSE, in another protocol, or when
    `run_id` is given), the first has the key None, and a later one its number in the source. Each method that
    takes input returns the keys of the runs that it changed, with the events applied to each. Runs that ended
    stand in the order of their ending.
    """

    def __init__(
        self,
        *,
        result_type: TypeForm[T] = ANY_JSON,
        stages: Iterable[str] | None = None,
        strict: bool = False,
        allow: Iterable[str] = (),
        limits: Limits | None = None,
        run_id: str | None = None,
        dialect: str | type[Dialect] | None = None,
        tool_details: bool = False,
        text_from: Iterable[str] | None = None,
    ) -> None:
        self._router = Router(
            result_type=result_type,
            stages=stages,
            strict=strict,
            allow=allow,
            limits=limits,
            run_id=run_id,
            dialect=dialect,
            tool_details=tool_details,
            text_from=text_from,
        )
        self._decoder = self._router.decoder
        self._blank = self._router.new_tracker()

    @property
    def views(self) -> dict[RunKey, RunView[T]]:
        """Every run's view, in order of first appearance."""
        return {key: tracker.view for key, tracker in self._router.trackers.items()}

    def view(self, key: RunKey = None) -> RunView[T]:
        """One run's view. A run that has not appeared is `idle`."""
        router = self._router
        return router.trackers.get(key, self._blank if router.has_runs else router.first).view

    @property
    def finished(self) -> bool:
        """Whether more input would be of no use: the board is closed, or its SSE stream's run has ended."""
        return self._router.finished

    def feed(self, chunk: bytes | str, *, at: float | None = None) -> dict[RunKey, list[Event]]:
        """Take the next piece of the stream, cut anywhere."""
        return {} if self.finished else self._route(self._decoder.feed(chunk), at)

    def push(self, event: object, *, at: float | None = None) -> dict[RunKey, list[Event]]:
        """Take one decoded event: a dict, an SDK's pydantic object or an `Event`."""
        return {} if self.finished else self._route(self._decoder.push(event), at)

    def close(self, *, at: float | None = None) -> dict[RunKey, list[Event]]:
        """The input has ended. If no run has appeared, one is made to say so."""
        return self.push(EndOfInput(), at=at)

    def cancel(self, *, at: float | None = None) -> dict[RunKey, list[Event]]:
        """End all open runs as `cancelled`."""
        return self._abort(EndOfInput(code="cancelled"), at)

    def fail(self, message: str, *, at: float | None = None) -> dict[RunKey, list[Event]]:
        """End all open runs as `failed`."""
        return self._abort(EndOfInput(str(message), code="local_error"), at)

    def _abort(self, end: EndOfInput, at: float | None) -> dict[RunKey, list[Event]]:
        return self._route(self._decoder.abort(EndOfInput() if self._router.settled else end), at)

    def _route(self, events: list[Event], at: float | None) -> dict[RunKey, list[Event]]:
        return {key: applied(outcomes) for key, outcomes in self._router.route(events, at).items()}
