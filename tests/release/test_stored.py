"""What users stored with commit c720424 opens whole. That commit wrote all of stored/: never rewrite it."""

import json
from pathlib import Path

import pytest

from progress_adapters import watch
from progress_adapters.testing import assert_stored_view, replay
from progress_core import RunView
from tests.redis_streams.conftest import server  # noqa: F401

STORED = Path(__file__).with_name("stored")


def each(*patterns):
    paths = sorted(path for pattern in patterns for path in STORED.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@each("*.view.json")
def test_a_saved_view_loads_whole(path):
    assert_stored_view(RunView.model_validate_json(path.read_bytes()), path, update=False)


@each("*.sse", "*.jsonl")
def test_a_recording_gives_the_view_that_it_gave(path):
    assert_stored_view(replay(path), path.with_suffix(".view.json"), update=False)


def test_a_run_in_redis_gives_the_view_that_it_gave(server):  # noqa: F811
    for key, content in json.loads((STORED / "redis.json").read_bytes()).items():
        if isinstance(content, dict):
            server.client.hset(key, mapping=content)
        else:
            for entry_id, fields in content:
                server.client.xadd(key, fields, entry_id)
    *_, view = watch(f"{server.url}?run=lamps")
    assert_stored_view(view, STORED / "redis.view.json", update=False)
