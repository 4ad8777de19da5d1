"""The HTML with which a view draws itself."""

from html.parser import HTMLParser

import pytest

from tests.support import sse, view_of
from tests.tui.screens import stage, text

HOSTILE = '</pre></bdi><img src=x onerror="alert(1)"><script>x</script>&lt;'


class Page(HTMLParser):
    def __init__(self, view):
        super().__init__()
        self.text, self.tags = "", set()
        self.feed(view._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("ending", [("result", HOSTILE + "!"), ("error", {"message": HOSTILE})])
def test_text_from_the_stream_stays_text(ending):
    events = stage("a", "done", label=HOSTILE, subject=HOSTILE, detail="x" + HOSTILE), text(HOSTILE), ending
    view = view_of(sse(*events)).model_copy(update={"model": HOSTILE, "session_id": HOSTILE})
    page = Page(view)
    assert page.tags == {"pre", "span", "bdi"}
    assert page.text.count(HOSTILE) == 7


def test_a_cut_run_says_so():
    page = Page(view_of(sse(stage("Fetch", "running", completed=2, total=5), text("So far"))))
    for words in "◌ Fetch  2/5", "So far", "⚠ Incomplete", "ended before a result":
        assert words in page.text


def test_a_result_that_repeats_the_text_is_drawn_once():
    assert Page(view_of(sse(text("All done."), ("result", "All done.")))).text.count("All done.") == 1


def test_a_long_run_keeps_its_plan_its_failures_and_its_latest_stages():
    plan = stage("Plan", "done", kind="plan"), stage("Step", "done", parent="Plan")
    calls = (stage(f"call {number}.", "failed" if number == 7 else "done") for number in range(200))
    page = Page(view_of(sse(*plan, *calls, ("result", 1))))
    for words in "169 earlier stages", "✔ Plan", "  ✔ Step", "✘ call 7.", "✔ call 199.":
        assert words in page.text
    assert "call 8." not in page.text
