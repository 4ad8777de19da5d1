import json
import subprocess
import sys

from tests.dialects.streams import as_sse, chunk
from tests.support import FIXTURES, ROOT


def checked(folder, files):
    index = folder / "index.json"
    index.write_text(json.dumps([{"file": str(file)} for file in files]))
    script = ROOT / ".ci" / "cut_recordings.py"
    return subprocess.run([sys.executable, script, index], capture_output=True, text=True, timeout=60)


def test_no_fixture_succeeds_when_it_is_cut(tmp_path):
    done = checked(tmp_path, [path for path in (FIXTURES / "dialects").iterdir() if path.suffix != ".json"])
    assert done.returncode == 0, done.stdout


def test_a_cut_that_succeeds_too_soon_is_a_fault(tmp_path):
    (tmp_path / "early.sse").write_bytes(as_sse([chunk("stop", content="H"), chunk("stop", content="i")]))
    done = checked(tmp_path, ["early.sse"])
    assert done.returncode == 1
    assert "early.sse: cut at byte" in done.stdout
