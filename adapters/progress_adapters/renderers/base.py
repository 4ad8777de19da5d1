"""The three moments at which the loop calls a renderer."""

import re
from typing import TYPE_CHECKING, TextIO

from progress_adapters.feed import Run
from progress_core import Event

if TYPE_CHECKING:
    from progress_adapters.session import Session

# Legal in JSON, but a terminal would obey them, or a reader of lines would break at them.
_BETTER_ESCAPED = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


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
        self.write(_BETTER_ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text))
