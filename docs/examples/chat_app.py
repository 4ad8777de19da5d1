"""A chat with a stop button: python docs/examples/chat_app.py

The agent is made up. For a real one, give `start` its URL: `start(url, json={"input": question})`.
"""

import asyncio
from collections.abc import AsyncIterator
from itertools import count

from textual.app import App, ComposeResult
from textual.containers import Horizontal
from textual.widgets import Button, Input, Log

from progress_adapters.tui import RunHandle, RunPanel


async def agent(question: str) -> AsyncIterator[dict[str, object]]:
    ids = count(1)
    answer = f"You asked: {question} I am only an example, so I have no answer, but you can stop me."
    steps = [
        ("progress", {"stage": "think", "status": "running", "label": "Thinking"}),
        ("progress", {"stage": "think", "status": "done"}),
        ("progress", {"stage": "write", "status": "running", "label": "Writing"}),
        *(("text", {"delta": word + " "}) for word in answer.split()),
        ("progress", {"stage": "write", "status": "done"}),
        ("result", answer),
    ]
    for name, data in steps:
        yield {"id": next(ids), "event": name, "data": data}
        await asyncio.sleep(0.1)


class Chat(App[None]):
    AUTO_FOCUS = "#question"
    CSS = """
    Log { height: 1fr; padding: 0 1; background: $background; overflow: auto; }
    Horizontal { height: 3; }
    #question { width: 1fr; }
    """
    reply: RunHandle

    def compose(self) -> ComposeResult:
        yield Log()
        yield RunPanel()
        with Horizontal():
            yield Input(placeholder="Ask something", id="question")
            yield Button("Stop", disabled=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.reply = self.query_one(RunPanel).start(agent(event.value))
        self.query_one(Button).disabled = False
        self.query_one(Log).write_line(f"you: {event.value}")
        event.input.clear()

    def on_button_pressed(self) -> None:
        self.reply.cancel()
        self.query_one("#question").focus()

    def on_run_panel_ended(self, event: RunPanel.Ended) -> None:
        self.query_one(Button).disabled = not self.reply.alive
        self.query_one(Log).write_line(f"agent: {event.view.result or f'({event.view.status})'}")


if __name__ == "__main__":
    Chat().run()
