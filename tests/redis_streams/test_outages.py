"""A Redis that is busy, demoted or far away, and a relay that is asked by many at once."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import redis

from progress_adapters import Emitter, watch
from progress_adapters.stores.redis_streams import client
from progress_adapters.stores.summary import Selection
from progress_adapters.watching.feed import Settings
from progress_adapters.web.store_runs import StoreRuns
from tests.redis_streams.processes import forwarding
from tests.redis_streams.test_writing import final, write
from tests.support import wait_until


@contextmanager
def busy(server):
    def is_busy():
        try:
            return not server.client.ping()
        except redis.ResponseError:
            return True

    server.client.config_set("lua-time-limit", 10)
    with ThreadPoolExecutor() as pool:
        pool.submit(server.client.eval, "while true do end", 0)
        wait_until(is_busy)
        try:
            yield
        finally:
            server.client.script_kill()


@contextmanager
def demoted(server):
    with socket.create_server(("127.0.0.1", 0)) as silent_primary:
        server.client.replicaof(*silent_primary.getsockname())
        yield
        server.client.replicaof("NO", "ONE")


@pytest.mark.slow
@pytest.mark.parametrize("outage", [busy, demoted])
def test_a_short_outage_costs_nothing(server, outage):
    with ThreadPoolExecutor() as pool, Emitter(server.url, run_id="a") as emit:
        emit.text("before ")
        views = watch(server.url + "?run=a")
        next(views)
        early = pool.submit(lambda: list(views)[-1])
        with outage(server):
            emit.text("during")
            late = pool.submit(final, server.url + "?run=a")
            time.sleep(1.5)  # longer than a reader's wait for news
        emit.result("ok")
    for view in early.result(), late.result():
        assert (view.status, view.text, view.counts.duplicate) == ("succeeded", "before during", 0)


@pytest.mark.slow
def test_a_request_and_a_reply_may_take_longer_than_the_timeout(server, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 1.2)
    with forwarding(lambda: server.port, 500_000) as port:
        url = f"redis://127.0.0.1:{port}"
        write(url + "?wait=20", "a", "x" * 1_000_000)
        view = final(url + "?run=a")
    assert (view.status, len(view.text)) == ("succeeded", 1_000_000)


async def test_simultaneous_listings_share_one_refresh(server):
    write(server.url, "a")
    relay = StoreRuns(server.url, Settings())
    async with relay.serving():
        listings = await asyncio.gather(*(relay.summaries(Selection(), 50) for _ in range(300)))
    assert {(run.run_id, run.status) for [run] in listings} == {("a", "succeeded")}
    assert server.client.info("commandstats")["cmdstat_zrevrangebyscore"]["calls"] == 1
