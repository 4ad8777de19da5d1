"""The parts that need no app: wrapping, the outline, the result."""

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from progress_adapters.literal import literal
from progress_adapters.tui.markdown import GrowingMarkdown
from progress_adapters.tui.outline import Outline, Streak
from progress_adapters.tui.output_pane import result_lines
from progress_adapters.tui.wrapping import wrap
from progress_core import Tracker
from tests.support import sse, view_of
from tests.tui.screens import stage

DELTAS = st.lists(st.sampled_from(["a", "word", " ", "\n", "茶叶", "🎉", "e\u0301", "\x1b[31m", "x" * 30]))
STATUSES = st.sampled_from(["pending", "running", "done", "done", "done", "failed", "unfinished"])
UPDATES = st.lists(st.tuples(st.integers(0, 20), STATUSES, st.none() | st.integers(0, 5)), max_size=40)
VALUES = st.recursive(
    st.none() | st.integers() | st.text("a 茶\n", max_size=40),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab茶", max_size=30), inner, max_size=3)
    ),
)


@given(DELTAS, st.integers(4, 30))
def test_wrapping_as_the_text_grows_loses_nothing_and_fits(deltas, width):
    growing, whole = GrowingMarkdown(width), ""
    for delta in deltas:
        whole += delta
        growing.update(whole)
    lines = ["".join(part.text for part in line) for line in growing.lines]
    assert "".join(lines) == literal(whole)
    assert all(cell_len(line.rstrip()) <= width for line in lines)


def test_words_stay_whole_and_chinese_breaks_anywhere():
    assert wrap("one two three", 7) == ["one two", "three"]
    assert wrap("a 茶叶礼盒茶叶", 8) == ["a 茶叶礼", "盒茶叶"]


@given(UPDATES, st.sampled_from([0, 150]), st.integers(1, 12))
def test_the_outline_follows_any_run_and_hides_no_running_or_failed_stage(updates, padding, room):
    tracker, outline = Tracker(), Outline()
    events = [stage(str(key), status, parent=parent and str(parent)) for key, status, parent in updates]
    events[3:3] = [stage(f"pad{number}", "done") for number in range(padding)]
    for number, event in enumerate(events):
        tracker.feed(sse(event, first_id=number))
        if number % 3 == 0 or number == len(events) - 1:
            outline.update(tracker.view.stages)
    stages, fresh = tracker.view.stages, Outline()
    fresh.update(stages)
    assert [row.stage for row in outline.rows()] == [row.stage for row in fresh.rows()]
    assert outline.counts.total() == len(stages)
    urgent = [each for each in stages if each.status in ("running", "failed")]
    for folded in False, True:
        for node in outline.nodes.values():
            outline.fold(node, folded)
        assert folded or tuple(row.stage for row in outline.rows()) == stages
        rows = outline.rows(room)
        assert [row.stage for row in rows if not isinstance(row, Streak) and row.stage in urgent] == urgent
        counted = sum(row.last.place - row.first.place + 1 if isinstance(row, Streak) else 1 for row in rows)
        assert counted == outline.length


def drawn(result, width=40):
    lines = result_lines(view_of(sse(("result", result))), width)[1:]
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def test_records_make_a_table():
    assert drawn([{"name": "茶", "price": 12.5}, {"name": "flask", "price": 7, "new": True}]) == [
        "name   price  new",
        "茶      12.5",
        "flask      7  true",
    ]


def test_anything_else_makes_a_tree():
    assert drawn({"ok": True, "notes": ["one", {"deep": None}], "empty": [], "blank": ""}) == [
        "ok     true",
        "notes",
        "  • one",
        "  • deep  null",
        "empty  []",
        'blank  ""',
    ]


def test_a_table_wraps_its_cells_and_becomes_a_tree_before_it_would_lose_any():
    record = {"id": 1, "about": "a few words that will not fit"}
    assert drawn([record], 22)[1:] == [" 1  a few words that", "    will not fit"]
    assert drawn([record], 15)[:3] == ["• id  1", "  about", "    a few words"]


@given(VALUES.filter(lambda value: value is not None), st.integers(37, 90))
def test_a_result_fits_its_width(value, width):
    assert all(cell_len(line) <= width for line in drawn(value, width))


def test_the_deepest_result_keeps_its_value():
    value = "core"
    for _ in range(120):
        value = {"in": value}
    assert "core" in "".join(line.strip() for line in drawn(value))
