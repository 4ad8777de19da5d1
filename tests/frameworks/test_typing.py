"""mypy accepts the example uses in typed_uses.py, and infers the types that they assert."""

import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_the_uses_type_check():
    check = [sys.executable, "-m", "mypy", "--follow-imports=silent", "tests/frameworks/typed_uses.py"]
    done = subprocess.run(check, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
