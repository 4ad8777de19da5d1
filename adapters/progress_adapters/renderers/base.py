"""The three moments at which the loop calls a renderer."""

from typing import TYPE_CHECKING, TextIO

from progress_adapters.feed import Run
from progress_adapters.renderers.literal import escaped
from progress_core import Event

if TYPE_CHECKING:
    from progress_adapters.session import Session


class Renderer:
    def changed(self, session: "Session", run: Run, events: list[Event]) -> None:
        """For every change, with the events that were applied. A run's last call has `run.ended`."""

    def paint(self, session: "Session") -> None:
        """About ten times a second, whether or not anything changed."""

    def finish(self, session: "Session") -> None:
        """Once, after every run has ended."""


class StreamRenderer(Renderer):
    """A format that is written to standard output."""

    for_people = False  # then it shows times, and keeps the terminal's encoding

    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, text: str) -> None:
        self._out.write(text)
        self._out.flush()

    def write_json(self, *lines: str) -> None:
        text = "".join(line + "\n" for line in lines)
        self.write(escaped(text))
