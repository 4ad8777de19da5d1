"""A mistake in a user's dialect is told apart from a bad frame, and either can be found."""

import re
from pathlib import Path

import pytest

from progress_core import Dialect, Tracker
from tests.support import view_of


class Careless(Dialect):
    name = "careless"

    def read(self, frame):
        match frame.data["step"]:
            case "verb":
                self.run.suceed()
            case "method":
                frame.data.gett("words")
            case "keyword":
                self.run.start("1", lable="Soup")
            case "shape":
                frame.data["words"].strip()
            case "say":
                self.run.text(frame.data["words"])

    def source_returned(self):
        self.run.succeed("Done", hold=True)
        self.chekc()

    def source_raised(self, error):
        self.run.stopp("truncated")


def line_in(warning):
    [number] = re.findall(rf"{re.escape(__file__)}:(\d+)", warning.message)
    return Path(__file__).read_text().splitlines()[int(number) - 1]


@pytest.mark.parametrize(
    ("event", "code", "line"),
    [
        ({"step": "verb"}, "dialect_error", "suceed"),
        ({"step": "method"}, "dialect_error", "gett"),
        ({"step": "keyword"}, "dialect_error", "lable"),
        ({"step": "shape", "words": None}, "invalid_event", "strip"),
        ({"step": "say", "words": ["SECRET"]}, "invalid_event", "run.text"),
        ({"SECRET": 1}, "invalid_event", "match"),
    ],
)
def test_a_warning_points_to_the_line(event, code, line):
    tracker = Tracker(dialect=Careless)
    tracker.push(event)
    [warning] = tracker.view.warnings
    assert warning.code == code
    assert line in line_in(warning)
    assert "SECRET" not in warning.message


def test_a_bug_in_a_hook_is_reported_and_gives_no_success():
    returned, raised = Tracker(dialect=Careless), Tracker(dialect=Careless)
    returned.source_returned()
    raised.source_raised(OSError("Gone"))
    assert (returned.view.status, raised.view.error.message) == ("incomplete", "OSError: Gone")
    assert "chekc" in line_in(returned.view.warnings[0])
    assert "stopp" in line_in(raised.view.warnings[0])


def test_a_bug_in_recognises_is_reported():
    class Blind(Careless):
        @classmethod
        def recognises(cls, frame):
            return "step" in frame.dtaa

    [warning] = view_of(b'{"step": "rest"}\n', dialect=Blind).warnings
    assert warning.code == "dialect_error"
    assert "dtaa" in line_in(warning)
