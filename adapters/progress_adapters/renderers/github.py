"""GitHub Actions' workflow commands: writing our own, and keeping a stream's text from being one."""

import os
import re
import sys
from typing import TextIO

END_GROUP = "::endgroup::"
# The runner obeys `::` after any white space at the start of a line, and the older `##[` anywhere.
_LEADING_COLONS = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)


def is_job_log(out: TextIO) -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true" and out in (sys.stdout, sys.stderr)


def defused(text: str, out: TextIO | None = None) -> str:
    """With a space in whatever would be a command, if `out`, by default standard error, is a job's log."""
    if not is_job_log(out or sys.stderr):
        return text
    return _LEADING_COLONS.sub(r"\1: ", text).replace("##[", "## [")


def group(title: str) -> str:
    return f"::group::{_data(title)}"


def error(title: str, message: str) -> str:
    return f"::error title={_data(title).replace(':', '%3A').replace(',', '%2C')}::{_data(message)}"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A").replace("##[", "## [")
