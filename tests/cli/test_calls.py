"""Wrong calls, exit codes, and the options that name files and types."""

import json
import os
import signal
import subprocess
import sys

import jsonschema
import pytest

from tests.support import COMMAND, FIXTURES, command, sse

NORMAL = FIXTURES / "normal.sse"
WITHOUT_EXTRAS = (
    "import sys; sys.modules.update(uvicorn=None, starlette=None, sse_starlette=None, redis=None)"
)
FILES = {
    "broken.json": "{oops",
    "wrong.json": '{"type": "thing"}',
    "remote.json": '{"properties": {"a": {"$ref": "http://127.0.0.1:9/a.json"}}}',
    "priced.json": '\ufeff{"$defs": {"p": {"properties": {"price": {"minimum": 30}}}},'
    '"properties": {"products": {"items": {"$ref": "#/$defs/p"}}}}',
    "wrapped.json": '{"name": "shelf", "schema": {"type": "string"}}',
    "talks.py": "print('loading'); Anything = dict",
    "titled.json": '{"title": "Shelf", "type": "object"}',
    "shop.py": "from pydantic import BaseModel\nclass Shelf(BaseModel): products: list[dict]\nNUMBER = 3",
    "crashes.py": "raise RuntimeError('no database')",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["watch", "missing.sse"], "missing.sse: No such file"),
        (["watch", "."], "Is a directory"),
        (["watch", "localhost:8000/stream"], "starts with http://"),
        (["watch", "http://"], "no valid host"),
        (["watch", "http://127.0.0.1:port/"], "not valid"),
        (["watch", "ws://127.0.0.1/"], "ws://"),
        (["watch", "-", "-"], "only once"),
        (["watch", NORMAL, "-d", "{}"], "need a URL"),
        (["watch", "http://127.0.0.1:9", "-H", "Bearer abc"], "header 1"),
        (["watch", "http://127.0.0.1:9", "-d", "@missing"], "cannot read missing"),
        (["watch", NORMAL, "--result-schema", "missing.json"], "No such file"),
        (["watch", NORMAL, "--result-schema", "broken.json"], "is not JSON"),
        (["watch", NORMAL, "--result-schema", "wrong.json"], "not a valid JSON Schema"),
        (["watch", NORMAL, "--result-schema", "remote.json"], "Nothing is fetched"),
        (["watch", NORMAL, "--result-model", "Shelf"], "module:Name"),
        (["watch", NORMAL, "--result-model", "shop:Cart"], "Cart"),
        (["watch", NORMAL, "--result-model", "shop:NUMBER"], "not a type"),
        (["watch", NORMAL, "--result-model", "crashes:Shelf"], "no database"),
        (["watch", NORMAL, "--dialect", "klingon"], "minagent"),
        (["watch", NORMAL, "--dialect", "shop:Shelf"], "not a subclass"),
        (["watch", NORMAL, "--limit", "size=1"], "frame_bytes"),
        (["watch", NORMAL, "--stages", "a,,b"], "1 to 200"),
        (["watch", NORMAL, "--record", "shop.py"], "exists already"),
        (["watch", NORMAL, "--result-schema", "wrapped.json"], "would accept anything"),
        (["watch", NORMAL, "--format", "tui"], "needs a terminal"),
        (["run", "--", "no-such-program"], "not found"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_gets_one_line_and_exit_code_2(folder, arguments, words):
    done = command(*arguments, cwd=folder)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("option", "value", "validated_by"),
    [("--result-model", "shop:Shelf", "Shelf"), ("--result-schema", "titled.json", "Shelf")],
)
def test_the_view_says_what_validated_the_result(folder, option, value, validated_by):
    done = command("watch", NORMAL, "-f", "json", option, value, cwd=folder)
    assert json.loads(done.stdout)["validated_by"] == validated_by


def test_a_result_off_its_schema_names_the_path(folder):
    done = command("watch", NORMAL, "--result-schema", "priced.json", cwd=folder)
    assert done.returncode == 1
    assert b"products.1.price: 25 is less than the minimum of 30" in done.stdout


@pytest.mark.parametrize(
    ("names", "exit_code"),
    [
        (["normal", "normal"], 0),
        (["normal", "needs-input"], 4),
        (["needs-input", "no-result"], 3),
        (["no-result", "tool-failure", "normal"], 1),
    ],
)
def test_the_worst_run_gives_the_exit_code(names, exit_code):
    done = command("watch", *(f"{name}.sse" for name in names), "-f", "json", cwd=FIXTURES)
    assert done.returncode == exit_code
    assert len({json.loads(line)["run_id"] for line in done.stdout.splitlines()}) == len(names)


@pytest.mark.parametrize(("tail", "exit_code"), [(b'{"id":1,"run":"ne', 3), (b"bye", 0)])
def test_a_torn_last_line_may_have_been_another_run(tail, exit_code):
    done = command("watch", "-", stdin=b'{"id":1,"event":"result","data":1}\n' + tail)
    assert (done.returncode, b"cut off" in done.stdout) == (exit_code, exit_code == 3)


def test_a_closed_output_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "watch", NORMAL], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr.count(b"\n")) == (141, 1)
    assert b"broken pipe" in done.stderr


@pytest.mark.parametrize(
    ("output_format", "last_words"),
    [
        ("plain", b"may still be working"),
        ("ndjson", b'"status":"cancelled"'),
        ("events", b'"reason":"cancelled"'),
    ],
)
def test_ctrl_c_prints_the_view_so_far(output_format, last_words):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "watch", "-", "-f", output_format], bufsize=0, **pipes) as watcher:
        watcher.stdin.write(sse(("progress", {"stage": "a", "status": "running"})))
        watcher.stdout.readline()
        watcher.send_signal(signal.SIGINT)
        assert last_words in watcher.stdout.read().splitlines()[-1]
        assert (watcher.wait(), watcher.stderr.read()) == (130, b"")


def test_ctrl_c_casts_no_doubt_on_a_run_that_its_server_had_cancelled(tmp_path):
    envelopes = [
        {"run": "open", "event": "progress", "data": {"stage": "a", "status": "running"}, "id": 1},
        {"run": "ended", "event": "stop", "data": {"reason": "cancelled"}, "id": 1},
    ]
    call = [*COMMAND, "watch", "-", "-f", "json", "-o", f"html={tmp_path / 'runs.html'}"]
    with subprocess.Popen(call, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        watcher.stdin.write("".join(f"{json.dumps(each)}\n" for each in envelopes).encode())
        assert json.loads(watcher.stdout.readline())["run_id"] == "ended"
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(30) == 130
    assert (tmp_path / "runs.html").read_text().count('"may_go_on":true') == 1


def test_the_schemas_accept_what_the_command_prints_and_no_less():
    views, events = (json.loads(command("schema", subject).stdout) for subject in ("view", "events"))
    view = json.loads(command("demo", "-f", "json").stdout)
    jsonschema.validate(view, views)
    assert set(views["required"]) == set(view)
    for line in command("demo", "-f", "events", "--timings").stdout.splitlines():
        jsonschema.validate(json.loads(line), events)
    for bad in (
        {"event": "result", "data": None},
        {"event": "progress", "data": {"stage": "", "status": "done"}},
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(bad, events)


@pytest.mark.parametrize("name", ["", "watch", "run", "demo", "check", "serve", "schema"])
def test_help_shows_examples(name):
    assert b"Examples:" in command(*name.split(), "--help").stdout


def test_version():
    assert b"version 0." in command("--version").stdout


def test_watching_a_file_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "watch", NORMAL, "-f", "json"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "progress_core" in imported
    assert not imported & {"asyncio", "httpx2", "jsonschema", "redis", "rich", "starlette", "textual"}


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [(["serve"], "serve"), (["demo", "--http"], "serve"), (["watch", "redis://127.0.0.1:9?run=a"], "redis")],
)
def test_without_an_extra_the_message_says_what_to_install(arguments, extra):
    program = f"{WITHOUT_EXTRAS}; from progress_adapters.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f'pip install ".[{extra}]"' in done.stderr


@pytest.mark.parametrize("url", ["http://ann:hun/ter2@127.0.0.1:9/", "http://ann:hunter2@127.0.0.1:port/"])
def test_a_broken_url_is_named_without_its_password(url):
    done = command("watch", url)
    assert (done.returncode, b"127.0.0.1" in done.stderr) == (2, True)
    assert b"hun" not in done.stderr
    assert b"ter2" not in done.stderr


def test_what_a_model_prints_stays_out_of_the_format(folder):
    done = command("watch", NORMAL, "--result-model", "talks:Anything", "--format", "json", cwd=folder)
    assert (json.loads(done.stdout)["status"], done.stderr) == ("succeeded", b"loading\n")


def test_a_wrong_dialect_is_named():
    assert b"read as anthropic" in command("watch", NORMAL, "--dialect", "anthropic").stdout


@pytest.mark.parametrize(
    ("use", "extra"), [("ProgressResponse", "serve"), ("Emitter('redis://127.0.0.1:9?run=a')", "redis")]
)
def test_python_says_what_to_install_too(use, extra):
    program = f"{WITHOUT_EXTRAS}; import progress_adapters; progress_adapters.{use}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]
