import pytest

from tests.dialects.streams import as_lines
from tests.support import sse, view_of

TOKEN = ("token", {"text": "Hi"})
FINAL = ("final", {"content": None})


@pytest.mark.parametrize("error", [{"detail": "boom"}, {"message": "boom"}, "boom", {}, None, 5])
def test_an_error_of_any_shape_fails_the_run(error):
    events = [TOKEN, ("error", error), FINAL]
    view = view_of(as_lines([{"event": name, "data": data} for name, data in events]))
    assert view == view_of(sse(*events))
    assert view.status == "failed"
    assert (view.error.message == "boom") == ("boom" in str(error))


@pytest.mark.parametrize("damaged", [b'{"text": "On', b'{"txt": "One"}', b"\xff"])
def test_a_damaged_first_token_is_a_loss(damaged):
    assert view_of(b"event: token\ndata: %b\n\n" % damaged, sse(TOKEN, FINAL)).error.code == "lost_data"


def test_a_greeting_before_the_first_token_is_no_loss():
    assert view_of(b"event: connected\ndata: ok\n\n", sse(TOKEN, FINAL)).result == "Hi"


def test_a_numbered_key_never_takes_another_calls_row():
    results = [("tool_result", {"id": call, "name": "add", "result": 1}) for call in ["a#3", "a", "a", None]]
    assert [stage.key for stage in view_of(sse(*results)).stages] == ["a#3", "a", "a#4", "call#4"]
