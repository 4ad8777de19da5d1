"""Keep known secrets out of a run, however deltas cut them and wherever a message was shortened."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from progress_core.events import (
    MAX_DETAIL,
    Data,
    EndOfInput,
    Error,
    Note,
    Progress,
    Rejected,
    Result,
    Stop,
    Warned,
)
from progress_core.json_values import InvalidValueError, checked_copy
from progress_core.view import Question, RunError, RunWarning

MASK = "***"
SHORTEST_CREDENTIAL = 8  # anything shorter turns up in ordinary answers
_SHORTEST_PIECE = 4  # and anything shorter than this, in ordinary words
_SHORTEST_LINE = 20  # of a secret that has several, such as a private key

# The fields that hold a stream's own words. The others hold ours, on which the rules depend.
_WORDS: dict[type, tuple[str, ...]] = {
    Progress: ("stage", "parent", "label", "detail", "kind", "subject", "question"),
    Question: ("message", "schema"),
    Error: ("message", "code", "stage"),
    Stop: ("message",),
    EndOfInput: ("message",),
    Rejected: ("message",),
    Warned: ("message",),
    Note: ("model", "session_id", "warnings", "error"),
    RunWarning: ("message",),
    RunError: ("message", "remote_code"),
}


class Secrets:
    """`credentials` are masked everywhere. `suspects` may be ordinary words, so an answer keeps them."""

    def __init__(self, credentials: Iterable[str] = (), suspects: Iterable[str] = ()) -> None:
        self.credentials, self.suspects = frozenset(credentials), frozenset(suspects)
        self._in_answers = _Finder(each for each in self.credentials if len(each) >= SHORTEST_CREDENTIAL)
        self._in_messages = _Finder(self.credentials | self.suspects)
        self.may_begin_in = self._in_answers.search

    def __bool__(self) -> bool:
        return bool(self._in_messages.forms)

    def __or__(self, other: "Secrets") -> "Secrets":
        if not (self and other):
            return self or other
        return Secrets(self.credentials | other.credentials, self.suspects | other.suspects)

    def masked(self, message: str) -> str:
        """Any text but an answer. Where it was shortened inside a secret, what is left of that goes too."""
        finder = self._in_messages
        if "…" not in message and not finder.search(message):
            return message
        first, *later = message.split("…")
        *cut_pieces, last = first, *map(finder.mask_start, later)
        end = finder.mask_cut(last, _SHORTEST_PIECE) if len(message) == MAX_DETAIL else finder.mask(last)
        return "…".join([*(finder.mask_cut(piece, _SHORTEST_PIECE) for piece in cut_pieces), end])

    def masked_so_far(self, text: str) -> tuple[str, str]:
        """Of text that goes on: what may be shown, and the rest, which may be the start of a secret."""
        return self._in_answers.scan(text, goes_on=True)

    def masked_rest(self, held: str, *, is_whole: bool) -> str:
        """What `masked_so_far` held back, once nothing more will come."""
        finder = self._in_answers
        return finder.mask(held) if is_whole else finder.mask_cut(held, SHORTEST_CREDENTIAL)

    def masked_data(self, data: Data) -> Data:
        """The data of any event but text."""
        if isinstance(data, Result):
            try:
                return Result(value=_masked(checked_copy(data.value), self._in_answers.mask))
            except InvalidValueError:  # the reducer will refuse it
                return data
        masked: Data = _masked(data, self.masked)
        return masked


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(key): _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_masked(item, mask) for item in value)
    changes = {
        name: masked
        for name in _WORDS.get(type(value), ())
        if (words := getattr(value, name)) and (masked := _masked(words, mask)) != words
    }
    if not changes:
        return value
    return value.model_copy(update=changes) if isinstance(value, BaseModel) else replace(value, **changes)


class _Finder:
    """Looks for each secret in each form that an agent or a dialect may give it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST_PIECE}
        self.forms = sorted(forms, key=lambda form: (-len(form), form))
        # The first characters of a secret, or as many of them as the text has room for.
        starts = {r"{}(?:\Z|{}(?:\Z|{}(?:\Z|{})))".format(*map(re.escape, form[:4])) for form in forms}
        self.search = re.compile("|".join(sorted(starts)) or "(?!)").search

    def mask(self, text: str) -> str:
        return self.scan(text, goes_on=False)[0]

    def mask_cut(self, text: str, shortest: int) -> str:
        shown, held = self.scan(text, goes_on=True)
        return shown + (MASK if len(held) >= shortest else self.mask(held))

    def mask_start(self, text: str) -> str:
        """For text whose start was cut off, perhaps inside a secret."""
        head, length = text[:_SHORTEST_PIECE], 0
        for form in self.forms if len(head) == _SHORTEST_PIECE else ():
            cut = 0
            while (cut := form.find(head, cut + 1)) > 0:
                if text.startswith(form[cut:]):
                    length = max(length, len(form) - cut)
                    break
        return MASK + text[length:] if length else text

    def scan(self, text: str, *, goes_on: bool) -> tuple[str, str]:
        shown, copied, searched, end = [], 0, 0, len(text)
        while found := self.search(text, searched):
            start, searched = found.start(), found.start() + 1
            room = len(text) - start
            if goes_on and any(len(form) > room and form.startswith(text[start:]) for form in self.forms):
                end = start
                break
            if form := next((form for form in self.forms if text.startswith(form, start)), None):
                shown += [text[copied:start], MASK]
                copied = searched = start + len(form)
        return "".join([*shown, text[copied:end]]), text[end:]


def _forms(secret: str) -> set[str]:
    secret = secret.strip()
    lines = {line for line in map(str.strip, secret.splitlines()) if len(line) >= _SHORTEST_LINE}
    in_a_url = quote(secret, safe="", errors="replace")
    in_quotes = (
        form[1:-1] for form in (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    )
    return {secret, " ".join(secret.split()), in_a_url, *in_quotes, *lines}
