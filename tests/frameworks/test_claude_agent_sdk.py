"""The Claude Agent SDK gives the view that the CLI's own lines give."""

from contextlib import aclosing

import psutil
import pytest

from progress_adapters import awatch, watch
from progress_adapters.sources.frameworks import claude_agent_sdk
from progress_adapters.testing import replay
from tests.frameworks import claude_cli
from tests.frameworks.looking import Products, ending, last_view, rows
from tests.support import require_module

sdk = require_module("claude_agent_sdk")


def line(kind, parent=None, **more):
    return {"type": kind, "session_id": "s", "parent_tool_use_id": parent, **more}


def says(message_id, *content, parent=None):
    usage = {"input_tokens": 10, "output_tokens": 1}
    return line(
        "assistant", parent, message={"id": message_id, "model": "m", "content": [*content], "usage": usage}
    )


def uses(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def gives(call_id, parent=None, **more):
    return line(
        "user", parent, message={"content": [{"type": "tool_result", "tool_use_id": call_id, **more}]}
    )


def result(**more):
    usage = {"modelUsage": {"m": {"inputTokens": 30, "outputTokens": 6}}, "total_cost_usd": 0.5}
    return claude_cli.RESULT | {"result": "One lamp."} | usage | more


DELTA = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "One "}}
WORK = [
    line("system", subtype="init", model="m", cwd="/shop"),
    says(
        "1", {"type": "thinking", "thinking": "SECRET", "signature": ""}, uses("a", "Agent", prompt="PROMPT")
    ),
    says("2", {"type": "text", "text": "INNER"}, uses("b", "Read", file_path="/shop/stock.csv"), parent="a"),
    gives("b", "a", content="No such file", is_error=True),
    gives("a", content="INNER"),
    line("rate_limit_event", uuid="1", rate_limit_info={"status": "allowed"}),
    line("stream_event", uuid="2", event={"type": "message_start", "message": {"id": "3"}}),
    line("stream_event", uuid="3", event=DELTA),
    says("3", {"type": "text", "text": "One lamp."}),
]


@pytest.fixture
def options(tmp_path, monkeypatch):
    def answering(lines, **more):
        cli, env = claude_cli.install(tmp_path, lines)
        for name, value in (env | more).items():
            monkeypatch.setenv(name, value)
        return sdk.ClaudeAgentOptions(cli_path=cli)

    return answering


def query(options):
    return sdk.query(prompt="PROMPT", options=options)


def shown(view):
    return view.model_dump(exclude={"counts"})


def test_blocking_code_watches_a_query(options):
    view = list(watch(query(options([*WORK, result()])), strict=True))[-1]
    assert (view.dialect, view.text, view.result) == ("claude-code", "One lamp.", "One lamp.")
    assert (view.model, view.session_id, view.usage.input_tokens, view.usage.cost_usd) == ("m", "s", 30, 0.5)
    assert rows(view) == [("Agent", "agent", "done"), ("  Read", "tool", "failed")]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({}, ("succeeded", None)),
        ({"subtype": "error_max_turns", "is_error": True}, ("incomplete", "truncated")),
        (
            {"subtype": "error_during_execution", "is_error": True, "errors": ["boom"]},
            ("failed", "remote_error"),
        ),
        ({"terminal_reason": "aborted_tools"}, ("cancelled", "cancelled")),
        ({"stop_reason": "refusal"}, ("failed", "remote_error")),
        ({"deferred_tool_use": uses("c", "Bash")}, ("needs_input", "needs_input")),
    ],
)
def test_each_ending_is_that_of_the_clis_lines(options, last, expected):
    lines = [*WORK, result(**last)]
    view = replay(query(options(lines)), tool_details=True)
    assert ending(view) == expected
    assert shown(view) == shown(replay(lines, tool_details=True))


async def test_a_client_gives_a_typed_result_for_each_query(options):
    async with sdk.ClaudeSDKClient(options([*WORK, result(structured_output={"names": ["lamp"]})])) as client:
        for source in client, client.receive_response():
            await client.query("PROMPT")
            assert (await last_view(source, result_type=Products)).result == Products(names=["lamp"])


def test_a_missing_cli_fails_the_run(tmp_path):
    view = replay(query(sdk.ClaudeAgentOptions(cli_path=tmp_path / "missing")))
    assert (view.status, view.error.message.partition(":")[0]) == ("failed", "CLINotFoundError")


async def test_no_cut_or_exception_succeeds(options):
    messages = [message async for message in query(options([*WORK, result()]))]

    def breaking(count):
        yield from messages[:count]
        raise sdk.ProcessError("It died", exit_code=1)

    assert {replay(messages[:count]).status for count in range(len(messages))} == {"incomplete"}
    assert {replay(breaking(count)).status for count in range(len(messages) + 1)} == {"failed"}


def has_gone(tmp_path):
    return not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.slow
def test_leaving_a_blocking_loop_ends_a_cli_that_works_on(options, tmp_path):
    for view in watch(query(options(WORK, WORKS_ON="1"))):
        if view.stages:
            break
    assert has_gone(tmp_path)


async def leave(source):
    async with aclosing(awatch(source)) as views:
        async for view in views:
            if view.stages:
                break


async def test_leaving_an_async_loop_ends_the_cli(options, tmp_path):
    await leave(query(options(WORK)))
    assert has_gone(tmp_path)


async def test_leaving_interrupts_a_client_and_keeps_it(options, tmp_path):
    async with sdk.ClaudeSDKClient(options(WORK)) as client:
        await client.query("PROMPT")
        await leave(client)
        assert (tmp_path / "interrupted").exists()
        await client.query("PROMPT")
        assert (await anext(client.receive_response())).subtype == "init"


OTHER_TURN = [
    line(
        "system",
        subtype="task_notification",
        task_id="t",
        status="completed",
        output_file="",
        summary="",
        uuid="n",
    ),
    says("0", {"type": "text", "text": "OTHER"}),
    result(result="OTHER", origin={"kind": "task-notification"}),
]


@pytest.mark.parametrize("read", [lambda client: client, sdk.ClaudeSDKClient.receive_response])
async def test_a_turn_that_claude_ran_by_itself_is_not_the_answer(options, read):
    async with sdk.ClaudeSDKClient(options([*OTHER_TURN, *WORK, result()])) as client:
        await client.query("PROMPT")
        view = await last_view(read(client))
    assert (view.text, view.result) == ("One lamp.", "One lamp.")


async def test_such_a_turn_is_not_guessed_to_be_the_answer(options, monkeypatch):
    monkeypatch.setattr(claude_agent_sdk, "_NEXT_TURN_SECONDS", 0)
    monkeypatch.setattr(claude_agent_sdk, "_POLL_SECONDS", 0.01)
    async with sdk.ClaudeSDKClient(options(OTHER_TURN)) as client:
        await client.query("PROMPT")
        assert (await last_view(client)).status == "incomplete"
