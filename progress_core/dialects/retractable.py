"""Text for protocols that can take a piece of a message back, at a cost of that one message."""

from collections.abc import Collection
from dataclasses import dataclass, field

from progress_core.dialects.transcript import Transcript


@dataclass(eq=False)
class Piece:
    """A line or a block of a message."""

    message: "_Message"
    deltas: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.deltas)


@dataclass(eq=False)
class _Message:
    pieces: list[Piece] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


class RetractableText:
    """Writes each message as one part of the run's text, so that its pieces stay together."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._message = _Message()

    @property
    def current_message(self) -> str:
        return self._message.text

    def is_current(self, piece: Piece) -> bool:
        return piece.message is self._message

    def new_message(self) -> None:
        self._message = _Message()
        self._run.new_message()

    def new_piece(self) -> Piece:
        self._message.pieces.append(piece := Piece(self._message))
        return piece

    def add(self, piece: Piece, delta: str) -> None:
        self._run.text(delta, part=piece.message)
        piece.deltas.append(delta)

    def retract(self, pieces: Collection[Piece]) -> None:
        gone = set(pieces)
        for message in dict.fromkeys(piece.message for piece in pieces):
            message.pieces = [piece for piece in message.pieces if piece not in gone]
            self._run.text(message.text, part=message, replace=True)
