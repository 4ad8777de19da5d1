"""The rules of a run, in the order of docs/rules.md."""

import pytest

from progress_core import EndOfInput, Limits, RunState, Tracker, parse_event, reduce
from tests.support import sse, view_of


def event(name, data, id=..., **envelope):
    return {"event": name, "data": data, "id": id, **envelope}


def stage(key, status="running", id=..., at=None, **fields):
    return event("progress", {"stage": key, "status": status, **fields}, id, at=at)


def text(delta, id=..., **fields):
    return event("text", {"delta": delta, **fields}, id)


RESULT = event("result", {"ok": True})


def state_after(*envelopes, **options):
    """Events that name no id get fresh ones."""
    state = RunState(**options)
    for number, sent in enumerate(envelopes, 1000):
        if isinstance(sent, dict):
            sent = parse_event(sent | {"id": number} if sent.get("id") is ... else sent)
        state = reduce(state, sent)
    return state


def after(*envelopes, **options):
    return state_after(*envelopes, **options).view


def statuses(view):
    return {stage.key: stage.status for stage in view.stages}


def warnings(view):
    return {warning.code: warning.count for warning in view.warnings}


def counts(view):
    return {name: count for name, count in view.counts if count}


def test_a_run_is_idle_until_an_event_is_applied():
    idle, running = after(event("nope", {})), after(text("a"))
    assert (idle.status, idle.dialect, idle.ended) == ("idle", None, False)
    assert (running.status, running.dialect, running.ended) == ("running", "native", False)


@pytest.mark.parametrize(
    ("ending", "status", "code"),
    [
        (RESULT, "succeeded", None),
        (event("error", {"message": "x"}), "failed", "remote_error"),
        (event("stop", {"reason": "cancelled"}), "cancelled", "cancelled"),
        (event("stop", {"reason": "needs_input"}), "needs_input", "needs_input"),
        (event("stop", {"reason": "truncated"}), "incomplete", "truncated"),
        (event("stop", {"reason": "bored"}), "incomplete", "no_result"),
        (event("result", None), "failed", "invalid_result"),
    ],
)
@pytest.mark.parametrize("before", [[], [text("a")]], ids=["idle", "running"])
def test_1_an_ended_run_never_changes(before, ending, status, code):
    ended = state_after(*before, ending)
    view = ended.view
    assert (view.status, view.error and view.error.code, view.ended) == (status, code, True)
    assert counts(view) == {"applied": len(before) + 1}
    assert (view.result, view.validated_by) == (({"ok": True}, "json") if code is None else (None, None))
    for late in [text("b", 1), event("result", 1, 2), event("error", None, 3), "junk"]:
        assert reduce(ended, parse_event(late)) is ended
    assert reduce(ended, EndOfInput()) is ended


@pytest.mark.parametrize(
    ("code", "status"),
    [
        *[(code, "failed") for code in ("http_status", "connection", "local_error", "limit_exceeded")],
        *[(code, "incomplete") for code in ("timeout", "lost_data", "no_result")],
    ],
)
def test_a_source_can_say_how_it_ended(code, status):
    view = after(stage("a"), EndOfInput("why", code=code, at=4))
    assert (view.status, view.error.code, view.error.message, view.ended_at) == (status, code, "why", 4)
    assert statuses(view) == {"a": "unfinished"}


@pytest.mark.parametrize("repeated", [text("a", 1), stage("s", id=1), event("usage", {}, 1), text("a", "x")])
def test_2_a_known_id_is_dropped(repeated):
    assert counts(after(repeated, repeated, repeated)) == {"applied": 1, "duplicate": 2}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        *[(2, "2", True), (2, 2.0, True), (-2, "-2", True), (10**40, str(10**40), True), (0, "0", True)],
        *[(2, "02", False), (2, "٢", False), (1, 257, False), ("9" * 5000, "9" * 4999, False)],
    ],
    ids=range(9),
)
def test_2_which_ids_are_the_same(first, second, same):
    assert after(text("a", first), text("b", second)).text == ("a" if same else "ab")


def test_2_a_rejected_event_keeps_its_id_free():
    view = after(text(5, 1), text("a", 1), text(5, 1))
    assert (view.text, counts(view)) == ("a", {"applied": 1, "rejected": 2})


def test_2_events_without_ids_are_applied_with_a_warning():
    view = after(text("a", None), text("a", ""), text("a", None))
    assert (view.text, warnings(view)) == ("aaa", {"missing_id": 3})


@pytest.mark.parametrize(("name", "data"), [("result", 1), ("error", {}), ("stop", {"reason": "cancelled"})])
def test_2_an_ending_is_never_dropped(name, data):
    view = after(text("a", 1), event(name, data, 1))
    assert (view.ended, warnings(view), counts(view)) == (True, {"id_reused": 1}, {"applied": 2})
    assert name in view.warnings[0].message


def test_3_a_field_left_out_keeps_its_value():
    first = stage("a", label="A", detail="d", completed=1, total=2.5)
    (row,) = after(first, stage("a", "done", completed=0, label=None)).stages
    assert (row.label, row.status, row.detail, row.completed, row.total) == ("A", "done", "d", 0, 2.5)
    assert after(stage("a")).stages[0].label == "a"


ENDINGS = ["done", "failed", "unfinished"]


@pytest.mark.parametrize("second", ["pending", "running", *ENDINGS])
@pytest.mark.parametrize("first", ["pending", "running", *ENDINGS])
def test_3_every_move_of_a_stage(first, second):
    assert after(stage("a", first)).stages[0].status == first
    (row,) = after(stage("a", first), stage("a", second)).stages
    assert row.status == ("running" if (first, second) == ("running", "pending") else second)
    assert row.attempt == (2 if first in ENDINGS and second not in ENDINGS else 1)


def test_3_a_retry_clears_the_last_attempt():
    attempt = [stage("a", at=1, label="A", detail="d", completed=1, total=2), stage("a", "failed", at=2)]
    (row,) = after(*attempt, stage("a", "pending", at=3)).stages
    assert row.model_dump(exclude_defaults=True) == {
        "key": "a",
        "label": "A",
        "status": "pending",
        "attempt": 2,
    }
    (row,) = after(*attempt, *attempt, stage("a", at=5, total=9)).stages
    assert (row.attempt, row.total, row.started_at, row.ended_at) == (3, 9, 5, None)


def test_3_times_mark_the_moves():
    view = after(
        text("x"), stage("a", at=1), stage("a", at=2), stage("a", "done", at=3), stage("a", "done", at=4)
    )
    assert (view.started_at, view.ended_at, view.stages[0].started_at, view.stages[0].ended_at) == (
        1,
        None,
        1,
        3,
    )
    assert after(stage("a", "done", at=3), stage("a", "failed")).stages[0].ended_at == 3


@pytest.mark.parametrize(
    "ending",
    [
        RESULT,
        event("result", None),
        event("error", {}),
        event("stop", {"reason": "cancelled"}),
        event("stop", 1),
    ],
)
def test_3_the_ending_gives_its_time_to_open_stages(ending):
    view = after(stage("a", at=1), ending | {"at": 7})
    assert (view.ended_at, view.stages[0].ended_at) == (7, 7)


def test_3_a_failed_stage_does_not_fail_the_run():
    assert after(stage("a", "failed"), RESULT).status == "succeeded"


def test_4_a_lower_id_is_stale_for_its_own_stage_only():
    view = after(stage("a", "done", 5), stage("a", id=4), stage("b", id=0), stage("a", id=3))
    assert (statuses(view), counts(view)) == ({"a": "done", "b": "running"}, {"applied": 2, "stale": 2})


def test_4_ids_that_are_not_numbers_have_no_order():
    assert statuses(after(stage("a", id="b"), stage("a", "done", "a"))) == {"a": "done"}
    assert counts(after(stage("a", id=5), stage("a", id="x"), stage("a", id=4)))["stale"] == 1


def test_4_text_keeps_its_order_of_arrival():
    assert after(text("a", 9), text("b", 3)).text == "ab"


def test_5_children_follow_their_parent():
    view = after(
        stage("a"), stage("b"), stage("a1", parent="a"), stage("b1", parent="b"), stage("x", parent="a1")
    )
    assert [(s.key, s.parent, s.depth) for s in view.stages] == [
        ("a", None, 0),
        ("a1", "a", 1),
        ("x", "a1", 2),
        ("b", None, 0),
        ("b1", "b", 1),
    ]
    assert view.warnings == ()


def test_5_the_parent_is_fixed_at_first_sight():
    view = after(stage("child", parent="late"), stage("late"), stage("child", "done", parent="late"))
    assert ([s.parent for s in view.stages], warnings(view)) == ([None, None], {"unknown_parent": 1})
    assert "child" in view.warnings[0].message


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (stage("a", "SECRET"), "status"),
        (stage(""), "stage"),
        (stage("SECRET" * 34), "stage"),
        (stage("a", completed="3"), "completed"),
        (stage("a", total=True), "total"),
        (stage("a", total=-1), "total"),
        (stage("a", total=float("inf")), "total"),
        (stage("a", total=10**400), "total"),
        (text(None), "delta"),
        (text("a", reset="SECRET"), "reset"),
        (event("usage", {"input_tokens": 1.5}), "input_tokens"),
        (event("usage", "SECRET"), "data"),
        (text("a", ["SECRET"]), "id"),
        (text("a", True), "id"),
        (text("a") | {"run": 7}, "run"),
        (text("a") | {"at": "SECRET"}, "at"),
        ({"data": {}}, "event"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_6_an_invalid_event_names_the_field_but_not_the_value(bad, field):
    view = after(bad, RESULT)
    assert (view.status, counts(view)) == ("succeeded", {"applied": 1, "rejected": 1})
    assert warnings(view) == {"invalid_event": 1}
    assert field in view.warnings[0].message
    assert "SECRET" not in view.warnings[0].message


def test_6_one_warning_per_code_keeps_the_first_message():
    view = view_of(sse(("text", {"delta": "a"}), ("text", {}), ("thought", {}), ("text", {})))
    assert warnings(view) == {"invalid_event": 2, "unknown_event": 1}
    assert "Frame 2" in view.warnings[0].message


@pytest.mark.parametrize(
    ("data", "message", "code"),
    [
        ({"message": "m", "code": 429, "stage": 7}, "m", "429"),
        ({"message": 5, "code": True}, '{"message": 5, "code": true}', None),
        ("plain words", "plain words", None),
        (None, "The server reported an error without a message.", None),
    ],
)
def test_6_an_error_keeps_what_can_be_had(data, message, code):
    error = after(event("error", data, ["bad id"])).error
    assert (error.code, error.message, error.remote_code) == ("remote_error", message, code)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b'{"id":2,"event":"error","data":{"message":"caf\xe9"}}', "remote_error"),
        (b'{"id":2,"event":"result","data":"caf\xe9"}', "invalid_result"),
        (b'{"id":2,"event":"result","data":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "invalid_result"),
        (b'{"id":' + b"9" * 5000 + b',"event":"stop","data":{}}', "no_result"),
    ],
    ids=range(4),
)
def test_6_an_unreadable_ending_on_a_json_line_still_ends_the_run(line, code):
    assert view_of(line + b'\n{"id":3,"event":"result","data":1}\n').error.code == code


def test_6_a_stop_keeps_its_message():
    assert after(event("stop", {"reason": "needs_input", "message": "Approve?"})).error.message == "Approve?"
    assert "reason" in after(event("stop", {})).error.message


def test_7_declared_stages():
    view = after(
        stage("b"), stage("x"), stage("y", parent="x"), stage("b1", parent="b"), stages=["a", "b", "a"]
    )
    assert list(statuses(view).items()) == [("a", "pending"), ("b", "running"), ("b1", "running")]
    assert (warnings(view), counts(view)) == ({"unknown_stage": 2}, {"applied": 2, "rejected": 2})
    assert '"x"' in view.warnings[0].message


def test_7_strict():
    assert after(text("a", 1), text("a", 1), RESULT, strict=True).status == "succeeded"
    view = after(text("a", None), RESULT | {"at": 3}, strict=True)
    assert (view.error.code, view.result, view.ended_at) == ("protocol_error", None, 3)
    assert "missing_id" in view.error.message
    assert after(event("result", 1, None), strict=True).error.code == "protocol_error"


TREE = [
    stage("top"),
    stage("mid", "done", parent="top"),
    stage("leaf", parent="mid"),
    stage("later", "pending"),
]


@pytest.mark.parametrize(
    ("before", "named", "expected"),
    [
        (TREE, "leaf", ["failed", "done", "failed", "pending"]),
        (TREE, "mid", ["failed", "failed", "unfinished", "pending"]),
        (TREE, "later", ["unfinished", "done", "unfinished", "failed"]),
        (TREE, None, ["unfinished", "done", "unfinished", "pending"]),
        ([stage("a"), stage("b", parent="a")], None, ["failed", "failed"]),
        ([stage("a"), stage("b", "done", parent="a")], "unknown", ["failed", "done"]),
        ([stage("a", "done")], None, ["done"]),
    ],
)
def test_8_which_stages_an_error_fails(before, named, expected):
    view = after(*before, event("error", {"message": "x", "stage": named}))
    assert [stage.status for stage in view.stages] == expected


@pytest.mark.parametrize("ending", [RESULT, event("result", None), EndOfInput()])
def test_8_no_other_ending_paints_a_stage(ending):
    view = after(stage("a"), stage("b", "pending"), text("kept"), ending)
    assert (statuses(view), view.text) == ({"a": "unfinished", "b": "pending"}, "kept")


def test_9_end_of_input():
    assert after(text(1), EndOfInput()).error.code == "no_events"
    error = after(stage("a", "done"), EndOfInput()).error
    assert (error.code, error.message) == ("no_result", "The stream ended before a result arrived.")


NESTED = [
    ("progress", {"stage": f"s{n}", "status": "done", "parent": f"s{n - 1}" if n else None}) for n in range(3)
]
LIMITED = sse(*NESTED, ("result", 1))
FRAME_SIZES = [len(frame) for frame in LIMITED.split(b"\n\n")]


@pytest.mark.parametrize(
    ("name", "enough", "applied"),
    [
        ("stages", 3, 2),
        ("depth", 2, 2),
        ("events", 4, 3),
        ("run_bytes", sum(FRAME_SIZES), 3),
        ("frame_bytes", max(FRAME_SIZES), 0),
    ],
)
def test_10_a_limit_allows_its_value_and_no_more(name, enough, applied):
    assert view_of(LIMITED, limits=Limits(**{name: enough})).status == "succeeded"
    view = view_of(LIMITED, limits=Limits(**{name: enough - 1}))
    assert (view.status, view.error.code, len(view.stages)) == ("failed", "limit_exceeded", min(applied, 3))
    assert view.counts.applied == applied
    assert f"--limit {name}=" in view.error.message


def test_10_dropped_events_count_towards_the_limit():
    events = [stage("a", id=5), stage("a", id=5), stage("a", id=4), text(1)]
    assert after(*events, EndOfInput(), limits=Limits(events=4)).error.code == "no_result"
    view = after(*events, text("a") | {"at": 2}, limits=Limits(events=4))
    assert (view.error.code, view.ended_at) == ("limit_exceeded", 2)


def test_usage_is_merged_field_by_field():
    usage = after(
        event("usage", {"input_tokens": 5, "cost_usd": 1}), event("usage", {"input_tokens": 0})
    ).usage
    assert usage.model_dump() == {"input_tokens": 0, "output_tokens": None, "cost_usd": 1}


def test_text_can_start_afresh():
    assert after(text("a\ud83d"), text("b", reset=True), text("c", reset=False)).text == "bc"


def test_surrogates():
    assert after(text("a\ud83d")).text == "a"
    assert after(text("a\ud83d"), text(""), text("\ude80")).text == "a🚀"
    view = after(stage("\ud83d", detail="x" * 3000), text("\ud83d"), event("result", {"\udc00": "\ud83d"}))
    assert (view.stages[0].key, view.text, view.result) == ("\ufffd", "\ufffd", {"\ufffd": "\ufffd"})
    assert len(view.stages[0].detail) == 2000


def test_a_state_follows_one_run():
    state = state_after(text("a") | {"run": "mine"}, text("b") | {"run": "other"}, text("c"))
    assert (state.view.run_id, state.view.text) == ("mine", "ac")
    assert reduce(state, parse_event(event("error", {}, 1, run="other"))) is state
    assert after(text("a") | {"run": "mine"}, run_id="given").text == ""


def test_a_note_that_is_sent_again_counts_its_warnings_once():
    tracker = Tracker()
    note = {"warnings": [{"code": "slow", "message": "Slow.", "count": 2}]}
    for _ in range(2):
        tracker.push({"id": 1, "event": "ping", "agent-progress": note})
    assert [warning.count for warning in tracker.view.warnings] == [2]
