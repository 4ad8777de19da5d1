"""Runs the tests that are written in TypeScript."""

import pytest

from tests.typescript.client import HERE


@pytest.mark.parametrize("name", ["reducer", "watch"])
def test_in_node(node, name):
    done = node("--test-reporter=spec", HERE / f"{name}.test.ts")
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
