"""The dialects against the SDKs' own stream accumulators: their speed, and what they make of a bad stream."""

import json
from functools import partial

import httpx
from anthropic import Anthropic
from httpx_sse import connect_sse
from openai import OpenAI

from progress_core import Board, Tracker
from tests.acp import messages as acp
from tests.benchmarks.measure import at_least, at_most, in_chunks, ratio
from tests.coding_agents import lines, saved_sessions
from tests.dialects import streams
from tests.support import sse

DELTAS = [f"word{number % 100} " for number in range(10_000)]
PROMPT = [{"role": "user", "content": "Hi"}]


def chat_text(client):
    with client.chat.completions.stream(model="model", messages=PROMPT) as stream:
        return stream.get_final_completion().choices[0].message.content


def responses_text(client):
    with client.responses.stream(model="model", input="Hi") as stream:
        return stream.get_final_response().output_text


def anthropic_text(client):
    with client.messages.stream(model="model", max_tokens=1, messages=PROMPT) as stream:
        return stream.get_final_text()


ACCUMULATORS = {
    "openai-chat": (OpenAI, chat_text),
    "openai-responses": (OpenAI, responses_text),
    "anthropic": (Anthropic, anthropic_text),
}


def rows():
    """Both sides get one frame a chunk, as from a live server.

    A dialect with no accumulator in Python is set against openai's, on a chat stream of the same deltas.
    Codex has no deltas, so each is a whole message. MCP sends its text in one piece, and is left out.
    """
    for dialect in [name for name in streams.ANSWERS if name != "mcp"]:
        peer = dialect if dialect in ACCUMULATORS else "openai-chat"
        kind, accumulate = ACCUMULATORS[peer]
        ours = partial(_tracked_text, _chunks(dialect))
        theirs = partial(accumulate, streams.sdk(kind, *_chunks(peer)))
        assert ours().split() == theirs().split()
        work = f"`{dialect}`, one frame a chunk: rate against the SDK's accumulator for `{peer}`"
        yield at_least(work, 4, ratio(theirs, ours, rounds=5))
    few, many = ([streams.as_lines(streams.claude_retractions(count))] for count in (4000, 16_000))
    work = "Claude Code's `supersedes`: time for 16,000 retractions against 4,000"
    yield at_most(work, 5, ratio(partial(_tracked_text, many), partial(_tracked_text, few), rounds=3))
    short, long = (in_chunks(streams.as_lines(acp.long_turn(count))) for count in (500, 5000))
    work = "`acp`: time for a turn of 5,000 permitted edits against 500"
    yield at_most(work, 13, ratio(partial(_tracked_text, long), partial(_tracked_text, short), rounds=3))
    for dialect in lines.ANSWERS:
        short, long = (in_chunks(streams.as_lines(lines.long_run(dialect, count))) for count in (500, 5000))
        work = f"`{dialect}`: time for a run of 5,000 calls against 500"
        yield at_most(work, 13, ratio(partial(_tracked_text, long), partial(_tracked_text, short), rounds=5))
    for dialect, session in saved_sessions.LONG_SESSIONS.items():
        for work, few, many in ("turns", (200, 2), (2000, 2)), ("calls in one turn", (1, 400), (1, 4000)):
            short, long = (
                partial(_read_all, in_chunks(streams.as_lines(session(*size)))) for size in (few, many)
            )
            yield at_most(
                f"`{dialect}`'s session file: time for ten times the {work}", 13, ratio(long, short, rounds=5)
            )


def peers():
    """(peer, what happened when cut, what happened when duplicated), for the answer "one two three"."""
    deltas = ["one ", "two ", "three"]
    for dialect, (kind, accumulate) in ACCUMULATORS.items():
        bodies = _damaged(streams.on_the_wire(dialect, streams.ANSWERS[dialect](deltas)))
        yield (
            f"{dialect} SDK",
            *(_outcome(partial(accumulate, streams.sdk(kind, body))) for body in bodies),
        )
        yield f"agent-progress on {dialect}", *map(_verdict, bodies)
    bodies = _damaged(sse(*(("text", {"delta": delta}) for delta in deltas), ("result", "".join(deltas))))
    yield "httpx-sse loop on native", *(_outcome(partial(_loop_text, body)) for body in bodies)
    yield "agent-progress on native", *map(_verdict, bodies)


def _chunks(dialect):
    return [streams.on_the_wire(dialect, [event]) for event in streams.ANSWERS[dialect](DELTAS)]


def _tracked(chunks):
    tracker = Tracker()
    for chunk in chunks:
        tracker.feed(chunk)
    tracker.close()
    return tracker.view


def _tracked_text(chunks):
    view = _tracked(chunks)
    assert view.status == "succeeded", view.error
    return view.text


def _read_all(chunks):
    board = Board()
    for chunk in chunks:
        board.feed(chunk)
    board.close()
    assert {view.status for view in board.views.values()} == {"succeeded"}


def _damaged(body):
    """The stream cut after the second delta's frame, and the stream with that frame sent twice."""
    frames = [frame + b"\n\n" for frame in body.split(b"\n\n")[:-1]]
    second = next(number for number, frame in enumerate(frames) if b'"two "' in frame)
    head = b"".join(frames[: second + 1])
    return head, head + b"".join(frames[second:])


def _loop_text(body):
    """The plain loop over httpx-sse's frames, collecting text."""
    reply = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body)
    client = httpx.Client(transport=httpx.MockTransport(lambda request: reply))
    with client, connect_sse(client, "GET", "http://127.0.0.1") as source:
        return "".join(
            json.loads(frame.data)["delta"] for frame in source.iter_sse() if frame.event == "text"
        )


def _outcome(read):
    try:
        return f'no error, text "{read()}"'
    except Exception as error:
        return f"raised {type(error).__name__}"


def _verdict(body):
    view = _tracked([body])
    return f'{view.status}, text "{view.text}"'
