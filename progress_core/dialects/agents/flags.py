"""The options with which each known coding agent prints events, for when a command has printed none."""

import re
from collections.abc import Sequence
from itertools import pairwise

# For each program, what it needs. An option may have other spellings, of which the first is the one to name.
_NEEDS: dict[str, tuple[tuple[str, ...], ...]] = {
    "claude": (("-p", "--print"), ("--output-format stream-json",), ("--verbose",)),
    "codex": (("exec", "e"), ("--json", "--experimental-json")),
    "gemini": (("--output-format stream-json", "-o stream-json", "--output-format json", "-o json"),),
    "opencode": (("run",), ("--format json",)),
    "copilot": (("--output-format json",),),
    "pi": (("--mode json",),),
    "cursor-agent": (("-p", "--print"), ("--output-format stream-json",)),
}
_PROGRAM = re.compile(r"(?:.*[/\\])?([\w-]+)(?:\.(?:exe|cmd|js)|@[\w.-]+)?")
_DIALECTS = {"claude": "claude-code", "gemini": "gemini-cli", "cursor-agent": "cursor"}
_PACKAGES = {"claude-code": "claude", "gemini-cli": "gemini", "opencode-ai": "opencode"}
# These run the program that follows their own options.
_WRAPPERS = {"env", "npx", "bunx", "timeout", "time", "nice", "nohup", "sudo", "sh", "bash", "cmd"}


def agent_of(arguments: Sequence[str]) -> str | None:
    """The dialect of the known agent that this command line runs."""
    program, _ = _program_and_words(arguments)
    return program and _DIALECTS.get(program, program)


def missing_flag(arguments: Sequence[str]) -> str | None:
    """What this command line lacks, as a sentence, if it runs a known agent."""
    program, words = _program_and_words(arguments)
    given = {*words, *map(" ".join, pairwise(words))}
    missing = [spellings[0] for spellings in _NEEDS.get(program or "", ()) if given.isdisjoint(spellings)]
    return (
        f"{program} prints events only with `{' '.join(missing)}`, which the command lacks."
        if missing
        else None
    )


def _program_and_words(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    if not arguments or _name(arguments[0]) not in (*_NEEDS, *_WRAPPERS):
        return None, []
    if _name(arguments[0]) in ("sh", "bash", "cmd"):
        arguments = arguments[-1].split()
    words = [word for argument in arguments for word in _option_and_value(argument)]
    return next((name for name in map(_name, words) if name in _NEEDS), None), words


def _name(word: str) -> str | None:
    found = None if "=" in word else _PROGRAM.fullmatch(word)
    return found and _PACKAGES.get(found[1], found[1])


def _option_and_value(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("-") else [argument]
