import io

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from progress_adapters.renderers.markdown import Markdown
from tests.cli.agents import WORK, claude, lines, rendered, result, session_over
from tests.support import sse

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`|\\\n *_#>-!&()[]",
    "```",
    "<b>",
    "![a](b)",
    "http://a.io",
    "www.a.io",
    "a@b.io",
    "@ann",
    "#12",
    "x",
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def test_the_summary_of_a_coding_agent():
    assert rendered(Markdown, claude(*WORK, result())).split("\n\n") == [
        "## ✔ Succeeded",
        "$0.2500 · tokens 1,000 in, 50 out · 2 tool calls · model `opus` · session `s1`",
        "**Plan 2/2**",
        "- [x] Test\n- [x] Fix",
        "**Files changed**",
        "- `calc.py`",
        "**Steps that failed along the way**",
        "- Bash: Run the tests",
        "**Answer**",
        "```text\nAll fixed.\n```\n",
    ]


def test_a_failure_leads_with_its_cause():
    summary = rendered(Markdown, sse(("error", {"message": "The shop is closed"})))
    assert summary == "## ✘ Failed\n\nThe shop is closed\n"


@given(HOSTILE, HOSTILE)
def test_nothing_from_a_stream_becomes_a_link_an_image_or_html(name, text):
    stage = {"stage": "a", "status": "failed", "label": text, "subject": text, "detail": text}
    events = [
        (f"a{name}", "progress", stage),
        (f"a{name}", "text", {"delta": text}),
        (f"a{name}", "error", {"message": text, "code": name}),
        (f"b{name}", "result", text),
    ]
    stream = lines(*({"run": run, "id": n, "event": e, "data": d} for n, (run, e, d) in enumerate(events)))
    blocks = PARSER.parse(rendered(Markdown, stream))
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    assert not {token.type for token in tokens} & {"html_block", "html_inline", "link_open", "image"}
    assert sum(token.type == "heading_open" for token in tokens) == 3
    prose = "".join(token.content for token in tokens if token.type == "text")
    assert not any(found in prose for found in ("://", "www.", "@", "#"))  # GitHub would link them


def test_it_stays_under_one_mebibyte_with_what_the_file_holds(tmp_path):
    runs = lines(*({"run": str(n), "id": 1, "event": "result", "data": "茶 " * 20_000} for n in range(30)))
    with (tmp_path / "summary.md").open("a", encoding="utf-8") as file:
        print("x" * 400_000, file=file, flush=True)
        session_over([runs], Markdown(file))
    summary = (tmp_path / "summary.md").read_bytes()
    assert 900_000 < len(summary) < 2**20
    assert b"30 runs: 30 succeeded" in summary
    assert summary.endswith(b"small enough.*\n")


def test_bad_runs_come_first_among_many():
    good = ({"run": f"good{n}", "id": 1, "event": "result", "data": 1} for n in range(550))
    out = io.StringIO()
    session_over([lines(*good, {"run": "bad", "id": 1, "event": "error", "data": "no"})], Markdown(out))
    summary = out.getvalue()
    assert summary.startswith("## ✘ Failed · 551 runs: 1 failed, 550 succeeded")
    assert summary.index("`bad`") < summary.index("`good0`")
    assert "50 more runs are not listed" in summary
