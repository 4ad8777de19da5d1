"""Read the jobs of `--job` and `--jobs`, and refuse a batch that could not run, before any of it starts."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache

import click

from progress_adapters.cli.errors import CallError
from progress_adapters.literal import one_line

_NAME = re.compile(r"(?!.* --?\w)\w[\w ./:+-]{0,59}")  # in `agent --fast=true`, the `=` is an option's
_KEYS_NAME = re.compile(r"[A-Z\d_]*(KEY|TOKEN|SECRET|PASSWORD)[A-Z\d_]*")
_QUOTED = r"'[^']*'" r'|"(?:[^"\\]|\\.)*"'
_WORD = rf"""(?:[^\s'";&|<>()`]|{_QUOTED})+"""
# What may stand before a command's first program. Any later one may be installed by the command itself.
_WRAPPER = r"exec|env|nice|nohup|timeout\s+\d\w*(?=\s+\w)"
_LEAD = re.compile(rf"(?:cd\s+{_WORD}\s*(?:&&|;)\s*|(?:(?!PATH=)\w+=(?:{_WORD})?|{_WRAPPER})\s+)*")
_PROGRAM = re.compile(rf"{_WORD}(?=$|[\s;&|])")
_CMD_BUILT_INS = "call cd chdir copy del dir echo exit for if md mkdir move pushd rem set start type"


def scripts_of(jobs: Sequence[str], paths: Sequence[str]) -> dict[str, str]:
    """Each job's shell command, by its name. No message quotes a command, which may hold a key."""
    given = [(f"--job number {number}", job) for number, job in enumerate(jobs, 1)]
    scripts: dict[str, str] = {}
    for place, job in [*given, *(line for path in paths for line in _lines(path))]:
        name, _, script = (part.strip() for part in job.partition("="))
        if not (_NAME.fullmatch(name) and script):
            raise CallError(f"{place} is not NAME=COMMAND with a short name, as in lint=codex exec ….")
        if name in scripts:
            raise CallError(f"{place}: two jobs are named {name}.")
        if problem := _problem(name, script):
            raise CallError(f"{place} ({name}): {problem}")
        scripts[name] = script
    return scripts


def _lines(path: str) -> Iterator[tuple[str, str]]:
    name = "standard input" if path == "-" else one_line(path)
    try:
        with click.open_file(path, "rb") as file:
            data = file.read()
        text = data.decode(json.detect_encoding(data))  # PowerShell writes UTF-16, and Notepad a BOM
    except OSError as error:
        raise CallError(f"--jobs: cannot read {name}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise CallError(f"{name}, line {number} is not UTF-8. Save the file as UTF-8.") from error
    lines = enumerate((line.strip() for line in re.split(r"\r\n?|\n", text)), 1)
    jobs = [(f"{name}, line {number}", line) for number, line in lines if line and not line.startswith("#")]
    if not jobs:
        raise CallError(f"--jobs: {name} has no job. Give one NAME=COMMAND a line.")
    for place, line in jobs:
        if line.endswith(" \\"):
            raise CallError(f"{place} ends in a backslash, but a job cannot go on in the next line.")
        yield place, line


def _problem(name: str, script: str) -> str | None:
    if "\0" in script:
        return "it holds a NUL character."
    if re.search(r"(?:^|\s)[“”„‘–—]\S|\xa0", re.sub(_QUOTED, "", script)):
        return (
            "it has a typographic quote, dash or space, which the shell takes for a letter. Use a plain one."
        )
    if sys.platform != "win32" and not _shell_accepts("-n", "-c", script):
        return "the shell cannot parse it. Is a quote left open?"
    if (program := _program(script)) and not _is_found(program):
        if _KEYS_NAME.fullmatch(name):
            return "it starts with a variable. Put the job's name and = before that."
        hint = " Do not put quotes round the whole command." if " " in program else ""
        shown = one_line(program.split(" ")[0] + " …" * bool(hint))
        return f"cannot start {shown}: it was not found, or is not executable.{hint}"
    return None


def _program(script: str) -> str | None:
    """The program that a command starts with, unless only the shell can tell."""
    rest = _LEAD.sub("", script, count=1)
    found = _PROGRAM.match(rest)
    if not found or re.search(r"^[-@{]|[$%~=*?]|\\$", found[0]):
        return None
    program = found[0].strip('"') if sys.platform == "win32" else shlex.split(found[0])[0]
    is_elsewhere = "cd" in script.removesuffix(rest).split() and re.search(r"[/\\]", program)
    return None if is_elsewhere else program


@cache
def _is_found(program: str) -> bool:
    if sys.platform == "win32":
        return bool(shutil.which(program)) or program.lower() in _CMD_BUILT_INS.split()
    is_path = "/" in program  # of which `command -v` asks only that it exists
    return bool(shutil.which(program)) or (not is_path and _shell_accepts("-c", 'command -v "$0"', program))


def _shell_accepts(*arguments: str) -> bool:
    try:
        done = subprocess.run(["/bin/sh", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:  # such as a command that is too long
        raise CallError(f"Cannot start the shell for a job: {error.strerror}.") from error
    return done.returncode == 0
