"""The tool calls of an ACP agent: how each is shown, and what a person must see to permit it.

A call's `title` may be its whole command or the text of an edit, so it is never a label or a subject.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import unified_diff
from typing import Any

from progress_core.dialects.agents.tools import (
    files_subject,
    host_in,
    output_tail,
    short_path,
    show_files,
    start_tool,
)
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.transcript import Transcript
from progress_core.events import MAX_NAME
from progress_core.json_values import dump, quote
from progress_core.view import PREVIEW, Question

LABELS = {
    "read": "Read",
    "edit": "Edit",
    "delete": "Delete",
    "move": "Move",
    "search": "Search",
    "execute": "Command",
    "think": "Think",
    "fetch": "Fetch",
    "switch_mode": "Switch mode",
    "other": "Tool",
}
_FILE_KINDS = "read", "edit", "delete", "move", "search"
_PATH_ARGUMENTS = "file_path", "filePath", "filepath", "fileName", "path"
# Gemini CLI begins a call's id with the tool's name, and opencode gives that name as its first title.
_NAME_IN_ID = re.compile(r"([a-z_]+?)__\1_\d")
_NAME_AS_TITLE = re.compile(r"[a-z_]{1,40}")
_RANKS = {"allow_once": 0, "allow_always": 1, "reject_always": 3, "reject_once": 4}
_MOST_LINES_TO_COMPARE = 2000  # comparing takes quadratic time


@dataclass
class ToolCall:
    """All that the updates of one call have said, since each gives only what has changed."""

    id: str
    cwd: str
    parent: str | None
    name: str | None = None
    sent: Json = field(default_factory=dict)
    subject: str | None = None
    permissions: list[str] = field(default_factory=list)  # the stages that ask about it

    def update(self, update: Json) -> None:
        if isinstance(update.get("name"), str):
            self.name = update["name"]
        elif not self.sent and (named := _NAME_IN_ID.match(self.id)):
            self.name = named[1]
        elif not self.sent and "rawInput" in update and _NAME_AS_TITLE.fullmatch(update.get("title") or ""):
            self.name = update["title"]
        self.sent |= {key: value for key, value in update.items() if value not in (None, [])}

    @property
    def kind(self) -> str:
        return kind if (kind := str(self.sent.get("kind"))) in LABELS else "other"

    @property
    def label(self) -> str:
        return self.name if self.name and self.kind in ("think", "other") else LABELS[self.kind]

    @property
    def in_words(self) -> str:
        return f"{self.label} ({self.subject})" if self.subject else self.label

    @property
    def arguments(self) -> Json:
        return fields(self.sent.get("rawInput"))

    @property
    def paths(self) -> list[str]:
        places = self._content("diff") or self.sent.get("locations") or ()
        paths = [place["path"] for place in places] or [*map(self.arguments.get, _PATH_ARGUMENTS)]
        return list(dict.fromkeys(short_path(path, self.cwd) for path in paths if isinstance(path, str)))

    def show(self, run: Transcript) -> None:
        """Open the call's stage, or bring it up to date."""
        title, subject = self.sent.get("title"), None
        if self.kind == "execute":
            arguments = self.arguments | {"command": self._command}
            self.subject = start_tool(run, self.id, self.label, arguments, parent=self.parent)
            return
        if self.kind in ("think", "other") and self.arguments:
            self.subject = start_tool(
                run, self.id, self.label, self.arguments, parent=self.parent, cwd=self.cwd
            )
            return
        if self.kind == "fetch":
            subject = host_in(f"{self.arguments.get('url')} {title}")
        elif self.kind in _FILE_KINDS and (paths := self.paths):
            subject = files_subject(paths)
        self.subject = subject or self.subject
        run.start(self.id, self.label, parent=self.parent, details=title, kind="tool", subject=subject)

    def finish(self, run: Transcript, *, failed: bool) -> None:
        exit_code = self._exit_code
        failed = failed or bool(exit_code)
        if self.kind in ("edit", "delete", "move"):
            show_files(run, self.id, self.label, self.paths, failed=failed)
        output = output_tail("\n".join(self._texts), exit_code) if failed or self.kind == "execute" else None
        run.finish(self.id, status="failed" if failed else "done", details=output)

    def question(self, options: list[Json]) -> Question:
        schema = {"type": "string", "enum": list(choices(options)), PREVIEW: "\n".join(self._preview())}
        return Question(f"Allow {self.in_words}?", schema)

    def _preview(self) -> Iterator[str]:
        if diffs := self._content("diff"):
            for diff in diffs:
                yield from _diff_lines(diff, self.cwd)
        elif self.kind == "execute" and self._command:
            yield self._command
            if (folder := self.arguments.get("cwd") or self.arguments.get("workdir")) not in (None, self.cwd):
                yield f"# in {folder}"
            if not self.arguments:  # Gemini CLI names the folder only here
                yield from (f"# {text}" for text in self._texts)
        else:
            yield str(self.sent.get("title") or self.label)
            for name, value in self.arguments.items():
                yield f"{name}: {value if isinstance(value, str) else dump(value)}"
            if not self.arguments:
                yield from (*self.paths, *self._texts)

    @property
    def _command(self) -> str:
        match self.arguments.get("command") or self.arguments.get("cmd"):
            case str(command):
                return command
            case list(words):
                return shlex.join(map(str, words))
        # With arguments that are still empty, the title is a stand-in such as "Terminal".
        return "" if "rawInput" in self.sent else str(self.sent.get("title") or "")

    @property
    def _exit_code(self) -> Any:
        """Some agents call a command `completed` whatever its exit code."""
        match self.sent.get("rawOutput"):
            case {"metadata": {"exit": code}} | {"contents": [*_, {"exitCode": code}]} | {"exit_code": code}:
                return code
        return fields(fields(self.sent.get("_meta")).get("terminal_exit")).get("exit_code")

    @property
    def _texts(self) -> list[str]:
        return [text for part in self._content("content") if (text := fields(part["content"]).get("text"))]

    def _content(self, kind: str) -> list[Json]:
        return [part for part in self.sent.get("content") or () if part["type"] == kind]


def permission_stage(request_id: object) -> str:
    return quote(f"permission-{request_id}", MAX_NAME)


def choices(options: list[Json]) -> dict[str, Json]:
    """A request's options by their names. Agents differ in their order, so they are put in one."""
    named: dict[str, Json] = {}
    for option in sorted(options, key=lambda option: _RANKS.get(str(option.get("kind")), 2)):
        name = str(option.get("name") or option["optionId"])
        named[f"{name} ({option['optionId']})" if name in named else name] = option
    return named


def _diff_lines(diff: Json, cwd: str) -> Iterator[str]:
    old, new = (diff.get(side) or "" for side in ("oldText", "newText"))
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    path = short_path(diff["path"], cwd)
    yield from (f"--- {path}", f"+++ {path}")
    same = _alike(before, after)
    same_at_end = _alike(before[same:][::-1], after[same:][::-1])
    start, end = max(0, same - 3), max(0, same_at_end - 3)
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    if max(len(before), len(after)) > _MOST_LINES_TO_COMPARE:
        yield from (*(f"-{line}" for line in before), *(f"+{line}" for line in after))
    else:  # the numbers of lines are not known, since an agent may send only part of a file
        lines = list(unified_diff(before, after, lineterm=""))[3:]
        yield from ("…" if line.startswith("@@") else line for line in lines)


def _alike(first: list[str], second: list[str]) -> int:
    """How many lines both begin with."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((number for number, (one, other) in pairs if one != other), min(len(first), len(second)))
