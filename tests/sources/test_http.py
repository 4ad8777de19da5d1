import gzip
import json
import os
import socket
import ssl
import threading
import zlib
from base64 import b64encode

import httpx2
import pytest
import trustme

from progress_adapters import watch
from tests.support import command, free_port, sse, wait_until

START = sse(("progress", {"stage": "a", "status": "running"}), ("text", {"delta": "so far"}))
RESULT = sse(("result", [1]), first_id=3)


def final(url, **options):
    return list(watch(url, **options))[-1]


def test_progress_is_seen_before_the_result_is_sent(serve):
    seen = threading.Event()

    def handler(call):
        call.begin()
        call.send(START)
        if seen.wait(30):
            call.send(RESULT)
        call.hold()  # and reading stops at the ending, though the connection stays open

    statuses = []
    for view in watch(serve(handler).url):
        statuses.append(view.status)
        seen.set()
    assert (statuses[0], statuses[-1]) == ("running", "succeeded")


def test_gzip_is_read_as_it_comes_and_a_cut_keeps_what_came(serve):
    whole = serve(lambda call: call.reply(gzip.compress(START + RESULT), content_encoding="gzip"))
    assert final(whole.url).status == "succeeded"
    packer = zlib.compressobj(wbits=31)
    half = packer.compress(START) + packer.flush(zlib.Z_SYNC_FLUSH)
    view = final(serve(lambda call: call.reply(half, content_encoding="gzip")).url, json={})
    assert (view.status, view.text) == ("incomplete", "so far")


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ({"status": 401, "data": b'{"detail":"expired"}'}, "http_status", ["401", "credentials", "expired"]),
        ({"status": 429, "retry_after": "17"}, "http_status", ["429", "Retry after 17 s"]),
        ({"status": 502, "data": b"<html><title>Bad Gateway</title>"}, "http_status", ["502", "HTML page"]),
        ({"status": 302, "location": "/again"}, "http_status", ["redirects"]),
        ({"data": b"<html><title>Sign in</title>"}, "no_events", ["HTML"]),
        ({"data": b'{"error":{"message":"no quota"}}'}, "remote_error", ["no quota"]),
        ({}, "no_events", ["empty"]),
        ({"status": 204}, "no_events", ["empty"]),
        ({"data": b"not gzip", "content_encoding": "gzip"}, "no_events", ["decompressed"]),
    ],
)
def test_a_bad_answer_names_its_cause(serve, reply, code, words):
    error = final(serve(lambda call: call.reply(**reply)).url).error
    assert error.code == code
    assert all(word in error.message for word in words), error.message


def test_an_error_page_that_never_ends_is_not_waited_for(serve):
    assert final(serve(lambda call: (call.begin(500), call.hold())).url).error.code == "http_status"


def test_a_refused_connection():
    view = final(f"http://127.0.0.1:{free_port()}")
    assert (view.status, view.error.code) == ("failed", "connection")
    assert "refused" in view.error.message


def test_a_name_that_does_not_resolve(monkeypatch):
    def no_such_name(*arguments, **options):  # a real lookup would leave loopback
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    error = final("http://agent.invalid/").error
    assert error.code == "connection"
    assert "DNS" in error.message


def test_a_certificate_must_be_trusted(serve, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    url = serve(lambda call: call.reply(RESULT), context).url
    assert "TLS certificate" in final(url).error.message
    assert command("watch", url, env=os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}).returncode == 0


def test_the_proxy_in_the_environment_is_used(serve, monkeypatch):
    proxy, target = serve(lambda call: call.reply(RESULT)), f"http://127.0.0.1:{free_port()}/run"
    for name, value in {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    assert final(target).status == "succeeded"
    assert proxy.calls[0].path == target


@pytest.mark.parametrize(
    ("arguments", "method", "content_type", "body"),
    [
        (["-d", '{"input": "茶"}'], "POST", "application/json", '{"input": "茶"}'.encode()),
        (["-d", "@body.json", "-X", "put"], "PUT", "application/json", b"[1]"),
        (["-d", "a=1"], "POST", "application/x-www-form-urlencoded", b"a=1"),
        (["-d", "{}", "-H", "Content-Type: text/plain"], "POST", "text/plain", b"{}"),
    ],
)
def test_requests_as_in_curl(serve, tmp_path, arguments, method, content_type, body):
    (tmp_path / "body.json").write_bytes(b"\xef\xbb\xbf[1]")
    server = serve(lambda call: call.reply(RESULT))
    assert command("watch", server.url, *arguments, cwd=tmp_path).returncode == 0
    (call,) = server.calls
    assert (call.command, call.headers["content-type"], call.body) == (method, content_type, body)


@pytest.mark.parametrize(
    ("handler", "code", "words"),
    [
        (lambda call: (call.begin(), call.send(START)), "no_result", "connection broke"),
        (lambda call: None, "no_events", "connection broke"),
        (lambda call: call.reply(status=307, location="/next"), "http_status", "/next"),
        (lambda call: call.reply(status=503, retry_after="0"), "http_status", "503"),
    ],
)
def test_a_post_is_never_sent_twice(serve, handler, code, words):
    server = serve(handler)
    error = final(server.url, json={"input": "x"}).error
    assert (error.code, len(server.calls)) == (code, 1)
    assert words in error.message


def test_a_post_that_points_to_its_stream_is_resumed_there(serve):
    def handler(call):
        if call.command == "POST":
            call.reply(status=303, location="/runs/7")
        else:
            call.reply(RESULT if call.headers["last-event-id"] else b"retry: 0\n\n" + START)

    server = serve(handler)
    assert final(server.url, json={}).status == "succeeded"
    assert [(call.command, call.path) for call in server.calls] == [("POST", "/"), *[("GET", "/runs/7")] * 2]


def test_credentials_follow_a_redirect_only_within_their_origin(serve):
    elsewhere = serve(lambda call: call.reply(RESULT if call.headers["last-event-id"] else START))
    home = serve(lambda call: call.reply(status=302, location="/b" if call.path == "/" else elsewhere.url))
    with httpx2.Client(
        headers={"X-Team": "secret-2"}, auth=("me", "secret-3"), follow_redirects=True
    ) as client:
        view = final(home.url, headers={"X-Api-Key": "secret-1", "Cookie": "a=secret"}, client=client)
    assert view.status == "succeeded"
    assert home.calls[1].headers["x-api-key"] == "secret-1"
    for call in elsewhere.calls:
        assert "secret" not in str(call.headers)
        assert "authorization" not in call.headers


@pytest.mark.parametrize("output_format", ["plain", "json", "events"])
@pytest.mark.parametrize("how", ["401", "200", "error event", "cut by the quotation"])
def test_credentials_are_never_printed(serve, how, output_format):
    def echo(call):
        said = f"{call.headers['x-api-key']} {call.path} {call.headers['authorization']} hunter2"
        if how == "error event":
            call.reply(sse(("error", {"message": said, "code": "key-0123456789"})))
        else:
            padding = "." * 188 if how.startswith("cut") else ""
            call.reply((padding + said).encode(), 200 if how == "200" else 401)

    url = serve(echo).url.replace("//", "//me:hunter2@") + "/?access_token=opensesame"
    done = command("watch", url, url, "-H", "X-Api-Key: key-0123456789", "--format", output_format)
    printed = done.stdout + done.stderr
    assert b"***" in printed
    for secret in b"key-012", b"opensesame", b"hunter2", b64encode(b"me:hunter2"):
        assert secret not in printed


def test_pings_hold_off_the_idle_timeout_but_not_the_timeout(serve):
    def pinging(call):
        call.begin()
        call.send(START)
        while not call.hold(0.05):
            call.send(b": ping\n\n")

    view = final(serve(pinging).url, idle_timeout=1.5, timeout=3)
    assert (view.error.code, view.error.message, view.text) == (
        "timeout",
        "No result arrived within 3 s.",
        "so far",
    )


def test_silence_past_the_idle_timeout_ends_a_post(serve):
    server = serve(lambda call: (call.begin(), call.send(START), call.hold()))
    view = final(server.url, json={}, idle_timeout=0.5)
    assert (view.status, view.error.code, len(server.calls)) == ("incomplete", "timeout", 1)


@pytest.mark.parametrize("make_client", [lambda: None, httpx2.Client], ids=["ours", "theirs"])
def test_leaving_the_loop_closes_the_connection(serve, make_client):
    left, client = [], make_client()
    server = serve(lambda call: (call.begin(), call.send(START), left.append(call.hold())))
    for _ in watch(server.url, client=client):
        break
    assert wait_until(lambda: left) == [True]
    if client:
        assert not client.is_closed
        client.close()


def test_a_slow_or_broken_source_holds_up_no_other(serve, tmp_path):
    (tmp_path / "quick.sse").write_bytes(RESULT)
    slow = serve(lambda call: (call.begin(), call.send(START), call.hold())).url
    broken = f"http://127.0.0.1:{free_port()}"
    done = command("watch", slow, broken, "quick.sse", "--format", "json", "--timeout", 4, cwd=tmp_path)
    views = [json.loads(line) for line in done.stdout.splitlines()]
    assert {view["run_id"]: view["status"] for view in views[:2]} == {
        broken: "failed",
        "quick.sse": "succeeded",
    }
    assert (views[2]["run_id"], views[2]["text"], done.returncode) == (slow, "so far", 1)


@pytest.mark.parametrize(("is_whole", "exit_code"), [(True, 0), (False, 3)])
def test_a_connection_that_breaks_between_runs(serve, is_whole, exit_code):
    def handler(call):
        call.begin(content_type="application/x-ndjson")
        call.send(b'{"run":"a","id":1,"event":"result","data":1}\n')
        if is_whole:
            call.end()

    done = command("watch", serve(handler).url)
    assert (done.returncode, b"2 runs: 1 incomplete, 1 succeeded" in done.stdout) == (exit_code, not is_whole)


def test_several_bodies_are_joined_as_in_curl(serve):
    server = serve(lambda call: call.reply(RESULT))
    command("watch", server.url, "-d", "a=1", "-d", "b=2")
    assert [call.body for call in server.calls] == [b"a=1&b=2"]


def test_a_client_of_another_library_is_a_wrong_argument():
    with pytest.raises(TypeError, match=r"httpx2\.Client"):
        watch("http://127.0.0.1:9", client=object())


def test_a_missing_certificate_file_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    assert "SSL_CERT_FILE" in final("https://127.0.0.1:9").error.message
