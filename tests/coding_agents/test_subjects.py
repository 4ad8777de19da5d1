"""What a call's row says: its subject for any log, and its details for those who ask."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from progress_core.dialects.agents.shell import programs_of
from tests.dialects.streams import as_lines, claude_line, claude_says
from tests.support import view_of


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("TOKEN=secret git push", "git push"),
        ("A='x secret' B=\"y secret\" C=$(cat secret) D=${E:-z secret} F=a\\ secret make test", "make test"),
        ("/bin/bash -lc 'python3 -B secret.py'", "python3"),
        ('/bin/zsh -lc "TOKEN=\\"a secret\\" git commit -m \'secret\'"', "git commit"),
        ("bash -lc 'echo '\"'\"'a; secret'\"'\"' && ls'", "echo, ls"),
        ("bash -lc 'cat > a <<EOF\n" + "secret\n" * 1000 + "EOF'", "cat"),
        ("cd secret && git add . && git commit -m secret", "git add, git commit"),
        ("cd secret", "cd"),
        ("(cd secret; ./gradlew build) 2>&1 | tail -n 5", "gradlew build"),
        ("rg secret |\n head", "rg"),
        ("ls; pwd; ls; id; date", "ls, pwd, id, …"),
        ("export TOKEN=secret\n# secret; secret\nnpm run build", "npm run build"),
        ("env TOKEN=secret timeout 30 .venv/bin/python -m pytest -k secret", "python -m pytest"),
        ("sudo -u secret psql", "sudo"),
        ("git -C secret -c a=secret --no-pager log", "git log"),
        ("docker --config secret ps", "docker"),
        ("make TOKEN=secret", "make"),
        ("echo secret", "echo"),
        ("mysql \\\n secret", "mysql"),
        ("> secret ls &> secret", "ls"),
        ("for name in secret secret; do cat $name; done", "cat"),
        ("if test -f secret; then rm secret; fi", "test, rm"),
        ("ls; case $a in secret|secret) id;; esac", "ls"),
        ("[[ $a || secret ]]", None),
        ("A=(secret secret) ls", None),
        ("A=`cat secret` ls", None),
        ("A=$'x\\' secret' ls", None),
        ('A="$(echo " secret ")" ls', None),
        ("A='open secret", None),
        ("$SECRET secret", None),
        ("TOKEN=secret", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_command_is_named_by_its_programs(command, programs):
    assert programs_of(command) == programs


@given(st.lists(st.sampled_from([*"'\"\\ \n;&|()<>`$#={}", "secret", "<<", "$("])).map("".join))
def test_no_quoted_value_gets_into_a_subject(value):
    quoted = "'" + value.replace("'", "'\\''") + "'"
    assert programs_of(f"TOKEN={quoted} curl -H {quoted} && git push") == "curl, git push"


def stage_of(tool, arguments, **options):
    call = claude_says({"type": "tool_use", "id": "call", "name": tool, "input": arguments})
    view = view_of(as_lines([claude_line("system", subtype="init", cwd="/app"), call]), **options)
    assert view.warnings == ()
    return view.stages[0]


@pytest.mark.parametrize(
    ("tool", "arguments", "subject", "detail"),
    [
        ("Bash", {"command": "pytest -q", "description": "Run the tests"}, "Run the tests", "pytest -q"),
        ("Bash", {"command": "echo secret", "description": "echo secret"}, "echo", "echo secret"),
        ("Bash", {"command": "K=hunter2 make", "description": "Make with hunter2"}, "make", "K=hunter2 make"),
        ("Read", {"file_path": "/app/a.py"}, "a.py", "a.py"),
        (
            "Read",
            {"file_path": "/apple/a.py", "offset": 10, "limit": 5},
            "/apple/a.py",
            "/apple/a.py, lines 10-14",
        ),
        (
            "Edit",
            {"file_path": "a.py", "old_string": "if x:\n a", "new_string": "if x:\n b"},
            "a.py",
            "a.py: replace `a` with `b`",
        ),
        ("Edit", {"file_path": "a.py", "old_string": "a", "new_string": ""}, "a.py", "a.py: remove `a`"),
        ("Write", {"file_path": "./a.py", "content": "a\nb\n"}, "a.py", "a.py: 2 lines"),
        (
            "Grep",
            {"pattern": "secret", "path": "/app/src", "glob": "*.py"},
            "src/*.py",
            "`secret` in src/*.py",
        ),
        ("Grep", {"pattern": "secret"}, ".", "`secret` in ."),
        ("Glob", {"pattern": "**/*.py", "path": "/app"}, "**/*.py", "**/*.py"),
        ("WebSearch", {"query": "secret"}, None, "secret"),
        ("Agent", {"description": "Survey", "prompt": "secret"}, "Survey", "Survey"),
        ("mcp__db__query", {"sql": "secret", "limit": 5}, None, "sql: secret, limit: 5"),
        ("Read", {"file_path": ["a.py"]}, None, None),
        ("Read", "a.py", None, "a.py"),
    ],
)
def test_a_call_is_told_in_words(tool, arguments, subject, detail):
    brief, full = stage_of(tool, arguments), stage_of(tool, arguments, tool_details=True)
    assert (brief.subject, brief.detail, full.subject, full.detail) == (subject, None, subject, detail)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://example.com/secret?key=secret", "example.com"),
        ("https://user:secret@example.com:8443/", "example.com"),
        ("https://secret:1/2@example.com/", None),
        ("https://example.com/@scope/name", "example.com"),
        ("http://[::1]:80", "[::1]"),
        ("secret", None),
    ],
)
def test_a_url_shows_only_its_host(url, host):
    assert stage_of("WebFetch", {"url": url}).subject == host


def test_a_long_path_keeps_its_file_name():
    assert stage_of("Read", {"file_path": "/folder" * 100 + "/a.py"}).subject.endswith("/folder/a.py")
