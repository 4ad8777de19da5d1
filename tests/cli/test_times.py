"""Times are the stream's own, or those at which a live stream was read. A recording gets none from us."""

import json
import re
import subprocess
import time

import pytest

from tests.cli.agents import claude, lines, result, says
from tests.support import COMMAND, FIXTURES, command

NORMAL = FIXTURES / "normal.sse"
RUNNING = {"id": 1, "event": "progress", "data": {"stage": "a", "status": "running"}}
RESULT = {"id": 2, "event": "result", "data": 1}


def times(line):
    view = json.loads(line)
    return view["started_at"], view["stages"][0]["started_at"], view["ended_at"]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("stream", "expected"),
    [(NORMAL.read_bytes(), (None,) * 3), (lines(RUNNING | {"at": 5}, RESULT | {"at": 9}), (5, 5, 9))],
    ids=["untimed", "timed"],
)
def test_a_recording_has_its_own_times_or_none(stream, expected, piped, tmp_path):
    (tmp_path / "run").write_bytes(stream)
    done = command("watch", "-" if piped else tmp_path / "run", "-f", "json", "--timings", stdin=stream)
    assert times(done.stdout) == expected


def test_a_live_pipe_is_timed_except_for_the_outputs_that_want_no_times(tmp_path):
    call = [*COMMAND, "watch", "-", "-o", "json=view", "-o", "events=events", "-o", "markdown=summary"]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as watcher:
        watcher.stdin.write(lines(RUNNING))
        watcher.stdin.flush()
        assert watcher.stdout.readline() == b"#1 a: running\n"
        with pytest.raises(subprocess.TimeoutExpired):
            watcher.wait(0.2)
        log, _ = watcher.communicate(lines(RESULT))
    assert re.match(rb"#1 a: unfinished, [\d.]+s\n", log)
    assert times((tmp_path / "view").read_text()) == (None,) * 3
    assert '"at"' not in (tmp_path / "events").read_text()


def test_speed_follows_the_times_of_any_dialect(tmp_path):
    said = [says("Hi.", timestamp=f"2026-01-01T00:00:{second}Z") for second in (10, 50)]
    (tmp_path / "run").write_bytes(claude(*said, result()))
    began = time.monotonic()
    view = json.loads(command("watch", tmp_path / "run", "-f", "json", "--speed", 20).stdout)
    assert (view["ended_at"] - view["started_at"], time.monotonic() - began > 2) == (40, True)
