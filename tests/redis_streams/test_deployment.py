"""The set-up that docs/redis.md gives, taken from the page itself."""

import re

import httpx2
import pytest
import trustme

from progress_adapters import Emitter, watch
from tests.nginx import nginx
from tests.redis_streams.processes import RedisServer, RelayServer
from tests.redis_streams.test_writing import final, write
from tests.support import ROOT, free_port

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/redis.md").read_text("utf-8")


def test_the_users_may_do_all_that_they_need(server):
    for line in re.findall("^ACL SETUSER .*", PAGE, re.MULTILINE):
        server.client.execute_command(*line.split())
    worker, reader = (f"redis://{user}:PASSWORD@127.0.0.1:{server.port}/1" for user in ("worker", "reader"))
    write(worker, "a")
    write(worker, "b")
    assert final(f"{reader}?run=a").status == "succeeded"
    with RelayServer(reader) as relay:
        listed = httpx2.get(f"{relay.url}/runs", trust_env=False).json()["runs"]
        assert [run["id"] for run in listed] == ["b", "a"]
        assert final(f"{relay.url}/runs/b/events").status == "succeeded"


def test_a_viewer_behind_nginx_outlives_a_relay(server, tmp_path):
    servers = re.search("```nginx\n(.*?)```", PAGE, re.DOTALL)[1]
    with RelayServer(server.url) as first, RelayServer(server.url) as second:
        for port, relay in (8765, first), (8766, second):
            servers = servers.replace(f"127.0.0.1:{port};", relay.url.removeprefix("http://") + ";")
        with nginx(tmp_path, servers) as url, Emitter(server.url, run_id="a") as emit:
            views = watch(f"{url}/runs/a/events")
            emit.text("before ")
            assert any(view.text == "before " for view in views)
            first.kill()  # nginx takes its upstreams in order
            emit.text("after")
            emit.result("ok")
            *_, view = views
    assert (view.status, view.text, view.counts.duplicate) == ("succeeded", "before after", 0)


def test_tls(tmp_path):
    authority, port = trustme.CA(), free_port()
    ours, theirs = tmp_path / "authority.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ours)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(theirs)
    files = ["--tls-cert-file", theirs, "--tls-key-file", theirs]
    with RedisServer(tmp_path, "--tls-port", port, "--tls-auth-clients", "no", *files):
        url = f"rediss://127.0.0.1:{port}/0"
        write(f"{url}?ssl_ca_certs={ours}", "a")
        assert final(f"{url}?ssl_ca_certs={ours}&run=a").status == "succeeded"
        assert "certificate verify failed" in final(f"{url}?run=a&wait=0.5").error.message
