"""Broken bodies, sticky cookies, redirects and proxies."""

import gzip
import json
import time
from email.utils import formatdate

import pytest

from tests.sources.test_resume import FRAMES, RETRY, STREAM, final
from tests.support import free_port

HELD_SUCCESS = (
    b"data: %s\n\n"
    % json.dumps(
        {
            "object": "chat.completion.chunk",
            "choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}],
        }
    ).encode()
)


def short_of_its_length(call, body):
    call.send_response(200)
    call.send_header("content-length", len(body) + 50)
    call.end_headers()
    call.wfile.write(body)


def in_mid_chunk(call, body):
    call.begin()
    call.wfile.write(b"%x\r\n%s" % (len(body) + 50, body))


@pytest.mark.parametrize("ids", [b"", RETRY + b"id: 1\n"], ids=["not resumed", "resumed in vain"])
@pytest.mark.parametrize("tail", [b"", b'data: {"error":{"mess'])
@pytest.mark.parametrize("breaks", [short_of_its_length, in_mid_chunk])
def test_a_body_that_breaks_leaves_no_held_success(serve, breaks, tail, ids):
    view = final(serve(lambda call: breaks(call, ids + HELD_SUCCESS + tail)).url)
    assert (view.status, view.error.code, view.text) == ("incomplete", "no_result", "Hi")


@pytest.mark.parametrize(("tail", "status"), [(b"", "succeeded"), (b'data: {"error":{"mess', "incomplete")])
def test_a_whole_body_keeps_its_held_success_unless_it_ends_inside_an_error(serve, tail, status):
    assert final(serve(lambda call: call.reply(HELD_SUCCESS + tail)).url).status == status


def resuming(first, later):
    return lambda call: later(call) if call.headers["last-event-id"] else first(call)


def test_retry_after_may_be_a_date(serve):
    tomorrow = formatdate(time.time() + 86400, usegmt=True)
    server = serve(
        resuming(
            lambda call: call.reply(RETRY + FRAMES[0]), lambda c: c.reply(status=503, retry_after=tomorrow)
        )
    )
    assert tomorrow in final(server.url).error.message
    assert len(server.calls) == 2  # too long to wait for


@pytest.mark.parametrize(("own", "sent"), [({}, "lb=b"), ({"Cookie": "me=1; lb=a"}, "me=1; lb=b")])
def test_the_cookies_of_the_stream_are_sent_back(serve, own, sent):
    server = serve(
        resuming(
            lambda call: call.reply(RETRY + FRAMES[0], set_cookie="lb=b"), lambda call: call.reply(STREAM)
        )
    )
    assert final(server.url, headers=own).status == "succeeded"
    assert server.calls[1].headers["cookie"] == sent


@pytest.mark.parametrize(
    ("status", "method", "paths"),
    [
        (307, "GET", ["/", "/node", "/", "/node"]),
        (302, "GET", ["/", "/node", "/", "/node"]),
        (308, "GET", ["/", "/node", "/node"]),
        (303, "POST", ["/", "/node", "/node"]),
    ],
)
def test_where_a_redirected_stream_is_resumed(serve, status, method, paths):
    node = resuming(lambda call: call.reply(RETRY + FRAMES[0]), lambda call: call.reply(STREAM))
    server = serve(
        lambda call: call.reply(status=status, location="/node") if call.path == "/" else node(call)
    )
    assert final(server.url, method=method).status == "succeeded"
    assert [call.path for call in server.calls] == paths


def test_x_gzip_is_gzip(serve):
    server = serve(lambda call: call.reply(gzip.compress(STREAM), content_encoding="X-Gzip"))
    assert final(server.url).status == "succeeded"


@pytest.mark.parametrize(
    ("scheme", "no_proxy", "code", "said"),
    [
        ("socks5", "127.0.0.1", None, ""),
        ("socks5", "", "connection", "refused"),
        ("socks4", "", "local_error", "not an http, https or socks5 URL"),
    ],
)
def test_a_socks_proxy_in_the_environment(serve, monkeypatch, scheme, no_proxy, code, said):
    for name, value in {"all_proxy": f"{scheme}://127.0.0.1:{free_port()}", "no_proxy": no_proxy}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    error = final(serve(lambda call: call.reply(STREAM)).url).error
    assert (error and error.code) == code
    assert said in (error.message if error else "")
