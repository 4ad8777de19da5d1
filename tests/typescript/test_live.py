"""The client and its example against `agent-progress serve`."""

import json

import httpx2
import pytest

from progress_adapters import watch
from progress_adapters.sources.scenarios import ALL_SCENARIOS
from tests.support import FIXTURES, command
from tests.typescript.client import PACKAGE, as_json, comparable

pytestmark = pytest.mark.slow

EXAMPLE = PACKAGE / "examples" / "watch.ts"
QUESTION = {"input": "数一数 these words"}


def download(url, body=None):
    return httpx2.request("POST" if body else "GET", url, json=body, trust_env=False).content


@pytest.mark.parametrize("path", [*(f"demo/{name}" for name in ALL_SCENARIOS), "stream"])
def test_both_clients_see_the_same_run(ask, demo_url, path):
    url, options = f"{demo_url}/{path}?paced=0", {"json": QUESTION} if path == "stream" else {}
    [views] = ask("watch", [{"url": url, **options}])
    *_, theirs = watch(url, **options)
    stream = download(url, options.get("json"))
    assert comparable(views[-1], stream) == comparable(as_json(theirs), stream)
    assert theirs.counts.applied > 0
    assert [view["ended"] for view in views] == [False] * (len(views) - 1) + [True]


@pytest.mark.parametrize(
    ("path", "body"),
    [("demo/normal", None), ("demo/tool-failure", None), ("demo/truncated", None), ("stream", QUESTION)],
)
def test_the_example_prints_the_same_live_and_offline(node, demo_url, tmp_path, path, body):
    url, saved = f"{demo_url}/{path}?paced=0", tmp_path / "run.sse"
    saved.write_bytes(download(url, body))
    live = node(EXAMPLE, url, *([json.dumps(body)] if body else []))
    for offline in node(EXAMPLE, saved), node(EXAMPLE, "-", stdin=saved.read_bytes()):
        assert (offline.stdout, offline.returncode) == (live.stdout, live.returncode)

    ours = command("watch", saved, "--format", "json")
    assert live.returncode == ours.returncode
    assert live.stdout.decode().splitlines()[-1].startswith(json.loads(ours.stdout)["status"])


def test_the_example_lets_no_escape_sequence_through(node):
    assert b"\\u001b" in (FIXTURES / "markup.sse").read_bytes()
    done = node(EXAMPLE, FIXTURES / "markup.sse")
    assert (done.returncode, b"\x1b" in done.stdout) == (0, False)


@pytest.mark.parametrize(("arguments", "words"), [([], b"Usage"), (["absent.sse"], b"no such file")])
def test_the_example_explains_a_wrong_call(node, arguments, words):
    done = node(EXAMPLE, *arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert words in done.stderr
