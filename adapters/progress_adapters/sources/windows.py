"""Start a command on Windows, where a batch file's arguments would be read as commands by `cmd`."""

import errno
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

# The last line of the batch file that npm writes for a package's program, which may be a script for Node.
_NPM_SHIM = re.compile(
    r'(?:"_prog=(?P<node>node)".*"%_prog%"(?P<options>[^"\n]*)|CALL :find_dp0\s+)'
    r'"%dp0%\\(?P<file>[^"]+)" +%\*\s*$',
    re.DOTALL,
)


def prepared(arguments: Sequence[str]) -> list[str] | str:
    """A program with its arguments, or else a line for `cmd /c`."""
    program, *rest = arguments
    if Path(program).stem.lower() == "cmd" and len(rest) == 2 and rest[0].lower() == "/c":
        return rest[1]  # it must arrive as it is, and not be quoted as an argument would
    program = shutil.which(program) or program  # Windows itself looks only for an .exe
    if not program.lower().endswith((".cmd", ".bat")):
        return [program, *rest]
    if behind := _behind_npm_shim(Path(program)):
        return [*behind, *rest]
    if re.search("[%\r\n]", "".join([program, *rest])):  # no quotes guard these
        raise OSError(errno.EINVAL, "it is a batch file, which cannot be given a % or a line break")
    return " ".join(map(_quoted, [program, *rest]))


def _behind_npm_shim(shim: Path) -> list[str] | None:
    """What it would start. Without `cmd` in between, a prompt may have several lines."""
    script = shim.read_text("utf-8", "replace")
    if not (found := _NPM_SHIM.search(script)) or "@SET " in script:  # it has variables to set
        return None
    target = os.path.join(shim.parent, found["file"])
    if not found["node"]:
        return [target] if target.lower().endswith(".exe") else None
    node = shutil.which(str(shim.with_name("node.exe"))) or "node"
    return [node, *found["options"].split(), target]


def _quoted(argument: str) -> str:
    """A quote is doubled, since `cmd` knows no backslash. Before a quote, a program would halve those."""
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""') + '"'
