import json
import subprocess

import pytest

from tests.support import lacking, require
from tests.typescript.client import HERE
from tests.web.serving import serve_command


@pytest.fixture(scope="session")
def node():
    """Runs Node to its end."""
    path = require("node")

    def run(*arguments, stdin=b"", **options):
        return subprocess.run(
            [path, *map(str, arguments)], input=stdin, capture_output=True, timeout=150, **options
        )

    if run("--print", "process.features.typescript").stdout.strip() not in (b"strip", b"transform"):
        lacking("this Node is too old to run TypeScript")
    return run


@pytest.fixture(scope="session")
def ask(node):
    """Calls a function of driver.ts once for each case, all in one process."""

    def call(function, cases):
        done = node(HERE / "driver.ts", function, stdin=json.dumps(cases).encode())
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return call


@pytest.fixture(scope="module")
def demo_url():
    with serve_command() as (_, url):
        yield url.rstrip("/")
