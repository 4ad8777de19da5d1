"""The docs' examples run, their links lead somewhere, and they name every option."""

import re
import shutil
import subprocess
import sys

import pytest

from docs import diagrams
from progress_adapters.cli import main
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:<!-- example: (\S+) -->\n)?```python\n(.*?)```", re.DOTALL)


def text_of(page):
    return page.read_text("utf-8")


def anchors_of(page):
    headings = re.findall("^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each([page for page in PAGES if BLOCK.search(text_of(page))])
def test_the_examples_run(page, tmp_path):
    """A block that is marked as part of a file in docs/examples is run by that file's own test."""
    blocks = BLOCK.findall(text_of(page))
    for path, code in blocks:
        assert not path or code in text_of(ROOT / path)
    script = tmp_path / "examples.py"
    script.write_text("\n".join(code for path, code in blocks if not path), "utf-8")
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")  # so that no example writes in the checkout
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


@each(PAGES)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_diagrams_are_those_of_the_machines():
    page = text_of(diagrams.PAGE)
    assert "running --> succeeded: valid_result" in page
    assert diagrams.redrawn(page) == page


@pytest.mark.parametrize("name", main.commands)
def test_every_option_is_in_the_docs(name):
    docs = "".join(map(text_of, PAGES))
    for parameter in main.commands[name].params:
        assert parameter.param_type_name != "option" or any(f"`{flag}" in docs for flag in parameter.opts)
