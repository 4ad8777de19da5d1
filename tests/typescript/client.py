"""Where the client is, and how its views are held against Python's."""

import json
from pathlib import Path

from tests.support import ROOT

HERE = Path(__file__).parent
PACKAGE = ROOT / "adapters" / "typescript"


def comparable(view, stream=b""):
    """A view's JSON without our own wording. A message that `stream` holds is the server's, and stays."""
    error = view["error"] and dict(view["error"])
    if error and not _is_quoted(error["message"], stream):
        error["message"] = bool(error["message"])
    if error and error["remote_code"] in ("NaN", "-Infinity"):  # No JSON, so no number to JavaScript.
        error["remote_code"] = None
    warnings = [warning | {"message": bool(warning["message"])} for warning in view["warnings"]]
    return view | {"error": error, "warnings": warnings}


def _is_quoted(message, stream):
    # An error's data may be written again as JSON, whose spacing and spelling of numbers are free.
    if message.startswith(("{", "[", "NaN", "-Infinity", "null")) or message[:1].isdigit():
        return False
    return any(text.encode() in stream for text in (message, json.dumps(message)))


def as_json(view):
    return json.loads(view.model_dump_json())
