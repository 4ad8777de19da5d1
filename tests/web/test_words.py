"""The page's tables of words."""

import re
from importlib.resources import files
from pathlib import Path
from typing import get_args

import pytest

from progress_adapters.answers import Kind
from progress_adapters.web.document import LANGUAGES, token_form, words
from progress_core import StageStatus, wording


def places(phrase):
    forms = phrase.values() if isinstance(phrase, dict) else [phrase]
    return {frozenset(re.findall(r"\{\d\}", form)) for form in forms}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_table_has_every_phrase_with_the_same_blanks(language):
    table, english = words(language), words("en")
    assert table.keys() == english.keys()
    assert table["misfits"].keys() == english["misfits"].keys()
    keys = table.keys() - {"messages", "demo_note"}
    assert not [key for key in keys if places(table[key]) != places(english[key])]
    assert not [key for key, phrase in table["messages"].items() if places(key) != places(phrase)]


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_translated_message_is_still_worded_so_by_the_library(language):
    packages = (Path(str(files(package))) for package in ("progress_core", "progress_adapters"))
    source = "".join(path.read_text("utf-8") for package in packages for path in package.rglob("*.py"))
    pieces = {piece for key in words(language)["messages"] for piece in re.split(r"\{\d\}| within ", key)}
    assert not [piece for piece in pieces if piece.strip(" .():") not in source]


def test_every_word_that_the_page_asks_for_is_there():
    folder = files("progress_adapters.web") / "page"
    source = "".join(file.read_text("ascii") for file in folder.iterdir() if file.is_file())
    asked = set(re.findall(r'(?:\bsay\(|data-word=|data-label=)"([\w.-]+)"', source))
    asked |= {f"stage.{status}" for status in get_args(StageStatus)} | {
        f"field.{kind}" for kind in get_args(Kind)
    }
    assert len(asked) > 60
    assert asked <= words("en").keys()


def test_the_english_statuses_are_those_of_every_other_frontend():
    said = {status: words("en")[f"status.{status}"] for status in wording.RUN_WORDS}
    assert said == wording.RUN_WORDS | {"idle": "Waiting to start"}  # beside "Waiting for you"


@pytest.mark.parametrize(
    ("wanted", "language"), [("fr, zh-CN;q=0.8,en", "zh-Hans"), ("en,zh", "en"), ("<", "en")]
)
def test_the_token_is_asked_for_in_the_viewer_s_language(wanted, language):
    assert words(language)["token.label"] in token_form(wanted, was_wrong=False)
