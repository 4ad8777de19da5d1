"""The packed client, used as docs/typescript.md says: checked by tsc, built by Vite, run in Chromium."""

import json
import re
import shutil
import socket
import subprocess
import threading
from itertools import product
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
FRAMEWORKS = ["react", "react-dom", "@types/react", "@types/react-dom", "vue", "@vitejs/plugin-vue"]
WRONG_TYPES = """
import { Tracker } from "agent-progress";
import { useRun } from "agent-progress/react";
import { useRun as useVueRun } from "agent-progress/vue";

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

const { view: ref } = useVueRun(() => "/runs/7/events", { validator: { name: "Count", parse: Number } });
// @ts-expect-error: and so has Vue's
if (ref.value.status === "succeeded") ref.value.result.length;
if (ref.value.status === "succeeded") ref.value.result.toFixed();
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
    install(*folder.glob("*.tgz"), "typescript", "vite", "zod", *FRAMEWORKS, cwd=folder)
    manual = (ROOT / "docs" / "typescript.md").read_text(encoding="utf-8")
    for number, block in enumerate(re.findall(r"```ts\n(.*?)```", manual, re.DOTALL)):
        (folder / (f"block{number}.ts" if number else "main.ts")).write_text(block, encoding="utf-8")
    (folder / "component.tsx").write_text(re.findall(r"```tsx\n(.*?)```", manual, re.DOTALL)[0], "utf-8")
    (folder / "Component.vue").write_text(re.findall(r"```vue\n(.*?)```", manual, re.DOTALL)[0], "utf-8")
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


# `useRun`, in React under StrictMode and in Vue

CONFIG = """
import vue from "@vitejs/plugin-vue";
const build = { outDir: "components", rollupOptions: { input: "components.html" } };
export default { plugins: [vue()], build };
"""
ASKING = {"stage": "buy", "status": "running", "question": {"message": "Buy?", "schema": {"type": "boolean"}}}


@pytest.fixture(scope="module")
def built(app):
    """A development build: only there does StrictMode mount twice."""
    shutil.copy(HERE / "components.js", app)
    (app / "components.html").write_text('<main></main><script type="module" src="./components.js"></script>')
    (app / "components.config.js").write_text(CONFIG)
    run(
        "env",
        "NODE_ENV=development",
        "npx",
        "--no",
        "--",
        "vite",
        "build",
        "-c",
        "components.config.js",
        cwd=app,
    )
    assert any(
        "Download the React DevTools" in path.read_text() for path in app.glob("components/assets/*.js")
    )
    return app / "components"


@pytest.fixture
def site(built, serve):  # noqa: F811
    """Serves the app. A run's events say its name, and are held open. `/ask` says how often it was asked."""

    def handler(call):
        if call.path == "/ask":
            call.begin()
            call.send(sse(("text", {"delta": str(len(asked(server)))})))
            if call.body == b"slow":
                server.may_answer.wait(30)
            call.send(sse(("result", "ok"), first_id=2))
            call.end()
        elif call.command == "POST":
            call.reply(b'{"run_id": "next/1"}' if "paused" in call.path else b"", status=202)
        elif call.path.endswith("/events") and server.is_down:
            call.reply(status=503)
        elif call.path.endswith("/events"):
            call.begin()
            if "slow" in call.path:
                server.may_answer.wait(30)
            call.send(sse(("text", {"delta": call.path}), ("progress", ASKING)))
            if "paused" in call.path:
                call.send(sse(("stop", {"reason": "needs_input"}), first_id=3))
                call.end()
            elif call.hold():
                server.left.append(call.path)
        elif (file := built / urlsplit(call.path).path[1:]).is_file():
            call.reply(
                file.read_bytes(), content_type="text/javascript" if file.suffix == ".js" else "text/html"
            )

    server = serve(handler)
    server.left, server.may_answer, server.is_down = [], threading.Event(), False
    return server


@pytest.fixture(params=["react", "vue"])
def page(request, site, browser):  # noqa: F811
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{site.url}/components.html?{request.param}")
        yield page
    assert not errors


def asked(site):
    return [call.body for call in site.calls if call.path == "/ask"]


def shows(page, words):
    expect(page.locator("output")).to_have_text(words, timeout=30_000)


def settle(page):
    """Time for a request that should not be sent: two frames, and another request's round trip."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.evaluate("fetch('/components.html').then((response) => response.text())")


def test_a_run_starts_once_and_ends_with_its_component(site, page):
    page.evaluate("show('/runs/a/events')")
    expect(page.locator("pre")).to_have_text("/runs/a/events")

    page.evaluate("show('/runs/slow/events')")
    expect(page.get_by_role("status")).to_have_text("idle")
    expect(page.locator("pre")).to_have_text("")
    site.may_answer.set()
    expect(page.locator("pre")).to_have_text("/runs/slow/events")

    page.evaluate("show('/runs/slow/events', true)")  # unmounted while it is hidden
    expect(page.locator("pre")).to_be_hidden()
    page.evaluate("show(null)")
    wait_until(lambda: len(site.left) == 2)
    assert [call.path for call in site.calls if "/runs/" in call.path] == site.left
    assert site.left == ["/runs/a/events", "/runs/slow/events"]


def test_the_buttons_answer_and_stop(site, page):
    page.evaluate("show('/runs/a/events')")
    for button in "Yes", "Stop":
        with page.expect_response(lambda response: response.status == 202):
            page.get_by_role("button", name=button).click()
    expect(page.get_by_role("status")).to_have_text("running")  # until the worker says otherwise
    assert [(call.path, json.loads(call.body)) for call in site.calls if call.command == "POST"] == [
        ("/runs/a/answer", {"stage": "buy", "value": True}),
        ("/runs/a/stop", {}),
    ]


BODIES = [
    "word",
    "new URLSearchParams({word})",
    "form(word)",
    "form(new File([word], 'a.txt'))",
    "new Blob([word])",
    "new TextEncoder().encode(word)",
    "new TextEncoder().encode(word).buffer",
    "new DataView(new TextEncoder().encode(word).buffer)",
]


def test_a_body_of_any_kind_starts_a_run_when_what_it_holds_changes(site, page):
    page.evaluate(
        "() => { form = (value) => { const data = new FormData(); data.set('a', value); return data } }"
    )
    for number, (body, word) in enumerate(product(BODIES, ["one", "two"]), 1):
        for _ in range(2):
            page.evaluate(f"(word) => {{ show(() => ['/ask', {{body: {body}}}]) }}", word)
            shows(page, f"succeeded {number}")
            settle(page)
        assert (len(asked(site)), word.encode() in asked(site)[-1]) == (number, True)


def test_hiding_and_showing_neither_sends_a_post_again_nor_drops_it(site, page):
    for is_hidden in False, True, False, True:
        page.evaluate("(isHidden) => { show(() => ['/ask', {body: 'slow'}], isHidden) }", is_hidden)
        expect(page.get_by_text("running 1")).to_be_visible(visible=not is_hidden)
    site.may_answer.set()
    page.evaluate("() => { show(() => ['/ask', {body: 'slow'}]) }")
    shows(page, "succeeded 1")
    settle(page)
    assert asked(site) == [b"slow"]


def test_an_outage_is_told_and_the_next_try_has_the_latest_token(site, page):
    show = "(token) => { show(() => ['/runs/a/events', {headers: {token}}]) }"
    page.evaluate(show, "old")
    shows(page, "running /runs/a/events")
    site.is_down = True
    next(call for call in site.calls if "/runs/" in call.path).connection.shutdown(socket.SHUT_RDWR)
    shows(page, "running /runs/a/events offline")
    page.evaluate(show, "new")
    settle(page)
    site.is_down = False
    shows(page, "running /runs/a/events")
    assert (site.calls[-1].headers["token"], site.calls[-1].headers["last-event-id"]) == ("new", "2")


def test_an_answer_to_a_paused_run_leads_on_to_the_next(site, page):
    page.evaluate("() => { show(() => ['/runs/paused/events']) }")
    shows(page, "needs_input /runs/paused/events")
    assert page.evaluate("run.answer(null, true)") == "next/1"
    shows(page, "running /runs/next%2F1/events")
    page.evaluate("run.stop()")
    assert site.calls[-1].path == "/runs/next%2F1/stop"
