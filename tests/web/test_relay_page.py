"""The page of a server that relays a store."""

import pytest
from playwright.sync_api import expect

from progress_adapters import Emitter
from progress_adapters.watching.feed import Settings
from progress_adapters.web.store_runs import StoreRuns
from tests.redis_streams.processes import RedisServer
from tests.web.looking import expect_status
from tests.web.serving import serving_runs, statuses

pytestmark = pytest.mark.slow


def test_the_list_has_each_run_s_verdict_and_a_link_waits_for_its_run(visit, tmp_path):
    store = f"sqlite:///{tmp_path}/runs.db"
    with Emitter(store, run_id="good") as emit:
        emit.result("ok")
    with pytest.raises(ValueError, match="broke"), Emitter(store, run_id="bad"):
        raise ValueError("It broke.")
    with Emitter(store, run_id="unfinished") as emit:
        emit.text("Half")
    with serving_runs(StoreRuns(store, Settings())) as client:
        page = visit(f"{client.base_url}/#run=late")
        verdicts = statuses(client)
        assert (verdicts["good"], verdicts["bad"]) == ("succeeded", "failed")
        for run_id, status in verdicts.items():
            icon = page.get_by_role("link", name=run_id).locator("[data-icon]")
            expect(icon).to_have_attribute("data-icon", status)
        with Emitter(store, run_id="late") as emit:
            emit.result("ok")
        expect_status(page, "succeeded")


def test_a_store_that_is_down_is_named_as_the_cause(visit, tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        serving_runs(StoreRuns(f"{redis.url}?wait=0.5", Settings())) as client,
    ):
        with Emitter(redis.url, run_id="job") as emit:
            emit.result("ok")
        old = visit(client.base_url)
        expect_status(old, "succeeded")
        redis.kill()
        expect(old.get_by_role("alert")).to_have_text("The runs cannot be read just now. Trying again…")
        new = visit(client.base_url)
        expect(new.get_by_role("alert")).to_have_text("The runs cannot be read just now. Trying again…")
        linked = visit(f"{client.base_url}/#run=job")
        expect(linked.get_by_role("alert")).to_contain_text("cannot be read just now")
        assert all(str(redis.port) not in page.inner_text("body") for page in (old, new, linked))
        assert new.locator("#empty").is_hidden()
