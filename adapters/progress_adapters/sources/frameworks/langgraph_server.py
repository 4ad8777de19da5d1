"""A LangGraph server's stream has no closing frame, so the server is asked how the run ended."""

import asyncio
import json
import re
from contextlib import aclosing
from typing import Any

import httpx2

from progress_adapters.sources.http_client import Exchange
from progress_core.dialects.frameworks.langgraph import RUN_STATUS
from progress_core.json_values import load
from progress_core.limits import Limits

_FIRST_EVENT = re.compile(rb"^event: ?(.*?)\r?$", re.MULTILINE)
_RUN_PATH = re.compile(r"(?P<mount>.*?)(?P<thread>/threads/[\w-]+)(?P<run>/runs/[\w-]+)(?:/stream)?")
_HEAD_BYTES = 4096
_ANSWER_SECONDS = 10
_WAITS = 0.1, 0.4, 1.5  # the stream can close a moment before the run's status is stored


class _NoAnswerError(Exception):
    pass


class LangGraphRun:
    """Sees the bytes of any HTTP stream, and asks only about one that began as a LangGraph run's does."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._head = self._tail = b""

    def see(self, chunk: bytes) -> None:
        if len(self._head) < _HEAD_BYTES:
            self._head += chunk[:_HEAD_BYTES]
        self._tail = (self._tail + chunk[-4:])[-4:]

    async def last_frame(self, headers: httpx2.Headers, *, can_resume: bool) -> bytes | None:
        """The server's answer as a frame for the dialect, so that a recording has it too."""
        first = _FIRST_EVENT.search(self._head)
        is_langgraph = first and first[1] == b"metadata" and b'"attempt"' in self._head
        if not (is_langgraph and self._tail.endswith((b"\n\n", b"\r\n\r\n"))):
            return None
        try:
            answer = await self._ending(*self._paths(headers))
        except _NoAnswerError as error:
            answer = {"problem": str(error)}
        if can_resume and answer.get("run") in ("pending", "running"):
            return None
        return f"event: {RUN_STATUS}\ndata: {json.dumps(answer)}\n\n".encode()

    def _paths(self, headers: httpx2.Headers) -> tuple[str, str]:
        """Those of the run and its thread. A server behind a proxy does not know where it is mounted."""
        asked = self._exchange.url
        try:
            location = asked.join(headers.get("content-location", ""))
        except httpx2.InvalidURL:
            raise _NoAnswerError("Its Content-Location is not a URL.") from None
        if not all(map(self._exchange.is_home, (self._exchange.request.url, asked, location))):
            raise _NoAnswerError("The run is on another origin, which was not asked.")
        if not (found := _RUN_PATH.fullmatch(location.path)) or found["run"] == "/runs/stream":
            raise _NoAnswerError("Its Content-Location names no run on a thread.")
        thread = (found["mount"] or re.split("/threads/|/runs/", asked.path)[0]) + found["thread"]
        return thread + found["run"], thread

    async def _ending(self, run_path: str, thread_path: str) -> dict[str, Any]:
        status = (await self._get(run_path))["status"]
        for seconds in _WAITS:
            if status in ("pending", "running"):
                await asyncio.sleep(seconds)
                status = (await self._get(run_path))["status"]
        if status != "success":
            return {"run": status}
        thread = await self._get(thread_path)
        return {"run": status, "thread": {key: thread.get(key) for key in ("thread_id", "status", "values")}}

    async def _get(self, path: str) -> dict[str, Any]:
        body = bytearray()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS), self._exchange.get_beside(path) as response:
                if not response.is_success:
                    raise _NoAnswerError(f"GET {path} gave HTTP {response.status_code}.")
                async with aclosing(self._exchange.body(response)) as chunks:
                    async for chunk in chunks:
                        body += chunk
                        if len(body) > Limits().frame_bytes:
                            raise _NoAnswerError(f"The answer to GET {path} is too large.")
        except (httpx2.HTTPError, TimeoutError) as error:
            raise _NoAnswerError(f"GET {path} failed ({type(error).__name__}).") from error
        if not (isinstance(answer := load(bytes(body)), dict) and isinstance(answer.get("status"), str)):
            raise _NoAnswerError(f"The answer to GET {path} has no status.")
        return answer
