import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from progress_adapters import Emitter, watch
from progress_adapters.stores import control
from progress_adapters.stores.address import address_of
from progress_adapters.stores.errors import with_retries
from progress_adapters.stores.opening import open_store
from tests.redis_streams.processes import forwarding
from tests.stores.cluster import redis_cluster
from tests.stores.runs import final, state_when, statuses, write
from tests.support import ROOT, wait_until

RUNS = [f"run-{number}" for number in range(9)]


@pytest.mark.slow
def test_live_runs_outlast_a_planned_failover_and_a_dead_primary(tmp_path):
    with (
        redis_cluster(tmp_path, replicated=True) as cluster,
        open_store(cluster.url) as store,
        ThreadPoolExecutor(20) as pool,
    ):
        url, said = cluster.url, []
        with ExitStack() as stack:
            emitters = {run: stack.enter_context(Emitter(url, run_id=run)) for run in RUNS}
            viewers = [pool.submit(final, f"{url}?run={run}") for run in RUNS]

            def say(words):
                said.append(words)
                for emit in emitters.values():
                    emit.text(words)

            def all_stored():
                for run in RUNS:
                    wait_until(lambda run=run: control.state_of(store, run).count == len(said))

            say("before ")
            for run in RUNS:
                state_when(store, run)
            assert all(node.client.keys("*state*") for node in cluster.primaries)

            cluster.replicas[1].cluster("FAILOVER")
            while cluster.replicas[1].client.info("replication")["role"] != "master":
                say("planned ")
                all_stored()

            # Redis loses what a primary had not yet passed on, so let it.
            dying, heir = cluster.primaries[0], cluster.replicas[0]
            offset = dying.client.info("replication")["master_repl_offset"]
            wait_until(lambda: heir.client.info("replication")["slave_repl_offset"] >= offset)
            dying.kill()
            say("sudden ")
            wait_until(lambda: heir.client.info("replication")["role"] == "master")
            all_stored()

            replies = {run: pool.submit(emit.ask, "Name?", timeout=30) for run, emit in emitters.items()}
            for run, emit in emitters.items():
                state_when(store, run, lambda state: state.questions)
                control.answer(store, run, None, run)
                emit.result(replies[run].result())
        for run, viewer in zip(RUNS, viewers, strict=True):
            view = viewer.result(60)
            assert (view.status, view.result, view.text) == ("succeeded", run, "".join(said))
            assert (view.counts.duplicate, view.warnings) == (0, ())
        assert sorted(statuses(store)) == [(run, "succeeded") for run in RUNS]


@pytest.mark.slow
def test_the_documented_users_and_a_url_of_the_wrong_kind(tmp_path, server):
    users = re.findall("^ACL SETUSER .*", (ROOT / "docs/stores.md").read_text("utf-8"), re.MULTILINE)
    with redis_cluster(tmp_path) as cluster:
        for node in cluster.primaries:
            for line in users:
                node.client.execute_command(*line.split())
        worker, reader, stranger = (
            cluster.url.replace("//", f"//{login}@")
            for login in ("worker:PASSWORD", "reader:PASSWORD", "reader:wrong-hunter")
        )
        for run in RUNS:
            write(worker, run)
        assert final(f"{reader}?run=run-1").status == "succeeded"
        assert any(view.run_id == RUNS[-1] for view in watch(f"{reader}?run=run-*"))
        with open_store(reader) as store:
            store.check()
            assert len(store.summaries()) == len(RUNS)
        refusal = final(f"{stranger}?run=run-1").error.message
        assert "refused: invalid username-password" in refusal
        assert "hunter" not in refusal
        errors = [final(f"{node.url}?run=a&wait=0.1").error for node in cluster.primaries]
        assert any("Give a redis+cluster:// URL" in error.message for error in errors)
    assert "Give a redis:// URL" in final(f"redis+cluster://127.0.0.1:{server.port}?run=a").error.message


@pytest.mark.slow
def test_a_cluster_whose_addresses_have_changed_is_found_by_the_name_in_its_url(tmp_path_factory):
    with ExitStack() as old:
        cluster = old.enter_context(redis_cluster(tmp_path_factory.mktemp("old")))
        with (
            forwarding(lambda: cluster.primaries[0].port) as port,
            open_store(f"redis+cluster://127.0.0.1:{port}") as store,
        ):
            assert store.queue("before")
            old.close()
            with redis_cluster(tmp_path_factory.mktemp("new")) as cluster:
                assert with_retries(lambda: store.queue("after"), 30)
                assert statuses(store) == [("after", "idle")]


def test_a_url_names_several_nodes():
    address = address_of("rediss+cluster://me:p,w@one:7000,[::1]:7001,three?run=a")
    assert address.seeds == (("one", 7000), ("::1", 7001), ("three", 6379))
    assert address.printable == "rediss+cluster://one:7000,[::1]:7001,three"
    for wrong in "redis://one,two", "redis+cluster://one/1", "redis+cluster://one,":
        with pytest.raises(ValueError, match="looks like"):
            address_of(wrong)
