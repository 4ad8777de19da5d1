"""What is listed here stays for good. Add to it with care, and never take from it.

docs/api.md must describe exactly these names.
"""

import inspect
import re
from importlib import import_module

import pytest

import progress_adapters
from tests.support import ROOT

MODULES = {
    "progress_core": "Board Counts Dialect EndOfInput ErrorCode Event Frame Limits Question RunError "
    "RunState RunStatus RunView RunWarning Stage StageStatus Tracker Transcript parse_event reduce",
    "progress_core.events": "Error Progress Result Stop Text Usage",
    "progress_adapters": "Approvals DeliveryError Emitter FollowError OpenStage PublicError RunSummary Runs "
    "StoppedError ashow "
    "awatch run_live show watch",
    "progress_adapters.otel": "export",
    "progress_adapters.testing": "Variant assert_run assert_stored_view cut duplicated rechunked replay",
    "progress_adapters.tui": "RunHandle RunPanel",
}
MEMBERS = {
    "progress_core.Board": "cancel close fail feed finished push view views",
    "progress_core.Counts": "applied duplicate rejected stale",
    "progress_core.Dialect": "begins_run event_id hides_thinking input_ended name read recognises "
    "resume run source_raised source_returned",
    "progress_core.EndOfInput": "at code message",
    "progress_core.Event": "at data envelope id name run size",
    "progress_core.Frame": "at data id name number raw size text",
    "progress_core.Limits": "bad_frames depth events frame_bytes open_runs run_bytes stages",
    "progress_core.Question": "message preview schema without_preview",
    "progress_core.RunError": "code message remote_code",
    "progress_core.RunState": "ended view",
    "progress_core.RunView": "counts dialect ended ended_at error model result run_id session_id stages "
    "started_at status text usage validated_by version warnings",
    "progress_core.RunWarning": "code count message",
    "progress_core.Stage": "attempt completed depth detail ended_at key kind label parent question "
    "started_at status subject total",
    "progress_core.Tracker": "cancel close ended fail feed push reconnect source_raised source_returned view",
    "progress_core.Transcript": "add_details at backdate begin directory fail finish has_ended identify "
    "is_open lose new_message open_calls plan progress release_ending "
    "replace_text report set_plan start stop succeed text text_from time "
    "tool_details usage warn withdraw_ending",
    "progress_core.events.Error": "code message stage",
    "progress_core.events.Progress": "completed detail kind label parent question stage status subject total",
    "progress_core.events.Result": "value",
    "progress_core.events.Stop": "message reason",
    "progress_core.events.Text": "delta reset",
    "progress_core.events.Usage": "cost_usd input_tokens output_tokens",
    "progress_adapters.Emitter": "add_usage ask ask_async ended error follow needs_input pause result "
    "stage start text truncated",
    "progress_adapters.Approvals": "ask ask_async pause resume",
    "progress_adapters.OpenStage": "fail finish key update",
    "progress_adapters.PublicError": "code",
    "progress_adapters.FollowError": "view",
    "progress_adapters.RunSummary": "dialect ended_at error labels model next_run run_id session_id "
    "started_at status title usage waiting warnings",
    "progress_adapters.Runs": "answer answer_async app delete delete_async list list_async on_answer "
    "questions questions_async queue queue_async response shutdown shutdown_async start start_async stop "
    "stop_async summary summary_async view view_async",
    "progress_adapters.testing.Variant": "chunks name",
    "progress_adapters.tui.RunHandle": "alive cancel close fail feed push view",
    "progress_adapters.tui.RunPanel": "Ended start",
}
# What pydantic, Textual and Starlette ask of a subclass.
INHERITED = {"background", "can_focus", "can_focus_children", "model_config", "on_unmount"}
API_PAGE = (ROOT / "docs/api.md").read_text("utf-8")


def names_in(module):
    """ProgressResponse is not in `__all__`, because `import *` must work without the [serve] extra."""
    return MODULES[module].split() + (["ProgressResponse"] if module == "progress_adapters" else [])


def members_of(cls):
    attributes = re.findall(r"\bself\.(\w+)(?=(?:, self\.\w+)*(?:: [^=\n]+)? = )", inspect.getsource(cls))
    members = {*vars(cls), *inspect.get_annotations(cls), *attributes} - INHERITED
    return sorted(member for member in members if not member.startswith("_"))


def rows_under(heading):
    """The rows of the API page's table under a heading, by each name in their first cell."""
    section = API_PAGE.partition(f"# `{heading}`\n")[2].partition("\n#")[0]
    rows = [line for line in section.splitlines() if line.startswith("| `")]
    return {name: row for row in rows for name in re.findall(r"`(\w+)[^`]*`", row.split("|")[1])}


@pytest.mark.parametrize("name", MODULES)
def test_what_a_module_exports(name):
    module = import_module(name)
    assert module.__all__ == MODULES[name].split()
    assert all(hasattr(module, exported) for exported in module.__all__)


def test_the_name_that_needs_the_serve_extra():
    assert inspect.isclass(progress_adapters.ProgressResponse)


@pytest.mark.parametrize("module", MODULES)
def test_what_the_classes_offer(module):
    for name in names_in(module):
        if inspect.isclass(cls := getattr(import_module(module), name)):
            assert members_of(cls) == MEMBERS.get(f"{module}.{name}", "").split(), name


@pytest.mark.parametrize("module", MODULES)
def test_the_api_page_links_each_name_to_its_reference(module):
    rows = rows_under(module)
    assert sorted(rows) == sorted(names_in(module))
    assert [name for name, row in rows.items() if "](" not in row] == []


@pytest.mark.parametrize("name", MEMBERS)
def test_the_api_page_has_each_member(name):
    """A class has a table of its own, or names its members in its row."""
    module, _, class_name = name.rpartition(".")
    members = set(MEMBERS[name].split())
    if rows := rows_under(class_name):
        assert set(rows) == members
    else:
        assert set(re.findall(r"`(\w+)", rows_under(module)[class_name])) >= members
