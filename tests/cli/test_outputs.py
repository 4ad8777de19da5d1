"""`--output`, `raw`, `--record`, directories, and dialects from files."""

import gc
import io
import json
import os
import subprocess

import pytest

from progress_adapters.renderers.json_lines import Json
from progress_adapters.renderers.markdown import Markdown
from progress_adapters.renderers.plain import Plain
from progress_adapters.renderers.raw import Raw
from progress_adapters.watching.session import Output, Renderer
from progress_core import Tracker
from progress_core.wire.markers import RECONNECTED
from tests.cli.agents import lines, session_over
from tests.support import COMMAND, FIXTURES, command, sse

NORMAL = FIXTURES / "normal.sse"
DIALECT = """
from progress_core import Dialect

class Shout(Dialect):
    name = "shout"

    def read(self, frame):
        self.run.succeed(frame.data["shout"])
"""


def test_each_output_is_what_its_format_would_print(tmp_path):
    (tmp_path / "markdown").write_text("Earlier.\n")
    (tmp_path / "json").write_text("Earlier.\n")
    formats = "json", "events", "markdown", "raw", "html"
    done = command("watch", NORMAL, *(f"--output={name}={name}" for name in formats), cwd=tmp_path)
    assert done.stdout.endswith(b"Succeeded: result validated as JSON\n")
    for name in "json", "events":
        assert (tmp_path / name).read_bytes() == command("watch", NORMAL, "-f", name).stdout
    assert (tmp_path / "raw").read_bytes() == NORMAL.read_bytes()
    assert (tmp_path / "markdown").read_text("utf-8").startswith("Earlier.\n\n\n## ✔ Succeeded")
    assert "</html>" in (tmp_path / "html").read_text("utf-8")


def test_an_output_that_needs_times_puts_none_in_the_format():
    started = []

    class Timed(Renderer):
        def finish(self, session):
            started.append(session.runs[0].view.started_at)

    out = io.StringIO()
    session_over([sse(("result", 1))], Json(out), outputs=[Output("timed", Timed, timings=True)])
    assert (json.loads(out.getvalue())["started_at"], started[0] > 0) == (None, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "run.json"], "takes FORMAT=FILE"),
        (["-o", "markdown="], "names no file"),
        (["-o", "json=-"], "use --format json"),
        (["-o", "json=missing/run.json"], "No such file"),
        (["-o", "raw=in.sse"], "is being read"),
        (["-o", "json=a", "--record", "./a"], "given twice"),
        (["--record", "-"], "use --format raw"),
        (["in.sse", "-f", "raw"], "one source"),
        (["--dialect", "missing.py:Shout"], "no file missing.py"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_is_named_and_harms_no_file(tmp_path, arguments, words):
    (tmp_path / "in.sse").write_bytes(b"kept")
    done = command("watch", "in.sse", *arguments, cwd=tmp_path)
    assert (done.returncode, words in done.stderr.decode()) == (2, True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"in.sse": b"kept"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_an_output_that_fails_does_not_stop_the_run():
    done = command("watch", NORMAL, "-o", "events=/dev/full", env=os.environ | {"PYTHONDEVMODE": "1"})
    assert (done.returncode, b"Succeeded" in done.stdout) == (6, True)
    told = [
        line for line in done.stderr.splitlines() if not line.startswith(b"Executing <")
    ]  # on a busy machine
    assert told == [b"The output /dev/full is not whole: No space left on device."]


def test_the_outputs_are_finished_when_standard_output_closes(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [*COMMAND, "watch", NORMAL, "-o", f"markdown={tmp_path / 'a'}"]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.DEVNULL)
    os.close(writer)
    assert (done.returncode, "Succeeded" in (tmp_path / "a").read_text("utf-8")) == (141, True)


def test_ended_runs_are_let_go_also_with_outputs():
    def trackers():
        gc.collect()
        return sum(type(each) is Tracker for each in gc.get_objects())

    before = trackers()
    runs = lines(*({"run": str(n), "id": 1, "event": "result", "data": 1} for n in range(500)))
    outputs = [Output("a", lambda: Markdown(io.StringIO())), Output("b", lambda: Plain(io.StringIO()))]
    session = session_over([runs], Json(io.StringIO()), outputs=outputs)
    assert (session.exit_code, trackers() - before <= 2) == (0, True)


@pytest.mark.parametrize(("before", "marker"), [(b"data: 1\n\n", b""), (b"data: ", RECONNECTED)])
def test_raw_marks_a_reconnect_only_after_a_torn_frame(before, marker):
    out = io.TextIOWrapper(io.BytesIO())
    session_over([before, RECONNECTED, b"data: \xff\n\n"], Raw(out))
    assert out.buffer.getvalue() == before + marker + b"data: \xff\n\n"


def test_a_recording_may_go_to_a_pipe():
    assert command("watch", NORMAL, "--record", "/dev/stderr").stderr == NORMAL.read_bytes()


def test_a_directory_gives_its_recordings_in_order_however_many(tmp_path):
    resource = pytest.importorskip("resource")
    names = [f"{number:03}.sse" for number in range(100)]
    for name in [*names, "notes.txt", ".hidden.sse"]:
        (tmp_path / name).write_bytes(sse(("result", 1)))

    def few_open_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    done = command("watch", ".", "-f", "json", cwd=tmp_path, preexec_fn=few_open_files)
    assert [json.loads(line)["run_id"] for line in done.stdout.splitlines()] == [f"./{n}" for n in names]
    assert done.returncode == 0


def test_a_dialect_is_loaded_from_a_file_of_any_name(tmp_path):
    (tmp_path / "json.py").write_text(DIALECT)
    done = command(
        "watch", "-", "-f", "json", "--dialect", f"{tmp_path}/json.py:Shout", stdin=b'{"shout": 7}\n'
    )
    assert json.loads(done.stdout)["result"] == 7
