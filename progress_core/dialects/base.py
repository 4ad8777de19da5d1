"""The seam for other protocols."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import ClassVar, Self

from progress_core.dialects.transcript import Transcript
from progress_core.frame import Frame


class Dialect(ABC):
    """Reads one stream of another protocol, and writes what it means to `self.run`.

    Read frames as if they were well formed. Whatever a method raises, the frame counts as unreadable, and
    a warning gives the file and line: `dialect_error` for a mistake such as a typo, else `invalid_event`.
    """

    name: ClassVar[str]
    hides_thinking: ClassVar[bool] = True  # whether a <think> block that opens a message is left out

    def __init__(self, run: Transcript) -> None:
        self.run = run

    @classmethod
    def recognises(cls, frame: Frame) -> bool:
        """Whether this frame is of this protocol. A JSON line before the first such frame is skipped."""
        return frame.name is not None or isinstance(frame.data, dict)

    @abstractmethod
    def read(self, frame: Frame) -> None:
        """Write down what the frame says. Pass over event types that are unknown or of no interest."""

    def event_id(self, frame: Frame) -> Hashable | None:
        """The event's own id, if the protocol gives it one. A frame with a known id is dropped."""
        return None

    def begins_run(self, frame: Frame) -> bool:
        """Whether this JSON line opens the source's next run. A new instance reads from there on."""
        return False

    def resume(self, earlier: Self) -> None:  # noqa: B027
        """Take over what outlasts a run, such as a session's id, from the reader of the run before."""

    def input_ended(self) -> None:  # noqa: B027
        """The run has no more frames, and the input did not break off. Any held ending is released next."""

    def source_returned(self) -> None:  # noqa: B027
        """The iterator that gave the frames finished normally. The end of a file is not that."""

    def source_raised(self, error: BaseException) -> None:  # noqa: B027
        """The iterator raised. Unless this writes an ending, the run fails with `local_error`."""
