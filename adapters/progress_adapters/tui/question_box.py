"""Where a question is answered: buttons for a yes or no and for a choice, and otherwise a field."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input

from progress_adapters.answers import HINTS, TypedAnswerError, fields_of, read_answer
from progress_adapters.literal import one_line
from progress_adapters.tui.control import REFUSALS, Answerable, refusal
from progress_adapters.watching.feed import WatchedRun
from progress_core import Stage

_YES_OR_NO = fields_of({"type": "boolean"})[0].choices
_MOST_BUTTONS = 50
_AROUND_A_LABEL = 3  # a button's padding and margin


@dataclass
class _Prompt:
    """One question of one run, while it is on the screen."""

    run: WatchedRun
    source: Answerable
    stage: Stage
    schema: dict[str, Any]
    choices: list[tuple[str, Any]]
    is_sent: bool = False
    problem: str | None = None


class QuestionBox(Container):
    """The controls that answer a question. Their messages do not reach the app around it."""

    DEFAULT_CSS = """
    QuestionBox { display: none; padding: 0 2; overflow-y: auto; scrollbar-size-vertical: 1; }
    QuestionBox > Button { min-width: 0; margin-right: 1; text-wrap: nowrap; }
    QuestionBox > Input { margin-left: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,up,h,k", "step(-1)", show=False),
        Binding("right,down,l,j", "step(1)", show=False),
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
        """The control to focus first. For a yes or no it is No, so that a stray Enter approves nothing."""
        controls = [control for control, prompt in self._controls.items() if prompt is self._prompt]
        if not (self._prompt and controls and controls[-1].is_mounted):
            return None
        return controls[-1 if self._prompt.choices == _YES_OR_NO else 0]

    def offer(self, run: WatchedRun, stage: Stage | None, width: int, most_rows: int) -> None:
        """Show the controls for a stage's question, if its source can take an answer."""
        before = self._prompt
        if not (stage and stage.question and isinstance(run.source, Answerable)):
            self._prompt = None
        elif not (before and before.run is run and _is_same_question(before.stage, stage)):
            schema = stage.question.schema
            self._prompt = _Prompt(run, run.source, stage, schema, _choices(schema))
        if self._prompt is not before:
            self.display = self._prompt is not None
            self.call_next(self._rebuild)
        self.rows = 0
        if self._prompt:
            choices = self._prompt.choices
            in_one_row = sum(cell_len(label) + _AROUND_A_LABEL for label, _ in choices) <= width - 3
            self.styles.height = self.rows = 1 if in_one_row else min(len(choices), max(most_rows, 1))
            self.styles.layout = "horizontal" if in_one_row else "vertical"

    def compose(self) -> ComposeResult:
        self._controls = {}
        if prompt := self._prompt:
            buttons: list[Widget] = [Button(Content(label), compact=True) for label, _ in prompt.choices]
            controls = buttons or [
                Input(
                    placeholder=HINTS["json" if (field := fields_of(prompt.schema)[0]).path else field.kind],
                    compact=True,
                )
            ]
            self._controls = dict.fromkeys(controls, prompt)
        yield from self._controls

    def action_step(self, step: int) -> None:
        controls = list(self._controls)
        if (focused := self.screen.focused) and focused in controls:
            self.screen.set_focus(controls[(controls.index(focused) + step) % len(controls)])

    def action_yes_or_no(self, yes: bool) -> None:
        prompt = next(iter(self._controls.values()), None)
        if prompt and prompt.choices == _YES_OR_NO:
            self._send(prompt, yes)

    @on(Button.Pressed)
    def _chosen(self, event: Button.Pressed) -> None:
        event.stop()
        if prompt := self._controls.get(event.button):
            self._send(prompt, prompt.choices[list(self._controls).index(event.button)][1])

    @on(Input.Changed)
    @on(Input.Submitted)
    @on(Input.Blurred)
    def _typed(self, event: Input.Changed | Input.Submitted | Input.Blurred) -> None:
        event.stop()
        if isinstance(event, Input.Submitted) and (prompt := self._controls.get(event.input)):
            try:
                self._send(prompt, read_answer(event.value, prompt.schema))
            except TypedAnswerError as error:
                prompt.problem = str(error)
                self.post_message(self.Changed())

    async def _rebuild(self) -> None:
        await self.recompose()
        self.post_message(self.Changed())

    def _send(self, prompt: _Prompt, value: Any) -> None:
        async def send() -> None:
            try:
                await prompt.source.answer(prompt.run.view.run_id or "", prompt.stage.key, value)
            except REFUSALS as error:
                prompt.is_sent, prompt.problem = False, refusal(error)
                self.post_message(self.Changed())

        if prompt is self._prompt and not prompt.is_sent:
            prompt.is_sent, prompt.problem = True, None
            self.run_worker(send())


def _is_same_question(one: Stage, other: Stage) -> bool:
    return (one.key, one.attempt, one.question) == (other.key, other.attempt, other.question)


def _choices(schema: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each button's label and value."""
    field = fields_of(schema)[0]
    choices = field.choices if field.kind == "choice" and not field.path else []
    if len(choices) > _MOST_BUTTONS:
        return []
    return [(one_line(label) or json.dumps(value), value) for label, value in choices]
