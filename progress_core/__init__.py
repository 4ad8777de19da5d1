"""Fold an agent's event stream into a view of its run. No I/O, clock, threads or UI."""

from progress_core.board import Board
from progress_core.dialects.base import Dialect
from progress_core.dialects.transcript import Transcript
from progress_core.events import EndOfInput, Event
from progress_core.frame import Frame
from progress_core.lifecycle import RunStatus, StageStatus
from progress_core.limits import Limits
from progress_core.parsing import parse_event
from progress_core.reducer import reduce
from progress_core.state import RunState
from progress_core.tracker import Tracker
from progress_core.view import RunView, Stage

__all__ = [
    "Board",
    "Dialect",
    "EndOfInput",
    "Event",
    "Frame",
    "Limits",
    "RunState",
    "RunStatus",
    "RunView",
    "Stage",
    "StageStatus",
    "Tracker",
    "Transcript",
    "parse_event",
    "reduce",
]
