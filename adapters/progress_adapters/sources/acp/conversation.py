"""The client's side of one turn: open a session, send the prompt, and reply to requests for permission."""

import asyncio
import logging
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import acp
from acp.connection import Connection

from progress_adapters.sources.acp.modes import caution_for, mode_change
from progress_core.dialects.agents.acp import UNATTENDED
from progress_core.dialects.agents.acp_calls import choices, permission_stage
from progress_core.dialects.json_dialect import Json, fields
from progress_core.masking import MASK

_GREETING_SECONDS = 120  # `npx` may have to download the agent first
_STAGE = "stage"  # added to a request's parameters, since the connection does not pass on its id

logging.getLogger("acp").addHandler(logging.NullHandler())  # or its tracebacks would be printed


@dataclass
class Turn:
    prompt: str
    permits: Collection[str]  # the kinds of tool that are allowed without asking
    asks_in_terminal: bool
    asks_viewers: bool  # of a store


@dataclass(frozen=True)
class _Question:
    choices: dict[str, Json]
    reply: asyncio.Future[Json | None]  # the option, or None if the turn is cancelled


class Conversation:
    """It is the transport of its own connection: it `hear`s the agent, and speaks through `write`."""

    def __init__(self, turn: Turn, write: Callable[[Json], None]) -> None:
        self.is_greeted = self.is_complete = False
        self.caution: str | None = None
        self.problem: str | None = None  # that no message of the agent's tells of
        self._turn = turn
        self._write = write
        self._heard = asyncio.Queue[Json | None]()
        self._session_id: str | None = None  # once the prompt is sent
        self._is_cancelled = False
        self._kinds: dict[str, str] = {}  # of each call, since a request for permission need not repeat it
        self._questions: dict[str, _Question] = {}  # by stage

    @property
    def is_asking(self) -> bool:
        return bool(self._open_stages)

    @property
    def _open_stages(self) -> list[str]:
        return [stage for stage, question in self._questions.items() if not question.reply.done()]

    async def hold(self) -> None:
        """Returns when the turn is over, or cannot go on."""
        async with Connection(self._reply_to, self) as agent:
            try:
                await self._take_turn(agent)
            except acp.RequestError:  # the dialect reads the agent's reason
                self.is_complete = True
            except ConnectionError:
                pass
            except TimeoutError:
                self.problem = f"did not answer in the Agent Client Protocol within {_GREETING_SECONDS} s"
            except (KeyError, TypeError, AttributeError):
                self.problem = "sent a reply that the Agent Client Protocol does not allow"

    def hear(self, message: Json | None) -> None:
        """Take the agent's next message, or None after its last."""
        match message:
            case {"params": {"update": {"toolCallId": str(call), "kind": str(kind)}}}:
                self._kinds[call] = kind
            case {"method": "session/update"}:
                pass
            case {"method": "session/request_permission", "id": request_id, "params": dict(request)}:
                self._consider(permission_stage(request_id), request)
                self._heard.put_nowait(message)
            case _:
                self._heard.put_nowait(message)

    def answer(self, stage: str, choice: Any) -> None:
        question = self._questions.get(stage)
        if question is None or question.reply.done():
            raise ValueError("The question has been answered already, or waits no longer.")
        masked = ".+".join(map(re.escape, str(choice).split(MASK)))  # a choice may quote a secret
        names = [name for name in question.choices if re.fullmatch(masked, name, re.DOTALL)]
        if len(names) != 1:
            raise ValueError("That is not one of the choices.")
        question.reply.set_result(question.choices[names[0]])

    def cancel(self, why: Json | None = None) -> bool:
        """Ask the agent to end the turn. False if there is none. `why` is for the dialect to read."""
        if self._session_id is None or self.is_complete:
            return False
        if not self._is_cancelled:
            self._is_cancelled = True
            params = {"sessionId": self._session_id} | ({"_meta": why} if why else {})
            self._write({"jsonrpc": "2.0", "method": "session/cancel", "params": params})
        for stage in self._open_stages:
            self._questions[stage].reply.set_result(None)
        return True

    def give_up_if_unattended(self) -> None:
        if self.is_asking and not (self._turn.asks_in_terminal or self._turn.asks_viewers):
            self.cancel({UNATTENDED: self._open_stages[0]})

    async def send(self, message: Json) -> None:
        self._write(message)

    async def receive(self) -> Json | None:
        return await self._heard.get()

    async def close(self) -> None:
        """The process is not the connection's to end."""

    async def _take_turn(self, agent: Connection) -> None:
        client = {"name": "agent-progress", "version": version("agent-progress")}
        hello = {"protocolVersion": acp.PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}
        async with asyncio.timeout(_GREETING_SECONDS):
            greeting = await agent.send_request("initialize", hello)
        self.is_greeted = True
        if greeting["protocolVersion"] != acp.PROTOCOL_VERSION:
            self.problem = f"does not speak version {acp.PROTOCOL_VERSION} of the Agent Client Protocol"
            return
        session = await agent.send_request("session/new", {"cwd": os.getcwd(), "mcpServers": []})
        in_session = {"sessionId": session["sessionId"]}
        name = fields(greeting.get("agentInfo")).get("name")
        if "all" not in self._turn.permits:
            self.caution = caution_for(name, session)
        if change := mode_change(session):  # if the agent refuses, it gets no prompt
            method, params = change
            await agent.send_request(method, in_session | params)
        self._session_id = session["sessionId"]
        prompt = [{"type": "text", "text": self._turn.prompt}]
        await agent.send_request("session/prompt", in_session | {"prompt": prompt})
        self.is_complete = True

    def _consider(self, stage: str, request: Json) -> None:
        """Open a question at once, since the answer may come as soon as the request is shown."""
        try:
            options, call = choices(request["options"]), request["toolCall"]
            kind = call.get("kind") or self._kinds.get(call["toolCallId"]) or "other"
        except (KeyError, TypeError, AttributeError):
            return
        question = self._questions[stage] = _Question(options, asyncio.get_running_loop().create_future())
        request[_STAGE] = stage
        once = next((option for option in options.values() if option.get("kind") == "allow_once"), None)
        if self._is_cancelled or self._session_id is None or not options:
            question.reply.set_result(None)
        elif once and (kind in self._turn.permits or "all" in self._turn.permits):
            question.reply.set_result(once)
        self.give_up_if_unattended()

    async def _reply_to(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if is_notification:
            return None
        if method != "session/request_permission":
            raise acp.RequestError.method_not_found(method)
        if (stage := fields(params).get(_STAGE)) not in self._questions:
            raise acp.RequestError.invalid_params()
        try:
            option = await self._questions[stage].reply
        finally:
            self._questions.pop(stage, None)
        if option is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
