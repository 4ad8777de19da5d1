import pytest

from progress_core import Stage, wording
from tests.support import sse, view_of


def spent(**usage):
    return view_of(sse(("usage", usage), ("result", 1)))


@pytest.mark.parametrize(
    ("result", "options", "headline"),
    [
        ("I fixed the test.", {}, "Succeeded"),
        ("I fixed the test.", {"result_type": str}, "Succeeded: result validated by str"),
        ({"fixed": True}, {}, "Succeeded: result validated as JSON"),
    ],
)
def test_prose_is_not_called_json(result, options, headline):
    assert wording.headline(view_of(sse(("result", result)), **options)) == headline


def test_footnotes_name_the_model_and_the_session():
    view = spent(input_tokens=1200, cost_usd=0.5).model_copy(update={"model": "m-1", "session_id": "s-7"})
    assert wording.footnotes(view) == ["tokens 1,200 in", "$0.5000", "model m-1", "session s-7"]


def test_totals_say_when_the_cost_is_partial():
    priced, unpriced = spent(input_tokens=900, output_tokens=5, cost_usd=0.75), spent(input_tokens=200)
    assert wording.totals([priced.usage, priced.usage]) == "tokens 1,800 in, 10 out · $1.50"
    assert wording.totals([priced.usage, unpriced.usage]) == (
        "tokens 1,100 in, 5 out · $0.7500 for the 1 of 2 runs with a known cost"
    )
    assert wording.totals([None]) is None


def test_a_success_counts_its_failed_stages_instead_of_repeating_them():
    failure = ("progress", {"stage": "test", "status": "failed"})
    won, lost = view_of(sse(failure, ("result", 1))), view_of(sse(failure, ("error", {"message": "no"})))
    assert (wording.failed_stages(won), wording.setbacks(won)) == ([], "1 stage failed along the way")
    assert (wording.failed_stages(lost), wording.setbacks(lost)) == (list(lost.stages), None)


@pytest.mark.parametrize(
    ("subject", "detail", "shown"),
    [
        ("a.py", "a.py", ("a.py", "")),
        ("a.py", "a.py, lines 4-9", ("a.py", "lines 4-9")),
        ("a.py", "a.py → Permission denied", ("a.py", "Permission denied")),
        ("pytest", "pytest -q → 1 failed", ("", "pytest -q → 1 failed")),
        ("a.py", "a.pyc is stale", ("a.py", "a.pyc is stale")),
        (None, ": odd", ("", ": odd")),
    ],
)
def test_a_subject_that_the_detail_starts_with_is_shown_once(subject, detail, shown):
    stage = Stage(key="k", label="Tool", status="failed", subject=subject, detail=detail)
    assert wording.subject_and_detail(stage) == shown


@pytest.mark.parametrize(
    ("text", "result", "is_shown"),
    [
        ("It is not safe", "safe", True),
        ("15", "5", True),
        ("15", 5, True),
        ("safe\n", "safe", False),
        ("Checking.\n\nIt is safe", "It is safe", False),
    ],
)
def test_a_result_is_left_out_only_if_it_is_the_last_lines_of_the_text(text, result, is_shown):
    view = view_of(sse(("text", {"delta": text}), ("result", result)))
    assert wording.result_adds_to_text(view) == is_shown
    assert view._repr_html_().count("<pre") == 2 + is_shown
