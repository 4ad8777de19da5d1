"""A run's text as parts that each keep their own deltas, in the order in which they began."""

from collections.abc import Hashable
from itertools import takewhile
from operator import eq

from progress_core.dialects.message import Message
from progress_core.events import Data, Text

# A change anywhere but at the end sends the whole text again. To keep that linear, each character that
# arrives pays for this many to be resent, on top of an allowance that ordinary runs never use up.
_RESENT_PER_CHARACTER = 4
_ALLOWANCE = 1_000_000


class TextParts:
    """Writes the text's events. The part named None is the current message, which `end_message` ends."""

    def __init__(self, events: list[Data | str], hides_thinking: bool) -> None:
        self.hides_thinking = hides_thinking
        self._events = events
        self._messages: list[Message] = []
        self._parts: dict[Hashable, Message] = {}
        self._given: list[str] = []  # to `replace_all`, for the messages that cannot have changed since
        self._last_shown: Message | None = None
        self._is_in_order = True
        self._credit = _ALLOWANCE

    @property
    def whole(self) -> str:
        return _joined(self._messages)

    @property
    def is_thinking(self) -> bool:
        return bool(self._messages) and self._messages[-1].is_thinking

    def add(self, delta: str, part: Hashable) -> None:
        message = self._parts.get(part) or self._begin(part)
        shown = message.add(delta)
        self._credit += len(delta)
        if shown and message is self._last_shown and self._is_in_order:
            self._events.append(shown)
        else:
            self._show(message, shown)

    def replace(self, text: str, part: Hashable) -> None:
        message = self._parts.get(part) or self._begin(part)
        self._credit += len(text)
        before = message.text
        message.clear()
        message.add(text)
        self._show(message, message.text[len(before) :] if message.text.startswith(before) else None)

    def replace_all(self, texts: list[str]) -> None:
        """The last of these becomes the current message. Leading ones that were given before are kept."""
        same = sum(1 for _ in takewhile(bool, map(eq, self._given, texts[:-1])))
        self._given, messages = texts[:-1], self._messages
        before = _joined(messages[same:])
        del messages[same:]
        for text in texts[same:] or [""]:
            if messages:
                messages[-1].flush()
            messages.append(Message(self.hides_thinking, messages[-1] if messages else None))
            messages[-1].add(text)
        self._parts = {None: messages[-1]}
        self._credit += len(messages[-1].text)
        if not (self._is_in_order and (after := _joined(messages[same:])).startswith(before)):
            self._show(messages[-1], None)
        elif after:
            if after != before:
                self._events.append(
                    after[len(before) :] if before or not self._last_shown else f"\n\n{after}"
                )
            self._last_shown = self._last_with_text()

    def end_message(self) -> None:
        if self._messages:
            self._flush(self._messages[-1])
        self._parts.pop(None, None)

    def finish(self) -> None:
        """Write all that was kept back, and put the text in order whatever it costs."""
        for message in self._messages:
            self._flush(message)
        if not self._is_in_order:
            self._resend()

    def _begin(self, part: Hashable) -> Message:
        if last := self._messages[-1] if self._messages else None:
            self._flush(last)
        message = self._parts[part] = Message(self.hides_thinking, last)
        self._messages.append(message)
        return message

    def _flush(self, message: Message) -> None:
        if (added := message.flush()) != "":
            self._show(message, added)

    def _show(self, message: Message, added: str | None) -> None:
        """Show what was added to a message, or with None, that its text has changed."""
        if added == "":
            return
        last = self._last_shown
        if added is None or (last and last.position > message.position):
            self._is_in_order = False
        if not self._is_in_order and self._credit > 0:
            self._resend()
        elif text := added or message.text:  # out of credit, new text stands at the end for now
            self._events.append(text if last is None or (added and last is message) else f"\n\n{text}")
            self._last_shown = message

    def _resend(self) -> None:
        self._events.append(Text(delta=(whole := self.whole), reset=True))
        self._credit -= (len(whole) + len(self._messages)) // _RESENT_PER_CHARACTER
        self._last_shown, self._is_in_order = self._last_with_text(), True

    def _last_with_text(self) -> Message | None:
        return next((message for message in reversed(self._messages) if message.text), None)


def _joined(messages: list[Message]) -> str:
    return "\n\n".join(filter(None, (message.text for message in messages)))
