import json

import pytest

from progress_adapters import watch
from progress_adapters.sources.scenarios import SCENARIOS, chunks
from progress_adapters.web.server import demo_server
from tests.support import command

pytestmark = pytest.mark.slow

ENDINGS = {
    "normal": (0, None),
    "tool-failure": (1, "remote_error"),
    "duplicates": (0, None),
    "split": (0, None),
    "merged": (0, None),
    "truncated": (3, "no_result"),
    "parallel": (0, None),
    "needs-input": (4, "needs_input"),
    "cancelled": (5, "cancelled"),
    "invalid-result": (1, "invalid_result"),
}
MODEL = "progress_adapters.sources.scenarios:Products"


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_gives_the_same_bytes_played_live_and_replayed(scenario, tmp_path):
    played = command("demo", scenario, "-f", "json")
    live = command("demo", scenario, "-f", "json", "--http", "--record", tmp_path / "run.sse")
    replayed = command("watch", tmp_path / "run.sse", "-f", "json", "--result-model", MODEL)
    assert played.stdout == live.stdout == replayed.stdout
    error = json.loads(played.stdout)["error"]
    assert (played.returncode, error and error["code"]) == ENDINGS[scenario]
    assert b"made up" in played.stderr


def test_the_scenarios_are_what_they_say():
    normal, split, merged = ([chunk.data for chunk in chunks(name)] for name in ("normal", "split", "merged"))
    assert b"".join(normal) == b"".join(split) == b"".join(merged)
    assert split[0].decode(errors="replace").endswith("\ufffd")
    assert merged[0].count(b"\n\n") > 1
    assert list(watch(chunk.data for chunk in chunks("duplicates")))[-1].counts.duplicate > 0


def test_the_served_scenarios_resume_and_minagent_answers():
    with demo_server() as url:
        resumed = list(watch(f"{url}/demo/normal?paced=0", headers={"Last-Event-ID": "2"}))[-1]
        answered = list(watch(f"{url}/stream?paced=0", json={"input": "one two"}))[-1]
    assert [stage.key for stage in resumed.stages] == ["query", "compose"]
    assert (answered.dialect, answered.result) == ("minagent", "Your input has 2 words.")
