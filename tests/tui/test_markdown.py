"""Markdown in an answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from progress_adapters.renderers import markdown_pieces
from progress_adapters.tui.markdown import GrowingMarkdown, markdown_lines
from tests.tui.screens import text

PIECES = [
    "word ",
    "茶叶",
    "\n",
    "\n\n",
    "**",
    "`",
    "```\n",
    "# ",
    "- ",
    "1. ",
    "> ",
    "    ",
    "|a|b|\n",
    "|-|-|\n",
]
PIECES += ["[a](b '&#27;&#10;')", "![", "<b>", "&#27;", "\x1b[", "31m", "\t", "\u202e", "\u2028", "x" * 30]


def words(lines):
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def drawn(source, width=40):
    return words(markdown_lines(source, width))


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("# Title\n\none\ntwo", ["Title", "", "one", "two"]),
        ("- a\n  - b\n- c\n\n7. d\n8. e", ["• a", "  • b", "• c", "", "7. d", "8. e"]),
        ("- " + "word " * 8, ["• " + "word " * 6 + "word", "  word"]),
        ("- [x] a\n- [ ] b", ["☑ a", "☐ b"]),
        ("> quoted", ["│ quoted"]),
        ("```py\n**a**\n\n- b\n```\n\nafter", ["  **a**", "", "  - b", "", "after"]),
        ("| a | b |\n|---|---|\n| `long` | 2 |", ["a     b", "long  2"]),
        ("[docs](https://example.com)", ["docs (https://example.com)"]),
        ("![logo](x.png)", ["logo (x.png)"]),
        ("<b>html</b> &#27;[2J &amp;", ["<b>html</b> &#27;[2J &amp;"]),
        ("__init__.py and snake_case_name", ["__init__.py and snake_case_name"]),
        ('{"a": "*b* \\"c\\""}', ['{"a": "*b* \\"c\\""}']),
        (">" * 25 + " deep", [">" * 25 + " deep"]),
    ],
)
def test_what_is_drawn(source, lines):
    assert drawn(source) == lines


def test_styles_follow_their_words_across_lines():
    first, second = markdown_lines("plain **bold words** `code`", 10)
    assert [part.text.strip() for part in (*first, *second) if part.style and part.style.bold] == [
        "bold",
        "words",
    ]
    assert second[-2].style.color.name == "cyan"


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.integers(12, 40))
def test_it_fits_is_inert_and_does_not_depend_on_the_cuts(deltas, width):
    growing, whole = GrowingMarkdown(width), GrowingMarkdown(width)
    for count in range(len(deltas) + 1):
        growing.update("".join(deltas[:count]))
    whole.update("".join(deltas))
    assert growing.lines == whole.lines
    assert all(cell_len(line) <= width and line.isprintable() for line in words(whole.lines))
    assert not any(part.style and part.style.link for line in whole.lines for part in line)


@pytest.mark.parametrize(
    ("opening", "each", "last"),
    [
        ("", "A **bold** line {}.\n\n", "A bold line 599."),
        ("", "- item {} of a list\n", "• item 599 of a list"),
        ("```\n", "a = b**{}**c\n\n", "  a = b**599**c"),
        ("| number | b |\n|-|-|\n", "| {} | a cell |\n", "599  a cell"),
        ("1. Do:\n\n   ```\n", "   __a{}__\n", "     __a599__"),
        ("- a\n  - > ```\n", "    > *{}*\n", "    │   *599*"),
        ("", "an endless *line* {}, ", "599,"),
    ],
)
def test_a_frame_parses_a_bounded_amount_and_loses_nothing(monkeypatch, opening, each, last):
    sizes, parse = [], MarkdownIt.parse
    monkeypatch.setattr(markdown_pieces, "LONGEST", 300)
    monkeypatch.setattr(MarkdownIt, "parse", lambda md, text: sizes.append(len(text)) or parse(md, text))
    growing, whole = GrowingMarkdown(40), opening
    for start in range(0, 600, 20):
        whole += "".join(map(each.format, range(start, start + 20)))
        growing.update(whole)
    shown = "\n".join(words(growing.lines))
    assert max(sizes, default=0) <= 600
    assert shown.rstrip().endswith(last)
    assert all(str(number) in shown for number in range(600))


def test_of_a_burst_only_the_end_is_styled():
    lines = drawn("**a paragraph** of a very long answer\n\n" * 3000)
    assert (len(lines), lines[0][:5], lines[-1][:5]) == (5999, "**a p", "a par")


async def test_the_screen_styles_it_a_search_finds_it_and_a_copy_is_as_sent(watching):
    answer = "## Done\n\n- a **bold** claim"
    async with watching() as ui:
        ui.source.send(text(answer), ("result", answer))
        await ui.sees("• a bold claim", "Succeeded")
        await ui.press("c", "slash", *"a bold", "enter")
        await ui.cursor_on("a bold claim")
        assert ui.app.clipboard == answer
