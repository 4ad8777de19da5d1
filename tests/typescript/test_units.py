"""Runs the tests that are written in TypeScript."""

import re
from graphlib import TopologicalSorter

import pytest

from tests.typescript.client import HERE, PACKAGE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["reducer", "watch"])
def test_in_node(node, name):
    done = node("--test-reporter=spec", HERE / f"{name}.test.ts")
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_the_modules_import_in_no_circle():
    sources = (PACKAGE / "src").glob("*.ts")
    imports = {path.name: re.findall(r'from "\./(.*)"', path.read_text("utf-8")) for path in sources}
    assert "index.ts" in TopologicalSorter(imports).static_order()  # which raises on a circle
