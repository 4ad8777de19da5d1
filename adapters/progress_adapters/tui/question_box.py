"""Where a question is answered: with buttons for a choice, and otherwise in a field for each part."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len
from textual import on
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input, Label

from progress_adapters.answers import HINTS, Field, TypedAnswerError, fields_of, read_answer
from progress_adapters.literal import one_line
from progress_adapters.stores.errors import NotOpenError
from progress_adapters.tui.control import REFUSALS, Answerable, refusal
from progress_adapters.watching.feed import WatchedRun
from progress_core import Stage
from progress_core.json_values import dump

_MOST_BUTTONS = 50
_AROUND_A_LABEL = 3  # a button's padding and margin
_LONGEST_LABEL = 24
# A terminal reports no release, so a held key or a double click is known by its pace.
_FIRST_REPEAT_SECONDS = 0.7
_REPEAT_SECONDS = 0.25


@dataclass
class _Prompt:
    """One question of one run, while it is on the screen."""

    run: WatchedRun
    source: Answerable
    stage: Stage
    schema: dict[str, Any]
    fields: list[Field]
    shown_at: float = float("inf")
    is_sent: bool = False
    problem: str | None = None

    @property
    def buttons(self) -> list[tuple[str, Any]]:
        """Each one's label and value."""
        field = self.fields[0]
        if field.path or field.kind != "choice" or len(field.choices) > _MOST_BUTTONS:
            return []
        return [(one_line(label) or dump(value), value) for label, value in field.choices]


class QuestionBox(Container):
    """The controls that answer a question. Their messages do not reach the app around it."""

    DEFAULT_CSS = """
    QuestionBox { display: none; padding: 0 2; overflow-y: auto; scrollbar-size-vertical: 1; }
    QuestionBox > Button { min-width: 0; margin-right: 1; text-wrap: nowrap; }
    QuestionBox > Horizontal { height: 1; margin-left: 1; }
    QuestionBox Label { max-width: 50%; text-style: bold; text-wrap: nowrap; text-overflow: ellipsis; }
    QuestionBox Input { width: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h,k", "step(-1)", show=False),
        Binding("right,l,j", "step(1)", show=False),
        # These move the focus before the next key is passed on, so that fast typing lands in the next field.
        Binding("up", "step(-1, 'up')", show=False, priority=True),
        Binding("down", "step(1, 'down')", show=False, priority=True),
        Binding("enter", "next_field", show=False, priority=True),
        Binding("y", "yes_or_no(True)", show=False),
        Binding("n", "yes_or_no(False)", show=False),
    ]

    class Changed(Message):
        """Its controls, or the state of its answer, have changed."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = 0
        self._prompt: _Prompt | None = None
        self._controls: dict[Widget, _Prompt] = {}  # a late key must not answer the next question
        self._last_key, self._pressed_at, self._held_since = "", 0.0, 0.0

    @property
    def problem(self) -> str | None:
        """Why the last answer was refused."""
        return self._prompt.problem if self._prompt else None

    @property
    def is_sent(self) -> bool:
        """Whether an answer is on its way. The question closes when the run's worker has it."""
        return self._prompt is not None and self._prompt.is_sent

    @property
    def default_control(self) -> Widget | None:
        """The control to focus first. It is one that refuses, so that a stray Enter approves nothing."""
        controls = [control for control, prompt in self._controls.items() if prompt is self._prompt]
        if not (self._prompt and controls and controls[-1].is_mounted):
            return None
        question = self._prompt.stage.question
        return controls[
            -1
            if self._prompt.buttons
            and (self._prompt.fields[0].is_yes_or_no or (question and question.preview))
            else 0
        ]

    def note_press(self, key: str, at: float) -> None:
        """Hear of a key or click, wherever it landed. What began before a question never answers it."""
        pause = _FIRST_REPEAT_SECONDS if self._pressed_at == self._held_since else _REPEAT_SECONDS
        if key != self._last_key or at - self._pressed_at > pause:
            self._held_since = at
        self._last_key, self._pressed_at = key, at

    def offer(self, run: WatchedRun, stage: Stage | None, width: int, most_rows: int) -> None:
        """Show the controls for a stage's question, if its source can take an answer."""
        before = self._prompt
        if not (stage and stage.question and isinstance(run.source, Answerable)):
            self._prompt = None
        elif not (before and before.run is run and _is_same_question(before.stage, stage)):
            schema = stage.question.schema
            self._prompt = _Prompt(run, run.source, stage, schema, fields_of(schema))
        if self._prompt is not before:
            self.display = self._prompt is not None
            self.call_next(self._rebuild)
        self.rows = 0
        if self._prompt:
            buttons = self._prompt.buttons
            in_one_row = 0 < sum(cell_len(label) + _AROUND_A_LABEL for label, _ in buttons) <= width - 3
            wanted = 1 if in_one_row else len(buttons or self._prompt.fields)
            self.styles.height = self.rows = min(wanted, max(most_rows, 1))
            self.styles.layout = "horizontal" if in_one_row else "vertical"

    def compose(self) -> ComposeResult:
        self._controls = {}
        if (prompt := self._prompt) and prompt.buttons:
            self._controls = {Button(Content(label), compact=True): prompt for label, _ in prompt.buttons}
            yield from self._controls
        elif prompt:
            yield from self._form(prompt)

    def _form(self, prompt: _Prompt) -> Iterator[Widget]:
        names = [one_line(field.label) for field in prompt.fields]
        column = min(max(map(cell_len, names)), _LONGEST_LABEL)
        for name, field in zip(names, prompt.fields, strict=True):
            entry = Input(placeholder=_placeholder(field), name=field.name, compact=True)
            self._controls[entry] = prompt
            label = name + " " * max(column - cell_len(name), 0) + "  " * bool(name)
            yield Horizontal(Label(Content(label)), entry)

    def action_next_field(self) -> None:
        if not isinstance(self.screen.focused, Input) or self.screen.focused is next(
            reversed(self._controls)
        ):
            raise SkipAction
        self.action_step(1, "enter")

    def action_step(self, step: int, key: str | None = None) -> None:
        if key:  # a binding with priority keeps its key from the panel
            self.note_press(key, time.monotonic())
        controls = list(self._controls)
        if (focused := self.screen.focused) and focused in controls:
            self.screen.set_focus(controls[(controls.index(focused) + step) % len(controls)])

    def action_yes_or_no(self, yes: bool) -> None:
        prompt = next(iter(self._controls.values()), None)
        if prompt and prompt.buttons and prompt.fields[0].is_yes_or_no:
            self._send(prompt, yes)

    @on(Button.Pressed)
    def _chosen(self, event: Button.Pressed) -> None:
        event.stop()
        if prompt := self._controls.get(event.button):
            self._send(prompt, prompt.buttons[list(self._controls).index(event.button)][1])

    @on(Input.Changed)
    @on(Input.Submitted)
    @on(Input.Blurred)
    async def _typed(self, event: Input.Changed | Input.Submitted | Input.Blurred) -> None:
        event.stop()
        if isinstance(event, Input.Changed) and event.value:
            self.note_press("typing", event.time)
        if not (isinstance(event, Input.Submitted) and (prompt := self._controls.get(event.input))):
            return
        entries = {entry.name or "": entry for entry in self._controls if isinstance(entry, Input)}
        while any(entry.message_queue_size for entry in entries.values()):  # keys that they have yet to take
            await asyncio.sleep(0.01)
        try:
            self._send(
                prompt, read_answer({name: entry.value for name, entry in entries.items()}, prompt.schema)
            )
        except TypedAnswerError as error:
            prompt.problem = one_line(str(error))
            self.screen.set_focus(entries.get(error.field.name, event.input))
            self.post_message(self.Changed())

    async def _rebuild(self) -> None:
        await self.recompose()
        if prompt := next(iter(self._controls.values()), None):
            prompt.shown_at = min(prompt.shown_at, time.monotonic())
        self.post_message(self.Changed())

    def _send(self, prompt: _Prompt, value: Any) -> None:
        async def send() -> None:
            try:
                await prompt.source.answer(prompt.run.unmasked_id or "", prompt.stage.key, value)
            except REFUSALS as error:
                prompt.is_sent, prompt.problem = False, refusal(error)
                if isinstance(error, NotOpenError) or prompt is not self._prompt:  # the box is about to go
                    words = f"Your answer was not used. {prompt.problem}"
                    self.app.notify(words, severity="warning", markup=False, timeout=15)
                self.post_message(self.Changed())

        if prompt is self._prompt and not prompt.is_sent and self._held_since >= prompt.shown_at:
            prompt.is_sent, prompt.problem = True, None
            self.run_worker(send())


def _is_same_question(one: Stage, other: Stage) -> bool:
    return (one.key, one.attempt, one.question) == (other.key, other.attempt, other.question)


def _placeholder(field: Field) -> str:
    words = HINTS[field.kind] if field.kind != "text" or not field.path else "text"
    if field.choices:
        words = (" / " if field.kind == "choice" else ", ").join(label for label, _ in field.choices)
    if (default := field.default) is not None:
        return one_line(f"{words} (default: {default})")
    return one_line(words if field.required and not field.nullable else f"{words} (optional)")
