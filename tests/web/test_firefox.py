"""The page in a second engine. Playwright needs a patched Firefox, so this speaks WebDriver BiDi itself."""

import json
import os
import subprocess
from itertools import count

import pytest
from pydantic import BaseModel
from websockets.sync.client import connect

from progress_adapters import Runs
from tests.support import command, require, sse, wait_until
from tests.web.looking import PHONE
from tests.web.serving import DONE, RESULT, RUNNING, serving, tap_with
from tests.web.test_answering import ask_each, served

pytestmark = pytest.mark.slow
# No background networking. Loopback addresses need no DNS.
QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


class Tab:
    def __init__(self, connection):
        self._connection, self._ids = connection, count()
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=str(url), wait="complete")

    def evaluate(self, expression):
        target = {"context": self._context}
        reply = self._call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.innerText")

    def act(self, *actions, kind):
        """Real input, as WebDriver describes it."""
        source = {"type": kind, "id": kind, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def click(self, selector, times=1):
        box = f"document.querySelector({json.dumps(selector)}).getBoundingClientRect()"
        x, y = (round(self.evaluate(f"{box}.{edge}")) + 8 for edge in "xy")
        click = [
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
            {"type": "pause", "duration": 200},
        ]
        self.act({"type": "pointerMove", "x": x, "y": y}, *click * times, kind="pointer")

    def type(self, keys):
        self.act(*({"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")), kind="key")

    def narrow(self):
        self._call(
            "browsingContext.setViewport", context=self._context, viewport={"width": PHONE, "height": 800}
        )

    def _call(self, method, **params):
        self._connection.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._connection.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]


@pytest.fixture
def tab(tmp_path):
    profile = tmp_path / "profile"
    profile.mkdir()
    settings = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in QUIET.items())
    (profile / "user.js").write_text("".join(settings))
    call = [require("firefox-esr"), "--headless", "--profile", profile, "--remote-debugging-port=0"]
    environment = {**os.environ, "HOME": str(tmp_path), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    log = tmp_path / "firefox.log"
    with log.open("w") as out, subprocess.Popen(call, stdout=out, stderr=out, env=environment) as firefox:
        try:
            wait_until(lambda: "listening on ws://" in log.read_text(), 90)
            address = log.read_text().partition("listening on ")[2].split()[0]
            with connect(f"{address}/session", proxy=None) as connection:
                yield Tab(connection)
        finally:
            firefox.terminate()


def test_a_served_run_and_a_saved_one(tab, tmp_path):
    opening, ending = sse(RUNNING, ("text", {"delta": "So **far"})), [("text", {"delta": "**"}), DONE, RESULT]
    tap = tap_with(opening)
    with serving(tap, token="a+b") as client:
        tab.goto(f"{client.base_url}/?token=a+b")
        wait_until(lambda: tab.text("#current") == "query")
        wait_until(
            lambda: tab.evaluate(
                "parseFloat(getComputedStyle(stages.querySelector('.track'), '::before').width) > 100"
            )
        )
        tap.send(sse(*ending, first_id=3))
        wait_until(lambda: tab.text("#headline").startswith("Succeeded"))
        assert (tab.text("#text strong"), tab.text("#result .prose")) == ("far", "42")
    wait_until(lambda: tab.evaluate("document.title").startswith("Disconnected"))

    path = tmp_path / "run.html"
    path.write_bytes(command("watch", "-", "-f", "html", stdin=opening + sse(*ending, first_id=3)).stdout)
    tab.goto(path.as_uri())
    assert tab.text("#text strong") == "far"
    tab.evaluate("position.value = 2; position.dispatchEvent(new Event('input'))")
    assert (tab.text("#headline"), tab.text("#text")) == ("Running", "So **far")


class Parcel(BaseModel):
    item: str
    weight: float


def test_questions_are_answered_on_a_phone_in_chinese(tab, tmp_path):
    runs, (tab_key, enter_key) = Runs(f"sqlite:///{tmp_path}/runs.db"), "\ue004\ue007"
    run_id = runs.start(ask_each, ("Save a draft?", bool), ("Delete all files?", bool), ("What?", Parcel))
    with served(runs) as site:
        tab.narrow()
        tab.goto(f"{site}?lang=zh#run={run_id}")
        wait_until(lambda: tab.text("#headline") == "等待你回答" and tab.text(".question button") == "是")
        tab.click(".question button", times=2)
        wait_until(
            lambda: (
                tab.text(".question legend") == "Delete all files?" and tab.text(".question button:enabled")
            )
        )
        tab.click(".question button + button")
        wait_until(lambda: tab.text(".question legend") == "What?" and tab.text(".question button:enabled"))
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE
        tab.click(".question input")
        tab.type(f"tea{tab_key}.5{enter_key}")
        wait_until(lambda: tab.text("#headline").startswith("已成功"))
    assert runs.view(run_id).result == [True, False, {"item": "tea", "weight": 0.5}]
