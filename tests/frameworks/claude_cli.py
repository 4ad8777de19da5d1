"""Stands in for the Claude Code CLI behind the SDK: it answers each prompt with the given lines."""

import json
import os
import sys
import time
from pathlib import Path

COUNTS = dict.fromkeys(["duration_ms", "duration_api_ms", "num_turns"], 1)
RESULT = {"type": "result", "subtype": "success", "is_error": False, "session_id": "s", **COUNTS}


def install(folder, lines):
    """The program's path, and the environment that it needs."""
    (folder / "lines.json").write_text(json.dumps(lines))
    cli = folder / "claude"
    cli.write_text(f"#!{sys.executable} -IS\n{Path(__file__).read_text()}")
    cli.chmod(0o700)
    return cli, {"CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1"}


def write(line):
    print(json.dumps(line), flush=True)


def main(folder):
    (folder / "pid").write_text(str(os.getpid()))
    lines = json.loads((folder / "lines.json").read_text())
    for request in map(json.loads, sys.stdin):
        if request["type"] == "user":
            for line in lines:
                write(line)
        elif request["type"] == "control_request":
            response = {"subtype": "success", "request_id": request["request_id"], "response": {}}
            write({"type": "control_response", "response": response})
            if request["request"]["subtype"] == "interrupt":
                (folder / "interrupted").touch()
                write(RESULT | {"terminal_reason": "aborted_tools"})
    if "WORKS_ON" in os.environ:  # after its input has closed
        time.sleep(60)
    return any(line.get("is_error") for line in lines)


if __name__ == "__main__":
    sys.exit(main(Path(__file__).parent))
