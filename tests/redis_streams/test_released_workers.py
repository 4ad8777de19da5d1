"""Runs as the first release writes them, and the users that it documented."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from progress_adapters import Emitter
from progress_adapters.stores import control
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.opening import open_store
from tests.redis_streams.test_writing import final
from tests.stores.runs import state_when
from tests.support import ROOT

RELEASED_USERS = {
    "worker": "+@scripting +@stream +@hash +exists +pexpire +pttl +time +select",
    "reader": "+xread +xrevrange +hgetall +exists +time +ping +select",
}


@pytest.fixture
def logins(server):
    for user, rules in RELEASED_USERS.items():
        server.client.execute_command(
            "ACL", "SETUSER", user, "on", ">pw", "~agent-progress:*", *rules.split()
        )
    return [f"redis://{user}:pw@127.0.0.1:{server.port}/0" for user in RELEASED_USERS]


def test_a_released_run_lists_as_it_reads(server, logins):
    for key, content in json.loads((ROOT / "tests/release/stored/redis.json").read_bytes()).items():
        if isinstance(content, dict):
            server.client.hset(key, mapping=content)
        else:
            for entry_id, fields in content:
                server.client.xadd(key, fields, entry_id)
    view = final(server.url + "?run=lamps")
    with open_store(logins[1]) as store:
        [run] = store.summaries("succeeded")
    assert vars(run) == {field: getattr(view, field) for field in vars(run)}


def test_the_released_users_suffice_for_control_and_a_reader_has_none(logins):
    def work():
        with Emitter(logins[0], run_id="a") as emit:
            emit.result(emit.ask("Name?", timeout=30))

    with open_store(logins[0]) as worker, open_store(logins[1]) as reader:
        with ThreadPoolExecutor() as pool:
            pool.submit(work)
            state_when(reader, "a", lambda state: state.questions)
            with pytest.raises(StoreError, match=r"refused.*no permissions"):
                control.stop(reader, "a")
            control.answer(worker, "a", None, "Lamp")
        assert final(logins[1] + "?run=a").result == "Lamp"
        assert (worker.remove(0), reader.summaries()) == (1, [])
