"""Where the keys are shown: the footer, the help, and the dialogs that ask for a yes."""

from functools import lru_cache
from typing import ClassVar, Literal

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
# The same, while a question's controls have the keys.
_AT_BUTTONS = [("←→", "choose", 6), ("enter", "answer", 10), ("tab", "pane", 0), *_FOOTER[-3:]]
_IN_A_FIELD = [("enter", "answer", 10), ("esc", "leave the field", 6)]
_FOOTERS = {"panes": _FOOTER, "buttons": _AT_BUTTONS, "field": _IN_A_FIELD}
Subject = Literal["run", "store", "jobs"]
# A run in a store goes on without its viewer, and a job is one of several, so some keys mean something else.
_OTHER_WORDS: dict[Subject, dict[str, str]] = {
    "run": {},
    "store": {
        "cancel": "stop",
        "quit": "leave",
        "cancel, and stay": "stop the run",
        "quit, cancelling the run": "leave; the run goes on",
    },
    "jobs": {
        "cancel": "stop this",
        "cancel, and stay": "stop this job; X all",
        "quit, cancelling the run": "quit, stopping all jobs",
    },
}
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
def footer(
    width: int, focus: str, *, live: bool, repeatable: bool, has_result: bool, subject: Subject
) -> Text:
    absent = {"cancel": not live, "again": not repeatable}
    least_useful = "failure" if has_result else "copy"
    keys = [
        (key, _worded(word, subject), rank) for key, word, rank in _FOOTERS[focus] if not absent.get(word)
    ]
    while len(keys) > 1 and sum(len(key) + len(word) + 3 for key, word, _ in keys) - 2 > width:
        keys.remove(min(keys, key=lambda entry: (entry[1] != least_useful, entry[2])))
    return Text("  ").join(Text.assemble((key, STRONG), (f" {word}", QUIET)) for key, word, _ in keys)


def _worded(words: str, subject: Subject) -> str:
    return _OTHER_WORDS[subject].get(words, words)


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,enter,space", "dismiss")]

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._keys = [(key, _worded(words, subject)) for key, words in _HELP]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "esc closes"
            yield Static(
                Text("\n").join(Text.assemble((f"{key:8}", STRONG), words) for key, words in self._keys)
            )


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n,escape,q,enter", "dismiss(False)"),
    ]

    def __init__(self, question: str, consequence: str) -> None:
        super().__init__()
        self._question, self._consequence = question, consequence

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = self._question, "y yes · n no"
            yield Static(Text(self._consequence))
