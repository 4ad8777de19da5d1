"""The set-up that docs/stores.md gives, taken from the page itself."""

import re

import httpx2
import pytest
import trustme

from progress_adapters import Emitter, watch
from progress_adapters.stores import control
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.opening import open_store
from tests.nginx import nginx
from tests.redis_streams.processes import RedisServer, RelayServer
from tests.redis_streams.test_writing import final
from tests.stores.runs import claim, ids, pause
from tests.support import ROOT, free_port, wait_until

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/stores.md").read_text("utf-8")


@pytest.fixture
def secured(tmp_path):
    """A Redis with TLS and the page's users. Gives the server, and a function for a user's URL."""
    authority, port = trustme.CA(), free_port()
    ours, theirs = tmp_path / "authority.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ours)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(theirs)
    files = ["--tls-cert-file", theirs, "--tls-key-file", theirs]
    with RedisServer(
        tmp_path, "--tls-port", port, "--tls-auth-clients", "no", *files, password="x"
    ) as server:
        for line in re.findall("^ACL SETUSER .*", PAGE, re.MULTILINE):
            server.client.execute_command(*line.split())
        yield server, lambda user: f"rediss://{user}:PASSWORD@127.0.0.1:{port}/1?ssl_ca_certs={ours}"


def test_the_users_may_do_all_that_they_need_and_a_reader_no_more(secured):
    server, url = secured
    labels = {"user": "ann"}
    with open_store(url("worker") + "&keep=600") as worker, open_store(url("reader")) as reader:
        pause(worker, "a", labels=labels)
        with worker.listening(None, (heard := []).append):
            wait_until(lambda: heard)
            control.answer(worker, "a", None, True)
        [resumption] = worker.resumptions()
        assert claim(worker, resumption.run_id) == "ok"
        worker.beat([resumption.run_id])
        assert worker.put_stop(resumption.run_id)
        for selection in (
            {"status": "needs_input", "labels": labels},
            {"prefix": "a", "status": "needs_input"},
        ):
            assert ids(reader, before=resumption.run_id, **selection) == ["a"]
        assert ("a" in ids(reader, prefix="a"), len(reader.arrivals(None)), reader.revision() > 0) == (
            True,
            2,
            True,
        )
        assert (worker.delete("a"), server.client.acl_log()) == ("ok", [])
        with pytest.raises(StoreError, match=r"refused.*docs/stores.md lists the rights"):
            reader.queue("b")


def test_a_certificate_must_be_trusted_and_for_the_host(secured):
    url = secured[1]("reader") + "&run=a&wait=0.5"
    for wrong in re.sub("ssl_ca_certs=[^&]*&", "", url), url.replace("127.0.0.1", "localhost"):
        assert "certificate verify failed" in final(wrong).error.message


def test_a_viewer_behind_nginx_gets_each_event_at_once_and_outlives_a_relay(secured, tmp_path):
    _, store = secured
    servers = re.search("```nginx\n(.*?)```", PAGE, re.DOTALL)[1]
    assert "buffering" not in servers
    with RelayServer(store("reader")) as first, RelayServer(store("reader")) as second:
        for port, relay in (8765, first), (8766, second):
            servers = servers.replace(f"127.0.0.1:{port};", relay.url.removeprefix("http://") + ";")
        with nginx(tmp_path, servers) as url, Emitter(store("worker"), run_id="a") as emit:
            views = watch(f"{url}/runs/a/events", timeout=60)
            emit.text("before ")
            assert any(view.text == "before " for view in views)  # far less than fills a buffer
            first.kill()  # nginx takes its upstreams in order
            emit.text("after")
            emit.result("ok")
            *_, view = views
            [listed] = httpx2.get(f"{url}/runs", trust_env=False).json()["runs"]
    assert (view.status, view.text, view.counts.duplicate) == ("succeeded", "before after", 0)
    assert (listed["id"], listed["status"]) == ("a", "succeeded")
