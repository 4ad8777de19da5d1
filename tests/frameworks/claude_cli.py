"""Stands in for the Claude Code CLI behind the SDK: it answers each prompt with the lines of a file.

If those hold no result, it works on until it is interrupted. Its pid is written beside the file.
"""

import json
import os
import sys
import time
from pathlib import Path

script = Path(os.environ["SCRIPT"])
script.with_suffix(".pid").write_text(str(os.getpid()))
lines = json.loads(script.read_text())
results = [line for line in lines if line["type"] == "result"]


def write(line):
    print(json.dumps(line), flush=True)


for request in map(json.loads, sys.stdin):
    if request["type"] == "user":
        for line in lines:
            write(line)
    elif request["type"] == "control_request":
        response = {"subtype": "success", "request_id": request["request_id"], "response": {}}
        write({"type": "control_response", "response": response})
        if request["request"]["subtype"] == "interrupt":
            script.with_suffix(".interrupted").touch()
            counts = dict.fromkeys(["duration_ms", "duration_api_ms", "num_turns"], 1)
            write({"type": "result", "subtype": "error", "is_error": True, "session_id": "s", **counts})
if "WORKS_ON" in os.environ:  # after its input has closed
    time.sleep(60)
sys.exit(any(result["is_error"] for result in results))
