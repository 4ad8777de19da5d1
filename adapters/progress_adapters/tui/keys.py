"""Where the keys are shown: the footer, the help, and the question before something is sent again."""

from functools import lru_cache
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from progress_adapters.tui.lines import QUIET, STRONG

# The key, its word, and how narrow a footer it survives: the lowest goes first.
_FOOTER = [
    ("↑↓", "move", 6),
    ("tab", "pane", 0),
    ("space", "fold", 1),
    ("/", "search", 2),
    ("f", "failure", 5),
    ("c", "copy", 4),
    ("r", "again", 3),
    ("x", "cancel", 7),
    ("?", "help", 8),
    ("q", "quit", 9),
]
_HELP = [
    ("↑↓ g G", "move; to the start, end"),
    ("tab", "go to the next pane"),
    ("space", "fold or unfold a stage"),
    ("/ n N", "search, next, previous"),
    ("f", "jump to the failure"),
    ("esc", "follow the run again"),
    ("c", "copy the result"),
    ("r", "start again"),
    ("x", "cancel, and stay"),
    ("q", "quit, cancelling the run"),
]


@lru_cache(maxsize=1)
def footer(width: int, *, live: bool, repeatable: bool, has_result: bool) -> Text:
    absent = {"cancel": not live, "again": not repeatable}
    least_useful = "failure" if has_result else "copy"
    keys = [entry for entry in _FOOTER if not absent.get(entry[1])]
    while len(keys) > 1 and sum(len(key) + len(word) + 3 for key, word, _ in keys) - 2 > width:
        keys.remove(min(keys, key=lambda entry: (entry[1] != least_useful, entry[2])))
    return Text("  ").join(Text.assemble((key, STRONG), (f" {word}", QUIET)) for key, word, _ in keys)


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,enter,space", "dismiss")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "esc closes"
            yield Static(Text("\n").join(Text.assemble((f"{key:8}", STRONG), words) for key, words in _HELP))


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n,escape,q,enter", "dismiss(False)"),
    ]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Send it again?", "y yes · n no"
            yield Static("The last run may have had effects, and a new one may repeat them.")
