from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from progress_adapters.renderers import markdown_pieces
from progress_adapters.renderers.markdown_pieces import LONGEST
from progress_adapters.web.markdown import GrowingText

HARMLESS = {"p", "h4", "h5", "ul", "ol", "li", "blockquote", "pre", "code", "hr", "em", "strong", "s"}
HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td", "span", "bdi"}
FRAGMENTS = [
    "# ",
    "- ",
    "1. ",
    "> ",
    "```",
    "*",
    "`",
    "|a|\n|-|\n",
    "[a](b)",
    "![a](b)",
    "<b>",
    "\n",
    "\r",
    "x ",
]
LONG = {
    "paragraphs": "Some **bold** words.\n\n",
    "one line": "word ",
    "no space": "字",
    "list": "1. item\n",
    "quote": "> line\n",
    "code": "a = b * c * d\n",
    "table": "| a | b |\n",
}
OPENINGS = {"code": "```python\n", "table": "| x | y |\n|---|---|\n"}


def nodes_of(text):
    """The pieces, joined as the page joins them."""
    nodes = []
    for piece in deepcopy(GrowingText().after(text)["pieces"]):
        join(nodes, piece.get("nodes", [piece["source"]]), piece.get("joins", 0))
    return nodes


def join(holder, nodes, joins):
    if joins and nodes and holder[-1][0] == nodes[0][0]:
        join(holder[-1], nodes.pop(0)[2:], joins - 1)
    holder += nodes


def elements(nodes):
    for node in nodes:
        if isinstance(node, list):
            yield node
            yield from elements(node[2:])


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node[2:]) for node in nodes)


class Viewer:
    """Keeps pieces as the page does."""

    def __init__(self):
        self.pieces, self.count, self.mark = [], 0, 0

    def catch_up(self, server, text):
        more = True
        while more:
            update = server.after(text, self.count, self.mark, most=2)
            self.pieces[update["keep"] :] = update["pieces"]
            self.count, self.mark, more = update["count"], update["mark"], update["more"]


def test_markdown_is_styled():
    assert nodes_of("# Hi\n\n3. a *b*\n\n```sh\n<ls>\n```") == [
        ["h4", {}, "Hi"],
        ["ol", {"start": 3}, ["li", {}, "a ", ["em", {}, "b"]]],
        ["pre", {}, ["code", {}, "<ls>\n"]],
    ]


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ("<img src=x>", "<img src=x>"),
        ("<!-- hidden -->", "<!-- hidden -->"),
        ("[here](javascript:go)", "here (javascript:go)"),
        ("![a cat](http://localhost/猫.png)", "a cat (http://localhost/猫.png)"),
        ("<http://localhost>", "<http://localhost>"),
        ("[1]: http://localhost", "[1]: http://localhost"),
    ],
)
def test_html_links_and_images_are_shown_as_text(sent, shown):
    assert text_of(nodes_of(sent)) == shown
    assert {tag for tag, *_ in elements(nodes_of(sent))} <= {"p", "span", "bdi"}


def test_deep_nesting_is_shown_as_sent():
    assert nodes_of(text := "*" * 1900 + "deep" + "*" * 1900) == [text]


def test_a_dunder_name_is_not_bold():
    assert text_of(nodes := nodes_of("See __init__.py")) == "See __init__.py"
    assert [tag for tag, *_ in elements(nodes)] == ["p"]


@pytest.mark.parametrize(("kind", "tag"), [("code", "pre"), ("table", "table"), ("list", "ol")])
def test_a_block_that_is_longer_than_a_piece_goes_on_in_the_next(kind, tag):
    nodes = nodes_of(
        OPENINGS.get(kind, "") + LONG[kind] * 1500 + ("```\n" if kind == "code" else "") + "\nEnd"
    )
    assert [node[0] for node in nodes] == [tag, "p"]


@pytest.mark.parametrize(
    ("opening", "margin"),
    [("1. Replace it:\n\n   ", "   "), ("- ", "  "), ("> ", "> "), ("- a\n  1. b\n     > ", "     > ")],
)
def test_a_long_code_block_within_other_blocks_stays_one(opening, margin):
    code = [f"def __f{number}__(a, b): return a*b*2\n" for number in range(400)]
    nodes = nodes_of(f"{opening}```py\n" + "".join(margin + line for line in code) + f"{margin}```\n\nEnd")
    assert [text_of(node[2:]) for node in elements(nodes) if node[0] == "pre"] == ["".join(code)]
    assert len(nodes) == 2


def test_a_list_that_repeats_its_number_counts_on_across_pieces():
    lists = nodes_of("1. item\n" * 1500)
    numbers = [node[1].get("start", 1) + index for node in lists for index in range(len(node) - 2)]
    assert numbers == list(range(1, 1501))


@pytest.mark.parametrize("kind", LONG)
def test_a_frame_parses_and_sends_no_more_as_the_text_grows(kind, monkeypatch):
    text = OPENINGS.get(kind, "") + LONG[kind] * (10 * LONGEST // len(LONG[kind]))
    server, viewer, parsed = GrowingText(), Viewer(), []
    viewer.catch_up(server, text)
    parse = MarkdownIt.parse
    monkeypatch.setattr(MarkdownIt, "parse", lambda md, text: parsed.append(text) or parse(md, text))
    update = server.after(text + LONG[kind], viewer.count, viewer.mark)
    assert sum(map(len, parsed)) < 3 * LONGEST
    assert len(update["pieces"]) <= 2


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.lists(st.sampled_from(FRAGMENTS), max_size=40), st.booleans()))
)
def test_a_viewer_has_the_same_pieces_however_the_text_came_and_whichever_server_answers(changes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markdown_pieces, "LONGEST", 24)
        patch.setattr(markdown_pieces, "_SHORTEST", 4)
        servers, viewer, text = [GrowingText(), GrowingText()], Viewer(), ""
        for taken_back, added, server in changes:
            text = text[: max(len(text) - taken_back, 0)] + "".join(added)
            viewer.catch_up(servers[server], text)
            assert viewer.pieces == GrowingText().after(text)["pieces"]
            assert "".join(piece["source"] for piece in viewer.pieces) == text
        for tag, properties, *_ in elements(nodes_of(text)):
            assert tag in HARMLESS
            assert properties.keys() <= {"start", "className"}
