"""The packed client, used as docs/typescript.md says: checked by tsc, built by Vite, run in Chromium."""

import json
import re
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support import ROOT, require
from tests.typescript.client import HERE, PACKAGE
from tests.web.conftest import browser  # noqa: F401

PAGE = (
    '<!doctype html><p id="status"></p><ul id="products"></ul><script type="module" src="/main.ts"></script>'
)
WRONG_TYPES = """
import { Tracker } from "agent-progress";

const { view } = new Tracker({ validator: { name: "Count", parse: Number } });
// @ts-expect-error: there is a result only once the run has succeeded
view.result.toFixed();
// @ts-expect-error: the result has the validator's type
if (view.status === "succeeded") view.result.length;
if (view.status === "succeeded") view.result.toFixed();
if (view.status === "failed") view.error.code;
"""


def run(program, *arguments, cwd):
    done = subprocess.run(
        [require(program), *arguments], cwd=cwd, capture_output=True, text=True, timeout=150
    )
    assert done.returncode == 0, done.stdout + done.stderr


def install(*packages, cwd):
    run("npm", "install", "--no-package-lock", "--no-audit", "--no-fund", *packages, cwd=cwd)


@pytest.fixture(scope="module")
def package(node, tmp_path_factory):
    """A copy of the package with its tools, so that the checkout stays clean."""
    copy = tmp_path_factory.mktemp("project") / PACKAGE.relative_to(ROOT)
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"))
    install(cwd=copy)
    return copy


@pytest.fixture(scope="module")
def app(package, tmp_path_factory):
    """A Vite app with each TypeScript block of the manual as a module. The first is its main one."""
    folder = tmp_path_factory.mktemp("app")
    run("npm", "pack", "--pack-destination", folder, cwd=package)
    (folder / "package.json").write_text('{"type": "module"}')
    install(*folder.glob("*.tgz"), "typescript", "vite", "vue", "zod", cwd=folder)
    manual = (ROOT / "docs" / "typescript.md").read_text(encoding="utf-8")
    for number, block in enumerate(re.findall(r"```ts\n(.*?)```", manual, re.DOTALL)):
        (folder / (f"block{number}.ts" if number else "main.ts")).write_text(block, encoding="utf-8")
    (folder / "wrong_types.ts").write_text(WRONG_TYPES)
    (folder / "index.html").write_text(PAGE)
    return folder


def test_the_source_and_its_tests_pass_tsc(package):
    run("npm", "run", "check", cwd=package)
    tests = shutil.copytree(HERE, package.parents[1] / HERE.relative_to(ROOT))
    (tests / "package.json").write_text('{"type": "module"}')
    config = {"extends": "./tsconfig.json", "compilerOptions": {"lib": ["esnext", "dom"]}}
    (package / "tsconfig.tests.json").write_text(json.dumps(config | {"include": ["../../tests"]}))
    run("npx", "--no", "--", "tsc", "--noEmit", "--project", "tsconfig.tests.json", cwd=package)


@pytest.mark.parametrize("module", ["preserve", "nodenext"])
def test_an_app_gets_the_types(app, module):
    flags = ["--noEmit", "--strict", "--target", "es2022", "--module", module]
    run("npx", "--no", "--", "tsc", *flags, *app.glob("*.ts"), cwd=app)


def test_node_runs_the_manuals_offline_blocks(node, app):
    printed = [node(path).stdout.decode() for path in sorted(app.glob("block*.ts"))]
    assert [text for text in printed if text] == ["incomplete Hi\n", "running incomplete\n"]


@pytest.mark.parametrize(
    ("scenario", "status"), [("normal", "succeeded"), ("truncated", "incomplete"), ("tool-failure", "failed")]
)
def test_a_vite_app_follows_a_run_in_chromium(app, browser, demo_url, scenario, status):  # noqa: F811
    run("npx", "--no", "--", "vite", "build", cwd=app)

    def answer(route):
        """The app's files appear beside the demo, as they would behind one host."""
        path = urlsplit(route.request.url).path
        if path.startswith("/demo/"):
            route.continue_(url=f"{demo_url}/demo/{scenario}?paced=0")
        else:
            route.fulfill(path=app / "dist" / (path.lstrip("/") or "index.html"))

    with browser.new_page() as page:
        page.route("**/*", answer)
        page.goto(demo_url)
        expect(page.locator("#status")).to_have_text(status, timeout=30_000)
        assert (page.locator("li").count() > 0) == (status == "succeeded")
