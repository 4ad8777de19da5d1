"""The demo scenarios as real server-sent events, and a minagent endpoint."""

from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from progress_adapters.sources.demo import play
from progress_adapters.sources.scenarios import ALL_SCENARIOS, Chunk, chunks
from progress_adapters.sse import sse_frame
from progress_core.json_values import load


async def scenario(request: Request) -> Response:
    if (name := request.path_params["scenario"]) not in ALL_SCENARIOS:
        return JSONResponse({"detail": f"The scenarios are: {', '.join(ALL_SCENARIOS)}."}, 404)
    cursor = request.headers.get("last-event-id", "")
    rest = chunks(name, int(cursor) if cursor.isdecimal() and len(cursor) < 9 else 0)
    return _stream(request, rest) if rest else Response(status_code=204)


async def minagent(request: Request) -> Response:
    match load(await request.body()):
        case {"input": str(question)}:
            count = len(question.split())
        case _:
            return JSONResponse({"detail": 'Send JSON such as {"input": "count these words"}.'}, 422)
    tokens = ["Your ", "input ", "has ", f"{count} ", "word." if count == 1 else "words."]
    frames = [
        ("tool_call", {"id": "call-1", "name": "count_words", "arguments": {"text": question}}),
        ("tool_result", {"id": "call-1", "name": "count_words", "result": str(count)}),
        ("step", {"index": 0, "kind": "tool_call"}),
        *(("token", {"text": token}) for token in tokens),
        ("step", {"index": 1, "kind": "final"}),
        ("final", {"content": "".join(tokens)}),
    ]
    return _stream(request, [Chunk(0.1, sse_frame(name, data)) for name, data in frames])


def _stream(request: Request, script: list[Chunk]) -> Response:
    # No pings: one could land inside a frame that is sent in pieces.
    return EventSourceResponse(play(script, paced=request.query_params.get("paced") != "0"), ping=0)


ROUTES = [
    Route("/demo/{scenario}", scenario),
    Route("/stream", minagent, methods=["POST"], max_body_size=2**20),
]
