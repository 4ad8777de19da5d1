"""What the command prints, writes or keeps holds no secret that it knows of."""

import json
import os
import sys

import pytest

from progress_adapters import watch
from progress_adapters.credentials import secrets_in_command
from tests.sources.conftest import serve  # noqa: F401
from tests.support import command, sse

KEY = "sk-live-0123456789"
LEAKY = sse(
    ("progress", {"stage": "a", "status": "failed", "detail": f"{'word ' * 397}{KEY}", "subject": KEY}),
    *(("text", {"delta": letter}) for letter in f"The key is {KEY}."),
    ("result", {"key": KEY}),
)


@pytest.mark.parametrize("output_format", ["plain", "ndjson"])
def test_a_key_from_the_environment_goes_nowhere_but_the_recording(tmp_path, output_format):
    agent = f"import sys; print({KEY!r}, file=sys.stderr); sys.stdout.buffer.write({LEAKY!r})"
    outputs = [f"--output={name}=out.{name}" for name in ("json", "events", "markdown", "html")]
    done = command(
        *("run", "-f", output_format, "--tool-details", *outputs, "--keep", "sqlite:///out.db"),
        *("--record", "recording", "--", sys.executable, "-c", agent),
        cwd=tmp_path,
        env=os.environ | {"SHOP_API_KEY": KEY},
    )
    assert done.returncode == 0
    assert json.loads((tmp_path / "out.json").read_text())["text"] == "The key is ***."
    for written in done.stdout, done.stderr, *(path.read_bytes() for path in tmp_path.glob("out.*")):
        assert KEY[:12].encode() not in written
    assert (tmp_path / "recording").read_bytes() == LEAKY


def test_only_a_long_value_under_a_telling_name_is_a_secret():
    env = os.environ | {"MAX_TOKENS": "4096", "SHOP_NAME": "Lamps and more", "KEYWORDS": "Lamps and"}
    done = command("watch", "-", "-f", "json", stdin=sse(("result", "4096 Lamps and more")), env=env)
    assert json.loads(done.stdout)["result"] == "4096 Lamps and more"


@pytest.mark.parametrize(
    "arguments",
    [
        ["sh", "-xc", f"API_KEY={KEY} false"],
        ["sh", "-c", f"export GH_TOKEN='{KEY}'; agent"],
        ["agent", "--json", "--api-key", KEY, "What is the key to --max-tokens 100?"],
        ["agent", f"--password={KEY}"],
        ["curl", "-H", f"Authorization: Bearer {KEY}"],
        ["sh", "-c", f"curl -H 'x-api-key: {KEY}'"],
        ["curl", "-d", json.dumps({"api_key": KEY})],
        ["curl", f"http://localhost/?alt=sse&key={KEY}"],
        ["agent", "--db", f"redis://:{KEY}@localhost/0"],
    ],
)
def test_a_credential_among_a_commands_arguments_is_one(arguments):
    assert secrets_in_command(arguments).masked(f"{KEY} is the key to 100") == "*** is the key to 100"


def test_a_credential_that_a_server_echoes_is_masked_but_another_header_stays_in_the_answer(serve):  # noqa: F811
    echo = f"{KEY} of lamp-shop"
    stream = sse(("progress", {"stage": "a", "status": "done", "detail": echo}), ("result", echo))
    server = serve(lambda call: call.reply(stream))
    *_, view = watch(server.url, headers={"Authorization": f"Bearer {KEY}", "X-Tenant": "lamp-shop"})
    assert (view.stages[0].detail, view.result) == ("*** of ***", "*** of lamp-shop")


def test_a_password_that_is_the_users_name_is_none():
    assert secrets_in_command(["postgresql://postgres:postgres@localhost/a"]).masked("postgres") == "postgres"


@pytest.mark.parametrize(
    "call",
    [
        ["run", "--", f"API_KEY={KEY}", "agent"],
        ["watch", f"localhost/?key={KEY}"],
        ["check", "-", f"API_KEY={KEY}"],
    ],
)
def test_a_wrong_call_quotes_no_secret(call):
    done = command(*call)
    assert done.returncode == 2
    assert b"=***" in done.stderr


def test_check_masks_a_runs_id():
    line = json.dumps({"run": KEY, "id": 1, "event": "text", "data": {"delta": "a"}}).encode() + b"\n"
    assert b"(run ***)" in command("check", "-", stdin=line, env=os.environ | {"JOB_TOKEN": KEY}).stdout


def test_a_secret_in_a_runs_id_is_masked(tmp_path):
    line = json.dumps({"run": f"job-{KEY}", "id": 1, "event": "result", "data": 1}).encode() + b"\n"
    outputs = "--output=events=out.events", "--output=html=out.html", "--keep=out.db"
    done = command("watch", "-", *outputs, stdin=line, cwd=tmp_path, env=os.environ | {"JOB_TOKEN": KEY})
    assert done.returncode == 0
    assert b"job-***" in done.stdout
    for written in done.stdout, done.stderr, *(path.read_bytes() for path in tmp_path.glob("out.*")):
        assert KEY.encode() not in written
