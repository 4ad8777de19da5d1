import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_mypy_accepts_right_uses_and_refuses_wrong_ones():
    files = ["tests/emitter/typed_uses.py", "docs/examples/fastapi_agent.py"]
    files += ["tests/runs/typed_runs.py"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", *files],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
