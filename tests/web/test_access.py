from urllib.parse import quote

import pytest

from progress_adapters.watching.feed import Settings
from progress_adapters.web.access import Access
from progress_adapters.web.demo_runs import DemoRuns
from progress_adapters.web.server import demo_server, in_background, listen, server_for, url_of
from tests.support import sse, wait_until
from tests.web.serving import RESULT, Tap, client_of, serving, statuses

FRIEND = "http://localhost:5173"


@pytest.fixture(scope="module")
def demos():
    with demo_server() as url, client_of(url) as client:
        yield client


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost", 200),
        ("LOCALHOST:80", 200),
        ("[::1]:8765", 200),
        ("[::1]", 200),
        ("site.example", 400),
        ("127.0.0.1.site.example:80", 400),
    ],
)
def test_without_a_token_the_host_must_be_loopback(host, status, demos):
    assert demos.get("/runs", headers={"host": host}).status_code == status


def test_a_token_guards_every_route():
    with serving(Tap(), token="s3cret") as client:
        for path in ("/", "/runs", "/runs/1/view", "/runs/1/events", "/page/runs/1/screen", "/demo/normal"):
            assert client.get(path).status_code == 401
        assert client.get("/runs?token=é").status_code == 401
        assert client.get("/runs", headers={"authorization": "Bearer s3cre"}).status_code == 401
        assert client.get("/runs", headers={"authorization": "Bearer s3cret"}).status_code == 200
        assert client.get("/runs?token=s3cret", headers={"host": "site.example"}).status_code == 200


@pytest.mark.parametrize("token", ["a+b/c==", "a&b=c", "100%41", 'a"<b>'])
def test_a_token_may_be_pasted_into_the_address_or_encoded(token):
    with serving(Tap(), token=token) as client:
        for written, status in [(token, 200), (quote(token), 200), (token[:-1], 401)]:
            assert client.get(f"/?token={written}").status_code == status


def test_a_demo_over_http_passes_its_own_server_s_token_and_ignores_the_host_header():
    with listen("127.0.0.1", 0) as listener:
        runs = DemoRuns(Settings(), url_of(listener), "s3cret")
        headers = {"authorization": "Bearer s3cret", "host": "localhost"}
        with (
            in_background(server_for(runs, Access(token="s3cret")), listener) as url,
            client_of(url, headers=headers) as client,
        ):
            run_id = client.post("/page/demos/needs-input?via=http").json()["id"]
            wait_until(lambda: statuses(client) == {run_id: "needs_input"})


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": FRIEND},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_site_can_link_to_the_page_and_do_nothing_else(headers, demos):
    assert demos.get("/", headers=headers).status_code == 200
    assert demos.get("/runs", headers=headers).status_code == 403
    for path in ("/page/demos/normal", "/page/runs/1/stop", "/page/runs/1/retry", "/stream"):
        assert demos.post(path, headers=headers).status_code == 403
    assert statuses(demos) == {}


@pytest.mark.slow
def test_in_a_browser_an_allowed_site_reads_but_does_not_control(visit, demos):
    tap = Tap()
    tap.send(sse(RESULT))
    ask = """([url, method]) => fetch(url, {method, headers: {authorization: "Bearer s3cret"}})
        .then(response => response.status, () => "blocked")"""
    # A page with no policy of its own, at the origin of a server of ours.
    origin = str(demos.base_url).rstrip("/")
    page = visit(f"{origin}/runs", bypass_csp=True)
    with serving(tap, token="s3cret", origins=[origin]) as client:
        assert page.evaluate(ask, [f"{client.base_url}/runs/1/events", "GET"]) == 200
        assert page.evaluate(ask, [f"{client.base_url}/page/runs/1/retry", "POST"]) == 403
    with serving(Tap(), token="s3cret", origins=[FRIEND]) as client:
        assert page.evaluate(ask, [f"{client.base_url}/runs", "GET"]) == "blocked"


def test_the_page_allows_only_its_own_script_and_no_frame(demos):
    policy = demos.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_a_request_can_name_a_scenario_and_nothing_else(demos):
    assert demos.post("/page/demos/other").status_code == 404
    assert demos.get("/runs/pyproject.toml/view").status_code == 404
    assert demos.post("/stream", content=b" " * (2**20 + 1)).status_code == 413


def test_only_the_latest_demos_are_kept(monkeypatch):
    monkeypatch.setattr("progress_adapters.web.demo_runs.KEPT_DEMOS", 2)
    with demo_server() as url, client_of(url) as client:
        started = [client.post("/page/demos/normal").json()["id"] for _ in range(3)]
        assert list(statuses(client)) == started[1:]
