import json

import pytest
from textual.events import MouseDown

from progress_adapters.renderers.raw import Recording
from progress_adapters.tui.run_display import SearchBox
from progress_adapters.watching.session import Output
from tests.support import sse
from tests.tui.screens import Script, stage, text

TREE = [
    stage("Plan", "done"),
    stage("Outline", "done", parent="Plan", detail="a needle"),
    stage("Research", "running"),
    stage("Library", "done", parent="Research"),
    stage("Web", "running", parent="Research"),
    stage("Archive", "failed", parent="Research", detail="it is closed " + "and dark " * 20 + "until May"),
    text("hay " * 600 + "a Needle " + "hay " * 600),
]


@pytest.fixture
def tree(watching):
    source = Script()
    source.send(*TREE)
    return watching(source)


async def test_move_and_fold(tree):
    async with tree as ui:
        await ui.sees("Plan ▸ 1")
        for key, label in [
            ("down", "Plan"),
            ("j", "Research"),
            ("G", "Archive"),
            ("k", "Web"),
            ("g", "Plan"),
        ]:
            await ui.press(key)
            await ui.cursor_on(label)
        await ui.press("space")
        await ui.sees("└ ✔ Outline")
        await ui.press("down", "left")
        await ui.cursor_on("Plan ▸ 1")
        await ui.press("down", "enter")
        await ui.sees("Research ▸ 3", "Web", "Archive")  # a fold hides no running or failed work
        assert "Library" not in ui.text
        await ui.press("right", "pagedown")
        await ui.sees("Library")
        await ui.cursor_on("Archive")


async def test_nothing_folds_away_under_the_cursor(watching):
    async with watching() as ui:
        ui.source.send(stage("outer", "running"), stage("inner", "running", parent="outer"))
        await ui.sees("inner")
        await ui.press("up")
        ui.source.send(stage("inner", "done"), stage("outer", "done"))
        await ui.cursor_on("✔ inner")


async def test_a_click_picks_a_stage(tree):
    async with tree as ui:
        await ui.sees("Library")
        await ui.pilot.click("StageTree", offset=(5, 3))
        await ui.cursor_on("Library")


async def test_tab_gives_the_arrows_to_the_answer(watching):
    async with watching() as ui:
        ui.source.send(stage("a", "running"), text("top\n" + "more\n" * 50 + "bottom"))
        await ui.sees("bottom")
        await ui.press("tab", "pageup", "pageup", "pageup")
        await ui.sees("top")
        await ui.press("escape")
        await ui.sees("bottom")


async def test_search_finds_folded_stages_and_text(tree):
    async with tree as ui:
        await ui.sees("Research")
        await ui.press("slash", *"a needle", "enter")
        await ui.cursor_on("Outline")
        await ui.sees("Match 1 of 2")
        await ui.press("n")
        await ui.cursor_on("hay a")  # the match runs on into the next line
        await ui.press("N")
        await ui.cursor_on("Outline")
        await ui.press("slash", *"q[x", "enter")  # in the search box these are letters
        await ui.sees("No match", "Running")
        await ui.press("slash", "h", "escape")
        await ui.loses("▌")


async def test_a_frame_right_after_the_slash_leaves_the_search_open(tree, monkeypatch):
    def open_and_paint(box, open_box=SearchBox.open):
        open_box(box)
        box.app.paint(box.app.session)

    monkeypatch.setattr(SearchBox, "open", open_and_paint)
    async with tree as ui:
        await ui.sees("Research")
        await ui.press("slash", *"a needle", "enter")
        await ui.sees("Match 1 of 2")


async def test_a_frame_in_the_middle_of_a_click_leaves_the_focus_on_the_pane(tree):
    async with tree as ui:
        await ui.sees("hay")
        answer = ui.app.query_one("OutputPane")
        x, y = answer.region.x + 5, answer.region.y + 3
        await ui.app.on_event(MouseDown(None, x, y, 0, 0, 1, False, False, False))  # as a terminal sends it
        ui.app.paint(ui.app.session)
        assert ui.app.focused is answer


async def test_f_jumps_to_the_failure_and_gives_its_whole_reason(tree):
    async with tree as ui:
        await ui.sees("Archive")
        assert "until May" not in ui.text
        await ui.press("f", "f")
        await ui.cursor_on("Archive")
        await ui.sees("Research › Archive: it is closed", "until May")


async def test_f_and_c_say_when_they_have_nothing(watching):
    async with watching() as ui:
        ui.source.send(text("half an answer"))
        await ui.sees("half")
        await ui.press("f")
        await ui.sees("No stage has failed")
        await ui.press("c")
        await ui.sees("There is no result to copy")
        assert ui.app.clipboard == ""
        await ui.sees("q quit")


async def test_a_repeated_message_outlasts_the_timer_of_the_first(watching, monkeypatch):
    async with watching() as ui:
        timers = []
        monkeypatch.setattr(ui.app, "set_timer", lambda seconds, callback: timers.append(callback))
        await ui.press("c", "c")
        first, second = timers
        first()
        await ui.pilot.pause()
        assert "There is no result to copy" in ui.text
        second()
        await ui.loses("There is no result to copy")


async def test_c_copies_the_result_whole(watching):
    result = {"tea": "茶", "odd": "\x1b[2J\x9b\u202e\u2028"}
    async with watching() as ui:
        ui.source.send(("result", result))
        await ui.sees("Succeeded")
        await ui.press("c")
        assert json.loads(ui.app.clipboard) == result
        assert ui.app.clipboard.replace("\n", "").isprintable()


async def test_help_fits_the_smallest_screen(watching):
    async with watching(size=(40, 12)) as ui:
        await ui.press("question_mark")
        await ui.sees("move", "quit, cancelling the run")
        await ui.press("q")
        await ui.sees("Waiting")
        assert not ui.app.session.cancelled


async def test_x_cancels_and_stays(watching):
    async with watching(stay=False) as ui:
        ui.source.send(*TREE)
        await ui.sees("Running")
        await ui.press("x")
        await ui.sees("■ Cancelled", "the server may still be working", "◌ Web")
        await ui.loses("x cancel")
        assert (ui.source.open, ui.app._exit) == (0, False)


@pytest.mark.parametrize(("keys", "code"), [(["q"], 5), (["ctrl+c"], 130), (["slash", "ctrl+c"], 130)])
async def test_quitting_cancels_and_closes_the_source(tree, keys, code):
    async with tree as ui:
        await ui.sees("Running")
        await ui.press(*keys)
        assert await ui.exit_code() == code
        assert (ui.app.session.runs[0].view.status, ui.source.open) == ("cancelled", 0)


async def test_r_clears_the_old_result_and_does_not_record_again(watching, tmp_path):
    recording = Recording({(source := Script()): str(tmp_path / "run.sse")})
    async with watching(source, outputs=[Output("saved", lambda: recording)]) as ui:
        ui.source.send(("result", "the old result"))
        await ui.sees("the old result")
        await ui.press("r")
        await ui.sees("Waiting")
        assert "old result" not in ui.text
        ui.source.send(stage("second try", "running"))
        await ui.sees("second try")
        await ui.press("r")  # on a live run
        await ui.until(lambda: ui.source.reads == 3)
        assert ui.source.open == 1
        ui.source.send(("result", "the new result"))
        await ui.sees("the new result")
    assert (tmp_path / "run.sse").read_bytes() == sse(("result", "the old result"))


async def test_r_asks_before_sending_again(watching):
    async with watching(Script(repeat="ask")) as ui:
        ui.source.send(("result", "paid"))
        await ui.sees("paid")
        for refusal in "n", "enter":
            await ui.press("r")
            await ui.sees("Send it again?")
            await ui.press(refusal)
            await ui.loses("Send it again?")
        assert ui.source.reads == 1
        await ui.press("r", "y")
        await ui.loses("paid")
        await ui.until(lambda: ui.source.reads == 2)


async def test_r_cannot_read_a_pipe_twice(watching):
    async with watching(Script(repeat="never")) as ui:
        await ui.sees("q quit")
        assert "again" not in ui.text
        await ui.press("r")
        await ui.sees("only once")
        assert ui.source.reads == 1
