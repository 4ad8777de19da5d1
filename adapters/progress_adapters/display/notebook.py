"""Draw runs in one output of a Jupyter cell, and update it in place."""

import sys
import time
from html import escape
from typing import Any
from uuid import uuid4

from progress_adapters.literal import one_line
from progress_adapters.renderers import hints
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Renderer, Session
from progress_core import RunView, wording

_UPDATE_SECONDS = 0.25
_LIVE_TEXT = 2000  # characters. Every update sends the whole output, so an open run shows only its end.
_MOST_RUNS = 20


def kernel_shell() -> Any:
    """IPython's shell, if this process is a kernel. IPython is never imported just to ask."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


class Notebook(Renderer):
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._display_id = uuid4().hex
        self._shown: dict[str, str] | None = None
        self._due = 0.0

    def paint(self, session: Session) -> None:
        if time.monotonic() >= self._due:
            self._publish(session.runs)
            self._due = time.monotonic() + _UPDATE_SECONDS

    def finish(self, session: Session) -> None:
        self._publish(session.runs)
        self._hide_as_cell_value([run.view for run in session.runs])

    def _publish(self, runs: list[WatchedRun]) -> None:
        shown = sorted(runs, key=lambda run: run.view.status == "succeeded")[:_MOST_RUNS]
        more = [f"and {len(runs) - len(shown):,} more runs"] if len(runs) > len(shown) else []
        output = {
            "text/html": "".join([*(_html(run, named=len(runs) > 1) for run in shown), *more]),
            "text/plain": "\n".join([*map(_verdict, shown), *more]),
        }
        if output != self._shown:
            place = {"display_id": self._display_id}
            self._shell.display_pub.publish(output, transient=place, update=self._shown is not None)
            self._shown = output

    def _hide_as_cell_value(self, views: list[RunView]) -> None:
        """Keep IPython from drawing the returned view again, when the call is its cell's last line."""
        printers = self._shell.display_formatter.ipython_display_formatter.singleton_printers
        printers.update({id(view): lambda _: None for view in views})

        def restore(_result: object) -> None:
            self._shell.events.unregister("post_run_cell", restore)
            for view in views:
                printers.pop(id(view), None)

        self._shell.events.register("post_run_cell", restore)


def _html(run: WatchedRun, *, named: bool) -> str:
    view = run.view
    text = view.text if view.ended or len(view.text) <= _LIVE_TEXT else f"…{view.text[-_LIVE_TEXT:]}"
    drawn = view.model_copy(update={"text": text})._repr_html_()
    return _note(run.name if named else None) + drawn + _note(hints.hint(run))


def _note(words: str | None) -> str:
    return f"<pre>{escape(one_line(words))}</pre>" if words else ""


def _verdict(run: WatchedRun) -> str:
    """For a frontend that shows no HTML."""
    return one_line(": ".join(filter(None, [run.name, wording.headline(run.view), wording.cause(run.view)])))
