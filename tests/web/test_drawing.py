"""What the page makes of a run, and of many."""

import json

import pytest
from playwright.sync_api import expect

from progress_adapters.sources.files import File
from tests.support import FIXTURES, require_module, sse
from tests.web.looking import DESKTOP, PHONE, expect_status, overflows
from tests.web.serving import ERROR, RESULT, RUNNING, lines, serving, tap_with

pytestmark = pytest.mark.slow
ANSWER = "## Done\n\nI fixed **`add`**: [see](http://localhost/).\n\n![x](/x.png) <b>\n\n|a|\n|-|\n|1|\n"


def stage(key, status, **fields):
    return "progress", {"stage": key, "status": status, **fields}


def timed(*events):
    return "".join(
        json.dumps({"id": number, "event": name, "data": data, "at": at}) + "\n"
        for number, (at, (name, data)) in enumerate(events)
    )


AGENT = (
    timed(
        (100, stage("plan", "running", kind="plan")),
        (100, stage("fix", "done", parent="plan", label="Fix it")),
        (100, stage("test", "pending", parent="plan", label="Test it")),
        (100, stage("todo", "done", kind="tool", label="TodoWrite")),
        (100, stage("read", "running", kind="tool", label="Read", subject="calc.py")),
        (102, stage("read", "done")),
        (104, stage("bash", "running", kind="tool", label="Bash", subject="Run the tests")),
        (108, stage("bash", "failed", detail="Exit code 1")),
        (108, ("text", {"delta": ANSWER})),
        (108, ("usage", {"input_tokens": 1200, "cost_usd": 0.25})),
    )
    + '{"event": "ping", "agent-progress": {"model": "large-1", "session_id": "s-7"}}\n'
)
ENDING = json.dumps({"id": 99, "event": "result", "data": {"rows": [{"a": 1}]}, "at": 108}) + "\n"


def test_an_agent_s_run_has_its_plan_subjects_timeline_model_and_session(visit):
    with serving(tap_with(AGENT, ENDING)) as client:
        page = visit(client.base_url)
        expect_status(page, "succeeded")
        expect(page.locator("#plan .label")).to_have_text(["Fix it", "Test it"])
        expect(page.locator("#plan-count")).to_have_text("1/2")
        expect(page.locator("#stages .name")).to_have_text(["Read calc.py", "Bash Run the tests"])
        expect(page.locator("#footnotes li")).to_contain_text(["$0.25", "large-1", "s-7"])
        bars = page.locator("#stages .track").evaluate_all("""tracks => tracks.flatMap((track) => {
            const {left, width} = getComputedStyle(track, "::before");
            return [left, width].map((pixels) => parseFloat(pixels) / track.offsetWidth);
        })""")
        assert bars == pytest.approx([0, 0.25, 0.5, 0.5], abs=0.01)


def test_markdown_is_styled_loads_nothing_and_is_copied_as_sent(visit):
    with serving(tap_with(AGENT)) as client:
        page = visit(client.base_url, permissions=["clipboard-read", "clipboard-write"])
        expect(page.locator("#text h4, #text strong code, #text td")).to_have_text(["Done", "add", "1"])
        expect(page.locator("#text")).to_contain_text("see (http://localhost/).x (/x.png) <b>")
        assert page.locator("#text :is(a, img, b)").count() == 0
        page.get_by_role("button", name="Copy").click()
        expect(page.locator("#copy")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == ANSWER


def test_growing_text_leaves_what_is_drawn_alone(visit):
    tap = tap_with(sse(("text", {"delta": "A paragraph.\n\n" * 6000 + "The **end"})))
    with serving(tap) as client:
        page = visit(client.base_url)
        paragraphs = page.locator("#text p")
        expect(paragraphs).to_have_count(6001)
        drawn = [paragraphs.nth(index).element_handle() for index in (0, 5999)]
        tap.send(sse(("text", {"delta": "**"}), first_id=2))
        expect(page.locator("#text strong")).to_have_text("end")
        assert [node.evaluate("node => node.isConnected") for node in drawn] == [True, True]


@pytest.mark.parametrize("view", ["styled", "as sent"])
def test_an_arabic_line_turns_no_other(view, visit):
    with serving(tap_with(sse(("text", {"delta": "مرحبا\nHello\n\nAgain"})))) as client:
        page = visit(client.base_url)
        expect(page.locator("#text")).to_contain_text("Again")
        if view == "as sent":
            page.get_by_role("button", name="As sent").click()
        indents = page.locator("#text").evaluate("""(text) => {
            const range = new Range();
            const lines = [...text.querySelectorAll("p, .prose")].flatMap((block) => {
                range.selectNodeContents(block);
                return [...range.getClientRects()].filter((box) => box.width > 10);
            });
            return lines.map((box) => Math.round(box.left - text.getBoundingClientRect().left));
        }""")
        assert indents[0] > 500
        assert indents[1:] == [0, 0]


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_verdict_the_current_stage_and_a_notice_are_in_sight_together(width, visit):
    with serving(tap_with(sse(*(stage(f"s{n}", "done") for n in range(60)), RUNNING))) as client:
        page = visit(client.base_url, width=width)
        expect(page.locator("#current")).to_have_text("query")
    for row in (page.locator("#stages li").first, page.locator("#stages li").last):
        row.scroll_into_view_if_needed()
        for part in (row, page.locator("#headline"), page.locator("#current"), page.locator("#problem")):
            expect(part).to_be_in_viewport(ratio=0.99)


def test_failures_can_be_found_among_many_runs(visit):
    ids = [f"/home/someone/a/rather/long/folder/of/recordings/run-{n}.jsonl" for n in range(250)]
    usage = ("usage", {"cost_usd": 0.01})
    events = [(run, event) for n, run in enumerate(ids) for event in (usage, RESULT if n % 50 else ERROR)]
    with serving(tap_with(lines(*events))) as client:
        page = visit(f"{client.base_url}/#run={ids[240]}")
        links, heading = page.locator("#run-list a"), page.locator("#runs-heading")
        expect(page.locator("#totals")).to_have_text("$2.50")
        expect(page.locator("[aria-current]")).to_be_in_viewport(ratio=0.99)
        expect(page.locator("[aria-current]")).to_contain_text("Succeeded · $0.0100")
        assert page.locator("[aria-current] bdi").bounding_box()["height"] < 25  # one line
        for words, count in [("failed", 5), ("BROKE run-50", 1), ("nothing", 0)]:
            page.get_by_role("searchbox").fill(words)
            expect(links).to_have_count(count)
            expect(heading).to_have_text(f"{count} of 250 runs")
        expect(page.locator("#more-runs")).to_have_text("No run matches.")
        page.get_by_role("searchbox").fill("")
        page.get_by_role("button", name="5 failed").click()
        expect(links).to_have_count(5)


def test_files_with_the_same_run_id_keep_their_names(visit, tmp_path):
    paths = [tmp_path / "monday.jsonl", tmp_path / "tuesday.jsonl"]
    for path in paths:
        path.write_text(lines(("job", RESULT)))
    with serving(*(File(str(path)) for path in paths)) as client:
        page = visit(client.base_url)
        expect(page.locator("#run-list a")).to_contain_text(["monday.jsonl", "tuesday.jsonl"])


@pytest.mark.parametrize(("width", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")])
def test_axe_finds_nothing_amiss(width, scheme, visit):
    axe = require_module("axe_playwright_python.sync_playwright").Axe()
    questions = [{"message": "Go on?", "schema": {"type": kind}} for kind in ("boolean", "string")]
    taps = [
        tap_with(AGENT, ENDING),
        tap_with(sse(*(stage(f"q{n}", "running", question=asked) for n, asked in enumerate(questions)))),
        tap_with(sse(RUNNING, ("surprise", {}), ERROR)),
    ]
    with serving(*taps, token="s3cret", control=True) as client:
        page = visit(client.base_url, width=width, color_scheme=scheme)
        found = axe.run(page).response["violations"]
        page.goto(f"{client.base_url}/?token=s3cret")
        for index, status in enumerate(["running", "succeeded", "failed"]):
            page.locator("#run-list a").nth(index).click()
            expect_status(page, status)
            found += axe.run(page).response["violations"]
            assert not overflows(page)
    assert [(rule["id"], node["target"]) for rule in found for node in rule["nodes"]] == []


def test_a_long_code_block_in_a_list_stays_one_as_it_grows(visit):
    code = [f"def __f{number}__(a, b): return a*b*2\n" for number in range(300)]
    indented = [("text", {"delta": f"   {line}"}) for line in code]
    tap = tap_with(sse(("text", {"delta": "- [x] Read it\n\n1. Replace it:\n\n   ```py\n"}), *indented[:150]))
    with serving(tap) as client:
        page = visit(client.base_url)
        expect(page.locator("#text pre")).to_contain_text("__f149__")
        tap.send(sse(*indented[150:], ("text", {"delta": "   ```\n2. Run it"}), first_id=200))
        expect(page.locator("#text ol > li").nth(1)).to_have_text("Run it")
        assert page.locator("#text li pre").all_text_contents() == ["".join(code)]
        expect(page.locator("#text .task.done")).to_have_text("Read it")


def test_a_recording_shows_its_files_and_warnings_in_the_language_of_the_address(visit):
    with serving(
        File(str(FIXTURES / "dialects/claude-code-session.jsonl")), tap_with(sse(("odd", {}), RESULT))
    ) as client:
        page = visit(f"{client.base_url}/?lang=zh", width=PHONE)
        expect(page.locator("#files li")).to_have_text(["billing/dates.py", "billing/renewals.py"])
        expect(page.locator("#tool-details")).to_contain_text("--tool-details")
        page.get_by_role("link", name="1 条警告").click()
        expect(page.locator("#headline")).to_have_text("已成功：结果已通过 JSON 校验")
        page.get_by_role("button", name="1 条警告").press("Enter")
        expect(page.locator("#warnings")).to_be_in_viewport()
        page.get_by_role("link", name="English").click()
        expect(page.locator("#warned")).to_have_text("1 warning")
