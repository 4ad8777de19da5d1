"""The line in which a search is typed. It keeps its input's messages from the app around it."""

import re
from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label


class SearchBox(Horizontal):
    DEFAULT_CSS = """
    SearchBox { display: none; height: 1; padding: 0 1; }
    SearchBox > Input { width: 1fr; }
    """

    @dataclass
    class Changed(Message):
        wanted: re.Pattern[str] | None
        submitted: bool

    def compose(self) -> ComposeResult:
        yield Label("/ ")
        yield Input(placeholder="stages and answer", compact=True)

    def open(self) -> None:
        self.display = True
        field = self.query_one(Input)
        field.clear()
        self.screen.set_focus(field)

    @on(Input.Changed)
    @on(Input.Submitted)
    @on(Input.Blurred)
    def _forward(self, event: Input.Changed | Input.Submitted | Input.Blurred) -> None:
        event.stop()
        if self.display:
            self.display = not isinstance(event, Input.Blurred)
            words = r"\s+".join(map(re.escape, event.value.split()))
            wanted = re.compile(words, re.IGNORECASE) if words else None
            self.post_message(self.Changed(wanted, isinstance(event, Input.Submitted)))
