"""Fold an agent's event stream into a view of its run. No I/O, clock, threads or UI."""

from progress_core.board import Board
from progress_core.dialects.base import Dialect
from progress_core.dialects.transcript import Transcript
from progress_core.events import EndOfInput, Event
from progress_core.frame import Frame
from progress_core.lifecycle import ErrorCode, RunStatus, StageStatus
from progress_core.limits import Limits
from progress_core.reducer import reduce
from progress_core.state import RunState
from progress_core.tracker import Tracker
from progress_core.view import Counts, Question, RunError, RunView, RunWarning, Stage
from progress_core.wire.parsing import parse_event

__all__ = [
    "Board",
    "Counts",
    "Dialect",
    "EndOfInput",
    "ErrorCode",
    "Event",
    "Frame",
    "Limits",
    "Question",
    "RunError",
    "RunState",
    "RunStatus",
    "RunView",
    "RunWarning",
    "Stage",
    "StageStatus",
    "Tracker",
    "Transcript",
    "parse_event",
    "reduce",
]
