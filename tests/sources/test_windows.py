"""Commands on Windows. What is decided before a process starts is tested on any system."""

import json
import os
import sys

import psutil
import pytest

from progress_adapters.sources.windows import prepared
from tests.support import command, wait_until

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs cmd")

# As npm writes them
HEAD = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nSETLOCAL\nCALL :find_dp0\n"
FOR_NODE = HEAD + (
    '\nIF EXIST "%dp0%\\node.exe" (\n  SET "_prog=%dp0%\\node.exe"\n) ELSE (\n  SET "_prog=node"\n'
    "  SET PATHEXT=%PATHEXT:;.JS;=;%\n)\n\n"
    'endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" -u "%dp0%\\agent.py" %*\n'
)
FOR_AN_EXE = HEAD + '"%dp0%\\agent.exe"   %*\n'
AGENT = 'import json, sys; print(json.dumps({"id": 1, "event": "result", "data": sys.argv[1:]}))'
TEXTS = ['say "hi" & echo x> hacked', "!PATH! ^ (it)", "", "C:\\dir\\", 'a\\"b | c', "查询", "*"]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "my tools").mkdir()
    (folder / "agent.py").write_text(AGENT)
    return folder


@pytest.mark.parametrize(
    ("shim", "before", "target"), [(FOR_NODE, ["node", "-u"], "agent.py"), (FOR_AN_EXE, [], "agent.exe")]
)
def test_an_npm_shim_is_passed_by(folder, shim, before, target):
    (folder / "agent.cmd").write_text(shim, newline="\r\n")
    call = prepared([str(folder / "agent.cmd"), "two\nlines"])
    assert call == [*before, str(folder / target), "two\nlines"]


def test_another_batch_file_gets_each_argument_in_quotes_or_is_refused(folder):
    (folder / "agent.bat").write_text("@python agent.py %*")
    line = prepared([str(folder / "agent.bat"), 'a" & b', "C:\\"])
    assert line == f'"{folder / "agent.bat"}" "a"" & b" "C:\\\\"'
    for text in "two\nlines", "%PATH%":
        with pytest.raises(OSError, match="cannot be given"):
            prepared([str(folder / "agent.bat"), text])


@on_windows
@pytest.mark.parametrize("by_npm", [True, False])
def test_a_batch_file_is_found_and_its_arguments_stay_text(folder, by_npm):
    texts = [*TEXTS, *["two\nlines", "%PATH% 50%"] * by_npm]
    (folder / "agent.cmd").write_text(FOR_NODE if by_npm else f'@"{sys.executable}" "%~dp0agent.py" %*')
    with open(sys.executable, "rb") as python:
        (folder / "node.exe").write_bytes(python.read())
    env = os.environ | {"PATH": f"{folder};{os.environ['PATH']}", "PYTHONHOME": sys.base_prefix}
    done = command("run", "-f", "json", "--", "agent", *texts, env=env, cwd=folder.parent)
    assert json.loads(done.stdout)["result"] == texts
    assert not (folder.parent / "hacked").exists()


@on_windows
def test_a_job_reaches_cmd_as_it_was_typed(folder):
    job = f'a="{sys.executable}" "{folder / "agent.py"}" "fix it & go" && exit 4'
    first, more = map(json.loads, command("run", "-f", "json", "--job", job).stdout.splitlines())
    assert first["result"] == ["fix it & go"]
    assert more["error"]["message"] == "a exited with code 4 after its run had ended."


@on_windows
def test_a_timeout_ends_a_job_and_what_it_started(folder):
    says_pid = 'print(\'{"id":1,"event":"text","data":{"delta":"%d"}}\' % os.getpid(), flush=True)'
    (folder / "agent.py").write_text(f"import os, time; {says_pid}; time.sleep(100)")
    job = f'a="{sys.executable}" "{folder / "agent.py"}"'
    view = json.loads(command("run", "-f", "json", "--timeout", 8, "--job", job).stdout)
    assert view["error"]["code"] == "timeout"
    wait_until(lambda: not psutil.pid_exists(int(view["text"])))
