"""The packed client, used as docs/typescript.md says: checked by tsc, built by Vite, run in Chromium."""

import json
import re
import shutil
import subprocess
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.sources.conftest import serve  # noqa: F401
from tests.support import ROOT, require, sse, wait_until
from tests.typescript.client import HERE, PACKAGE
from tests.web.conftest import browser  # noqa: F401

pytestmark = pytest.mark.slow

PAGE = (
    '<!doctype html><p id="status"></p><ul id="products"></ul><script type="module" src="/main.ts"></script>'
)
REACT = ["react", "react-dom", "@types/react", "@types/react-dom"]
WRONG_TYPES = """
import { Tracker } from "agent-progress";
import { useRun } from "agent-progress/react";

const { view } = new Tracker({ validator: { name: "Count", parse: Number } });
// @ts-expect-error: there is a result only once the run has succeeded
view.result.toFixed();
// @ts-expect-error: the result has the validator's type
if (view.status === "succeeded") view.result.length;
if (view.status === "succeeded") view.result.toFixed();
if (view.status === "failed") view.error.code;

const run = useRun("/runs/7/events", { validator: { name: "Count", parse: Number } });
// @ts-expect-error: the hook's result has the validator's type too
if (run.view.status === "succeeded") run.view.result.length;
if (run.view.status === "succeeded") run.view.result.toFixed();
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
    install(*folder.glob("*.tgz"), "typescript", "vite", "vue", "zod", *REACT, cwd=folder)
    manual = (ROOT / "docs" / "typescript.md").read_text(encoding="utf-8")
    for number, block in enumerate(re.findall(r"```ts\n(.*?)```", manual, re.DOTALL)):
        (folder / (f"block{number}.ts" if number else "main.ts")).write_text(block, encoding="utf-8")
    (folder / "component.tsx").write_text(re.findall(r"```tsx\n(.*?)```", manual, re.DOTALL)[0], "utf-8")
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
    flags = ["--noEmit", "--strict", "--target", "es2022", "--module", module, "--jsx", "react-jsx"]
    run("npx", "--no", "--", "tsc", *flags, *app.glob("*.ts*"), cwd=app)


def test_node_runs_the_manuals_offline_blocks(node, app):
    printed = [node(path).stdout.decode() for path in sorted(app.glob("block*.ts"))]
    assert [text for text in printed if text] == ["incomplete Hi\n", "running incomplete\n"]


def test_the_package_runs_on_node_20(app):
    script = """
        import { Tracker } from "agent-progress";
        const tracker = new Tracker();
        tracker.feed('{"id":1,"event":"progress","data":{"stage":"a","status":"done"}}\\n');
        console.log(process.versions.node.split(".")[0], tracker.view.stages[0].key);
    """
    said = subprocess.check_output([require("node20"), "--input-type=module", "--eval", script], cwd=app)
    assert said == b"20 a\n"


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


# The manual's React component, under StrictMode

MAIN = """
import { createElement, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Run } from "../component.tsx";

const root = createRoot(document.querySelector("main"));
window.show = (url) => root.render(createElement(StrictMode, null, url && createElement(Run, { url })));
"""
ASKING = {"stage": "buy", "status": "running", "question": {"message": "Buy?", "schema": {"type": "boolean"}}}


@pytest.fixture(scope="module")
def built(app):
    """A development build: only there does StrictMode mount twice."""
    folder = app / "strict"
    folder.mkdir()
    (folder / "main.js").write_text(MAIN)
    (folder / "index.html").write_text('<main></main><script type="module" src="./main.js"></script>')
    run("env", "NODE_ENV=development", "npx", "--no", "--", "vite", "build", "strict", cwd=app)
    assert any("Download the React DevTools" in path.read_text() for path in folder.glob("dist/assets/*.js"))
    return folder / "dist"


@pytest.fixture
def site(built, serve):  # noqa: F811
    """Serves the app. A run's events say its name, and are then held open until the client leaves."""

    def handler(call):
        if call.command == "POST":
            call.reply(b"{}", status=202)
        elif call.path.endswith("/events"):
            call.begin()
            if "slow" in call.path:
                server.may_answer.wait(30)
            call.send(sse(("text", {"delta": call.path}), ("progress", ASKING)))
            if call.hold():
                server.left.append(call.path)
        elif (file := built / (call.path[1:] or "index.html")).exists():
            call.reply(
                file.read_bytes(), content_type="text/javascript" if file.suffix == ".js" else "text/html"
            )

    server = serve(handler)
    server.left, server.may_answer = [], threading.Event()
    return server


def test_a_run_starts_once_and_ends_with_its_component(site, browser):  # noqa: F811
    with browser.new_page() as page:
        page.goto(site.url)
        page.evaluate("show('/runs/a/events')")
        expect(page.locator("pre")).to_have_text("/runs/a/events")

        page.evaluate("show('/runs/slow/events')")
        expect(page.get_by_role("status")).to_have_text("idle")
        expect(page.locator("pre")).to_have_text("")
        site.may_answer.set()
        expect(page.locator("pre")).to_have_text("/runs/slow/events")

        page.evaluate("show(null)")
        wait_until(lambda: len(site.left) == 2)
    assert [call.path for call in site.calls if "/runs/" in call.path] == site.left
    assert site.left == ["/runs/a/events", "/runs/slow/events"]


def test_the_buttons_answer_and_stop(site, browser):  # noqa: F811
    with browser.new_page() as page:
        page.goto(site.url)
        page.evaluate("show('/runs/a/events')")
        for button in "Yes", "Stop":
            with page.expect_response(lambda response: response.status == 202):
                page.get_by_role("button", name=button).click()
        expect(page.get_by_role("status")).to_have_text("running")  # until the worker says otherwise
    assert [(call.path, json.loads(call.body)) for call in site.calls if call.command == "POST"] == [
        ("/runs/a/answer", {"stage": "buy", "value": True}),
        ("/runs/a/stop", {}),
    ]
