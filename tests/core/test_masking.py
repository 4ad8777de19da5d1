"""Rule 11: no known secret enters a run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_core import EndOfInput, parse_event
from progress_core.events import MAX_DETAIL, signal
from progress_core.masking import Secrets
from progress_core.reducer import fold
from progress_core.state import Accumulator

KEY = "sk-live-123456"
PEM = '--BEGIN KEY--\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSj"gEAAoIBAQC7VJTUt9Us8cKj\n--END KEY--'
SECRETS = Secrets([KEY, KEY + "-and-more", PEM], suspects=["acme"])


def folded(*events):
    run = Accumulator.start(None, None, False, (), None, None)
    run.secrets = SECRETS
    envelopes = [
        {"id": n, "event": name, "data": data, **dict(rest)} for n, (name, data, *rest) in enumerate(events)
    ]
    outcomes = fold(run, [*map(parse_event, envelopes), signal(EndOfInput())])
    return run.as_view(), [outcome.event for outcome in outcomes if outcome.effect == "applied"]


def text(delta, **more):
    return "text", {"delta": delta, **more}


@given(st.lists(st.sampled_from([KEY, "-and-more", "sk-", "s", " ", "-and", "live"])), st.data())
def test_text_is_masked_however_deltas_cut_it(words, data):
    whole = "".join(words)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)))))
    deltas = [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    events = [event for delta in deltas for event in (text(delta), ("usage", {}))]
    view, applied = folded(*events, ("result", 1))
    assert view.text == whole.replace(KEY + "-and-more", "***").replace(KEY, "***")
    assert "".join(event.data.delta for event in applied if event.name == "text") == view.text


def test_a_repeated_delta_does_not_disturb_what_is_held():
    assert folded(text("a sk-li"), (*text("a sk-li"), ("id", 0)), text("ve-123456 b"))[0].text == "a *** b"


def test_a_reset_drops_what_is_held():
    assert folded(text("sk-li"), text("new", reset=True))[0].text == "new"


def test_a_stream_that_breaks_inside_a_secret_does_not_show_most_of_it():
    assert folded(text("It is " + KEY[:-1]))[0].text == "It is ***"
    assert folded(text("It ends in s"))[0].text == "It ends in s"


@pytest.mark.parametrize("secret", [KEY, PEM, json.dumps(PEM)])
@pytest.mark.parametrize("ending", ["result", "error", "stop"])
def test_every_field_is_masked(secret, ending):
    stage = {"stage": KEY, "status": "running", "label": KEY, "detail": secret, "subject": secret}
    question = {"message": secret, "schema": {"default": secret}}
    data = {"result": {secret: [secret]}, "error": {"message": secret, "code": KEY}}
    view, applied = folded(
        ("progress", stage | {"question": question}),
        (KEY, {}),
        text(secret),
        (ending, data.get(ending, {"reason": "cancelled", "message": secret})),
    )
    assert view.status == {"result": "succeeded", "error": "failed", "stop": "cancelled"}[ending]
    for piece in "123456", "MIIEvQ", "gEAAoIB":
        assert piece not in view.model_dump_json() + repr(applied)


@pytest.mark.parametrize(("field", "room"), [("subject", 199), ("detail", MAX_DETAIL)])
def test_a_secret_that_shortening_cut_is_masked(field, room):
    long = "x" * (room - 12) + KEY + " and so on"
    (stage,) = folded(("progress", {"stage": "a", "status": "done", field: long}))[0].stages
    assert getattr(stage, field).lstrip("x").rstrip("…") == "***"


@pytest.mark.parametrize("cut", [1, 5, len(KEY) - 4])
def test_a_secret_whose_start_was_cut_off_is_masked(cut):
    assert SECRETS.masked(f"Read …{KEY[cut:]}/a.py, …/b.py") == "Read …***/a.py, …/b.py"


@pytest.mark.parametrize("quoted", [json.dumps, repr])
def test_a_secret_is_masked_as_a_program_would_quote_it(quoted):
    password = 'pa"ss\\wörd'
    assert Secrets([password]).masked(quoted(password))[1:-1] == "***"


def test_an_answer_keeps_what_may_be_an_ordinary_word():
    view, _ = folded(
        ("progress", {"stage": "a", "status": "done", "detail": "acme"}), text("acme"), ("result", "acme")
    )
    assert (view.stages[0].detail, view.text, view.result) == ("***", "acme", "acme")


def test_a_secret_that_is_one_of_our_words_changes_no_verdict():
    assert (
        Secrets(["cancelled"]).masked_data(
            stop := parse_event({"event": "stop", "data": {"reason": "cancelled"}}).data
        )
        == stop
    )
