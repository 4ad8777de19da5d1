"""A CI system masks a secret only where it appears whole, so no format may split or shorten a word."""

import pytest

from progress_adapters.renderers.markdown_text import block, code, inline
from progress_adapters.renderers.text_log import TextLog
from progress_core.events import Text
from progress_core.json_values import shorten_between_words

SECRET = "ghp_Zq8Xw7Kv6-Jy5Hu4.Gt3!Fs2"
CUTTERS = {
    "message": lambda text: shorten_between_words(text, 300),
    "inline": inline,
    "code": code,
    "start of a block": lambda text: block(text, 300),
    "end of a block": lambda text: block(text[::-1].replace(SECRET[::-1], SECRET), 300, keep_end=True),
}


def pieces_outside_whole(shown):
    rest = shown.replace(SECRET, "")
    return [part for start in range(len(SECRET) - 3) if (part := SECRET[start : start + 4]) in rest]


@pytest.mark.parametrize("cut", CUTTERS.values(), ids=CUTTERS)
@pytest.mark.parametrize("filler", ["a ", "茶"])
def test_shortening_keeps_a_word_whole_or_drops_it(cut, filler):
    shown = [cut(f"{(filler * 300)[:length]} {SECRET} {filler * 200}") for length in range(80, 300)]
    assert not any(map(pieces_outside_whole, shown))
    assert {SECRET in each for each in shown} == {True, False}


@pytest.mark.parametrize("word", ["$19.", "src/calc.py:", "`run_tests`", "v1.2.3.", "(OK)", "README.md!"])
def test_a_log_prints_the_end_of_a_sentence_before_the_next_stage(word):
    log = TextLog()
    assert [*log.add(Text(delta=f"It is {word}")), *log.interrupt()] == [f"| It is {word}"]


def test_text_without_spaces_is_still_shown():
    assert shorten_between_words('{"a":1,' * 100, 50).startswith('{"a":1,' * 6)
    assert shorten_between_words("茶" * 100, 50) == "茶" * 49 + "…"


@pytest.mark.parametrize("pause", [TextLog.whole_words, TextLog.interrupt])
@pytest.mark.parametrize("before", ["", "The key is "])
def test_a_log_prints_a_word_whole_however_it_arrives(pause, before):
    for place in range(1, len(SECRET)):
        log = TextLog()
        lines = [*log.add(Text(delta=before + SECRET[:place])), *pause(log), *pause(log)]
        lines += [*log.add(Text(delta=SECRET[place:])), *log.interrupt(is_final=True)]
        assert SECRET in lines[-1]
        assert not pieces_outside_whole("\n".join(lines))
