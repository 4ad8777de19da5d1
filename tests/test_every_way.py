"""The same stream gives the same verdict, warnings and exit code by every way in and out."""

import asyncio
import io
import json
import re
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from urllib.parse import quote

import httpx2
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from progress_adapters import ProgressResponse, Runs, awatch, show, watch
from progress_adapters.cli import main
from progress_adapters.renderers import FORMATS
from progress_adapters.sources.files import File
from progress_adapters.testing import replay
from progress_adapters.watching.feed import Settings
from progress_adapters.web.store_runs import StoreRuns
from progress_core import RunView, wording
from tests.core.strategies import RUNS
from tests.stores import conftest as store_servers
from tests.support import FIXTURES, command, sse, view_of, wait_until
from tests.web.serving import serving, serving_runs

EXIT_CODES = {"failed": 1, "incomplete": 3, "cancelled": 5, "needs_input": 4, "succeeded": 0}  # worst first
OF_DIALECTS = sorted(path for path in (FIXTURES / "dialects").iterdir() if path.suffix in (".sse", ".jsonl"))
RESULT = b'{"id":1,"event":"result","data":1}\n'


def as_lines(envelopes):
    return "".join(json.dumps(envelope) + "\n" for envelope in envelopes).encode()


WHOLE = RUNS.map(as_lines) | st.sampled_from(OF_DIALECTS).map(Path.read_bytes)
STREAMS = st.one_of(
    WHOLE,
    WHOLE.flatmap(lambda stream: st.integers(0, len(stream)).map(lambda end: stream[:end])),
    st.tuples(WHOLE, WHOLE).map(b"".join),
)


def essence(view):
    warnings = sorted((warning.code, warning.count) for warning in view.warnings)
    return view.status, view.error and view.error.code, warnings, view.model, view.session_id, view.text


def ended(views):
    return [essence(view) for view in views if view.ended]


def called(*arguments):
    """The command's exit code and output. It runs in this process, which is many times quicker."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as out, redirect_stdout(out):
        with pytest.raises(SystemExit) as done:
            main([*map(str, arguments)])
        out.seek(0)
        return done.value.code, out.read()


def views_in(lines):
    return [RunView.model_validate_json(line) for line in lines.split("\n") if line]


async def got(app, path="/"):
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://app") as client:
        return await client.get(path)


async def awatched(path):
    return [view async for view in awatch(path)]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with ExitStack() as stack:
        kinds = "sqlite", "redis", "postgres"
        yield [
            stack.enter_context(store_servers.serving(kind, tmp_path_factory.mktemp(kind))) for kind in kinds
        ]


@pytest.mark.slow
@settings(max_examples=20)
@given(stream=STREAMS)
@example(stream=RESULT + b'{"id":2,"ev')
@example(stream=b'{"event":"text","data":{"delta":"No id"}}\n' + RESULT)
@example(stream=sse(("result", None)))
@example(stream=b"")
def test_every_way_agrees(stores, stream):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "run")).write_bytes(stream)
        views = [view for view in watch(path) if view.ended]
        runs = ended(views)
        worst = min(views, key=lambda view: list(EXIT_CODES).index(view.status))
        code = EXIT_CODES[worst.status]

        # The library
        assert essence(view_of(stream)) == runs[0] or len(runs) > 1
        assert ended(asyncio.run(awatched(path))) == ended(watch(io.BytesIO(stream))) == runs
        assert essence(replay(stream))[:2] == essence(show(path))[:2] == essence(worst)[:2]
        forwarded = view_of(asyncio.run(got(ProgressResponse(path))).content)
        assert essence(forwarded) == (*essence(views[0] if views[0].error else worst)[:2], *runs[0][2:])

        # The formats, and a strict reader behind them
        printed = {name: called("watch", path, "-f", name) for name in FORMATS}
        assert {exit_code for exit_code, _ in printed.values()} == {code}
        assert ended(views_in(printed["json"][1])) == ended(views_in(printed["ndjson"][1])) == runs
        for name in "plain", "markdown":
            assert wording.headline(worst).split(":")[0] in printed[name][1]
        assert worst.status in re.findall(r'"status": ?"(\w+)"', printed["html"][1])
        (again := Path(folder, "again")).write_text(printed["events"][1], "utf-8")
        assert ended(watch(again)) == runs
        assert called("watch", again, "--strict")[0] == called("watch", path, "--strict")[0]

        # A server of recordings
        with serving(File(str(path))) as client:
            rows = wait_until(lambda: finished_rows(client, len(runs)))
            assert_served(client.get, [row["id"] for row in rows], runs)

        for empty_store in stores:
            assert_kept(path, empty_store(Path(folder)), runs, code)


def assert_kept(path, url, runs, code):
    assert called("watch", path, "--keep", url)[0] == code
    kept = Runs(url)
    listed = kept.list()
    ids = [summary.run_id for summary in listed]
    assert same(ended(map(kept.view, ids)), runs)
    assert same([summary.status for summary in listed], [run[0] for run in runs])
    assert same(ended(view_of(asyncio.run(got(kept.response(each))).content) for each in ids), runs)
    codes = [called("watch", f"{url}?run={quote(each)}")[0] for each in ids]
    assert same(codes, [EXIT_CODES[run[0]] for run in runs])
    with serving_runs(StoreRuns(url, Settings())) as client:
        assert_served(client.get, ids, runs)


def same(found, expected):
    return sorted(map(repr, found)) == sorted(map(repr, expected))


def finished_rows(client, expected):
    rows = client.get("/runs").json()["runs"]
    return len(rows) == expected and all(row["status"] in EXIT_CODES for row in rows) and rows


def assert_served(get, run_ids, runs):
    paths = [f"/runs/{quote(run_id, safe='')}" for run_id in run_ids]
    assert same(ended(view_of(get(f"{path}/events").content) for path in paths), runs)
    assert same(ended(RunView.model_validate_json(get(f"{path}/view").content) for path in paths), runs)
    screens = [get(f"/page{path}/screen").json()["screen"] for path in paths]
    drawn = [(screen["view"]["status"], len(screen["warnings"])) for screen in screens]
    assert same(drawn, [(run[0], len(run[2])) for run in runs])


def test_the_events_of_two_runs_with_one_id_stay_apart(tmp_path):
    for ending in "result", "error":
        (tmp_path / ending).write_text(json.dumps({"run": "a", "id": 1, "event": ending, "data": 1}) + "\n")
    _, events = called("watch", tmp_path / "result", tmp_path / "error", "-f", "events")
    assert {view.run_id: view.status for view in watch([events])} == {"a": "succeeded", "a (2)": "failed"}


def test_a_recording_keeps_a_failure_after_its_sse_run_when_piped_or_paced(tmp_path):
    agent = f"import sys; sys.stdout.buffer.write({sse(('result', 1))!r}); sys.exit(1)"
    assert (
        command("run", "--record", (path := tmp_path / "run"), "--", sys.executable, "-c", agent).returncode
        == 1
    )
    assert command("watch", "-", stdin=path.read_bytes()).returncode == 1
    assert command("watch", path, "--speed", "9").returncode == 1
