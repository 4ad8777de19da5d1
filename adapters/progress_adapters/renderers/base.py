"""What the formats that are written as text have in common."""

from typing import TextIO

from progress_adapters.renderers.outlet import Outlet
from progress_adapters.watching.session import Renderer
from progress_core.json_values import escaped


class StreamRenderer(Renderer):
    """A format that is written to standard output or a file."""

    for_people = False  # then it shows times, and keeps the terminal's encoding
    appends = False  # to a file that exists, instead of replacing it

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._outlet = buffer if isinstance(buffer := getattr(out, "buffer", None), Outlet) else None
        self.sends_later = self._outlet is not None

    @property
    def is_behind(self) -> bool:
        return self._outlet is not None and self._outlet.is_full

    def drain(self) -> None:
        if self._outlet:
            self._outlet.drain()

    def write(self, text: str) -> None:
        self._out.write(text)
        self._out.flush()

    def write_json(self, *lines: str) -> None:
        text = "".join(line + "\n" for line in lines)
        self.write(escaped(text))
