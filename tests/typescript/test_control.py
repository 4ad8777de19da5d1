"""The client's `stop` and `answer`, against `agent-progress serve --allow-control`."""

import pytest

from progress_adapters import Runs
from tests.runs.works import asks, ended, question
from tests.web.serving import serve_command

pytestmark = pytest.mark.slow


def test_the_client_answers_one_run_and_stops_another(ask, tmp_path):
    store = f"sqlite:///{tmp_path}/runs.db"
    runs = Runs(store)
    stage = question(runs, runs.start(asks, run_id="a/1"))
    runs.start(asks, run_id="b")
    token = {"headers": {"authorization": "Bearer open"}}
    with serve_command(store, "--allow-control", "--token", "open") as (_, url):
        answer = {"url": f"{url}/runs/a%2F1/events", "stage": stage, **token}
        misfit, taken, late = ask("answer", [answer | {"value": value} for value in ("yes", True, False)])
        stop = {"url": f"{url}/runs/b"}
        no_token, stopped, unknown = ask("stop", [stop, stop | token, {"url": f"{url}/runs/c", **token}])

    assert (taken, ended(runs, "a/1").result) == (None, {"lamp": True})
    assert (stopped, ended(runs, "b").status) == (None, "cancelled")
    assert "HTTP 422. The answer does not fit" in misfit
    assert ("HTTP 409" in late, "HTTP 401" in no_token, "HTTP 404" in unknown) == (True, True, True)
