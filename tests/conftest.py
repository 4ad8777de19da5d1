import os
import signal

import pytest
from hypothesis import HealthCheck, settings

os.environ.pop("GITHUB_ACTIONS", None)  # it changes what `plain` prints
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command that a test starts compiles anew
signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, children would ignore it
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # and this one
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # and this one under nohup

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def signal_handlers_restored():
    """The command keeps its handlers to the end. Left in this process, they would reach forked children."""
    taken = (each for each in signal.Signals if each.name[3:] in ("INT", "TERM", "HUP", "QUIT", "TSTP"))
    before = {number: signal.getsignal(number) for number in taken}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)
