"""The reducer inside another frontend, Rich's Live. It reads JSON Lines from standard input.

agent-progress demo parallel --format events | python docs/examples/rich_frontend.py
"""

import json
import sys

from rich.console import Group
from rich.live import Live
from rich.text import Text

from progress_core import EndOfInput, RunState, RunView, parse_event, reduce

STYLES = {"running": "cyan", "done": "green", "succeeded": "green", "failed": "red"}


def line(words: str, status: str, depth: int = 0) -> Text:
    # A stream's text must stay text: Text reads no markup, and escape characters are left out.
    printable = "".join(filter(str.isprintable, words))
    return Text.assemble("  " * depth, printable, ": ", (status, STYLES.get(status, "yellow")))


def draw(view: RunView) -> Group:
    stages = [line(stage.label, stage.status, stage.depth) for stage in view.stages]
    return Group(*stages, line(view.error.message if view.error else "Run", view.status))


state = RunState()
with Live(draw(state.view)) as live:
    for sent in sys.stdin.buffer:
        try:
            envelope = json.loads(sent)
        except ValueError:
            envelope = None  # the reducer counts it as rejected
        state = reduce(state, parse_event(envelope))
        live.update(draw(state.view))
    state = reduce(state, EndOfInput())
    live.update(draw(state.view))
sys.exit(state.view.status != "succeeded")
