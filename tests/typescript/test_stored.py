"""The client against what is stored: the fixtures' views and the SSE frames."""

import json

import pytest

from tests.support import FIXTURES, ROOT
from tests.typescript.client import comparable

CHUNK_SIZES = {"whole": 2**30, "bytewise": 1}
FRAME_CASES = json.loads((ROOT / "tests" / "core" / "sse_frames.json").read_bytes())


def stored_view(path):
    return json.loads(path.with_suffix(".view.json").read_bytes())


STREAMS = [
    path
    for path in sorted(FIXTURES.iterdir())
    if path.suffix in (".sse", ".jsonl") and stored_view(path)["dialect"] in (None, "native", "minagent")
]


@pytest.fixture(scope="module", params=CHUNK_SIZES)
def chunk_size(request):
    return CHUNK_SIZES[request.param]


@pytest.fixture(scope="module")
def views(ask, chunk_size):
    cases = [{"latin1": path.read_bytes().decode("latin1"), "chunkSize": chunk_size} for path in STREAMS]
    return dict(zip(STREAMS, ask("view", cases), strict=True))


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.name)
def test_a_fixture_gives_its_stored_view(views, path):
    stream = path.read_bytes()
    assert comparable(views[path], stream) == comparable(stored_view(path), stream)


def test_frames_follow_the_standard(ask, chunk_size):
    cases = [{"latin1": case["bytes_as_latin1"], "chunkSize": chunk_size} for case in FRAME_CASES]
    assert [case | read for case, read in zip(FRAME_CASES, ask("frames", cases), strict=True)] == FRAME_CASES
