"""What is listed here stays for good. Add to it with care, and never take from it."""

import inspect
from importlib import import_module

import pytest

import progress_adapters

MODULES = {
    "progress_core": "Board Counts Dialect EndOfInput ErrorCode Event Frame Limits Question RunError "
    "RunState RunStatus RunView RunWarning Stage StageStatus Tracker Transcript parse_event reduce",
    "progress_core.events": "Error Progress Result Stop Text Usage",
    "progress_adapters": "DeliveryError Emitter OpenStage PublicError awatch run_live watch",
    "progress_adapters.testing": "Variant assert_run assert_stored_view cut duplicated rechunked replay",
    "progress_adapters.tui": "RunHandle RunPanel",
}
MEMBERS = {
    "progress_core.Board": "cancel close fail feed finished push view views",
    "progress_core.Dialect": "event_id hides_thinking read recognises source_raised source_returned",
    "progress_core.Event": "at data envelope id name run size",
    "progress_core.Frame": "data id name number raw size text",
    "progress_core.RunState": "ended view",
    "progress_core.Tracker": "cancel close ended fail feed push reconnect source_raised source_returned view",
    "progress_core.Transcript": "add_details fail finish identify is_open lose new_message open_calls plan "
    "progress replace_text set_plan start stop succeed text usage warn",
    "progress_adapters.Emitter": "add_usage ended error follow needs_input result stage text",
    "progress_adapters.OpenStage": "fail update",
    "progress_adapters.tui.RunHandle": "alive cancel close fail feed push view",
}


@pytest.mark.parametrize("name", MODULES)
def test_what_a_module_exports(name):
    module = import_module(name)
    assert module.__all__ == MODULES[name].split()
    assert all(hasattr(module, exported) for exported in module.__all__)


def test_the_name_that_needs_the_serve_extra():
    assert inspect.isclass(progress_adapters.ProgressResponse)


@pytest.mark.parametrize("name", MEMBERS)
def test_what_a_class_offers(name):
    module, _, class_name = name.rpartition(".")
    members = vars(getattr(import_module(module), class_name))
    assert sorted(member for member in members if not member.startswith("_")) == MEMBERS[name].split()
