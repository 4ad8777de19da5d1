"""Every stream under fixtures/ gives the view beside it, however its bytes are cut.

To rewrite the views: AGENT_PROGRESS_UPDATE=1 pytest tests/test_fixtures.py
"""

import pytest

from progress_adapters.testing import assert_stored_view, rechunked, replay
from tests.support import FIXTURES

STREAMS = sorted(path for suffix in ("sse", "jsonl") for path in FIXTURES.rglob(f"*.{suffix}"))


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.relative_to(FIXTURES).as_posix())
def test_a_fixture_gives_its_view(path):
    stored = path.with_suffix(".view.json")
    assert_stored_view(replay(path), stored)
    for variant in rechunked(path):
        assert_stored_view(replay(variant.chunks), stored, update=False)


def test_every_view_has_one_stream():
    assert STREAMS
    assert sorted(FIXTURES.rglob("*.view.json")) == sorted(path.with_suffix(".view.json") for path in STREAMS)
