"""An ACP agent as a source: a command whose output is both sides of the conversation."""

import asyncio
import os
import time
from collections.abc import Sequence
from math import inf
from subprocess import PIPE
from typing import Any, cast

from progress_adapters.sources.acp.conversation import Conversation, Turn
from progress_adapters.sources.acp.modes import asking_environment
from progress_adapters.sources.base import Position
from progress_adapters.sources.command import Command
from progress_adapters.sources.processes import GRACE_SECONDS, Child, until
from progress_core import EndOfInput
from progress_core.dialects.agents.acp import REASON
from progress_core.dialects.json_dialect import Json
from progress_core.json_values import dump, load

_CANCEL_SECONDS = 3  # for the agent to end its turn by itself
_NEEDS_AN_ARGUMENT = "Most agents speak ACP only with an argument, such as --acp."


class _AgentProcess(Child):
    """What is said to it joins its output, between whole lines."""

    def __init__(self, turn: Turn, line_limit: int) -> None:
        super().__init__()
        self.conversation = Conversation(turn, self._say)
        self._line_limit = line_limit
        self._unfinished = bytearray()
        self._talking: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._talking = asyncio.create_task(self._talk())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            return super().pipe_data_received(fd, data)
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = self._take_unfinished() + end + b"\n"
            super().pipe_data_received(1, line)
            if isinstance(message := load(line), dict):
                self.conversation.hear(message)
        self._unfinished += rest
        if len(self._unfinished) > self._line_limit:  # which ends the run
            super().pipe_data_received(1, self._take_unfinished())
        return None

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            if self._unfinished:
                super().pipe_data_received(1, self._take_unfinished())
            self.conversation.hear(None)
        super().pipe_connection_lost(fd, exc)

    async def interrupt(self) -> bytes:
        """Cancel the turn first, so that the agent can stop its tools and save its session."""
        self._find_descendants()
        if self.conversation.cancel():
            await until(lambda: self.conversation.is_complete or self.exit_code is not None, GRACE_SECONDS)
        self._input.close()
        return await super().interrupt()

    async def close(self) -> None:
        if self._talking:
            self._talking.cancel()
        await super().close()

    @property
    def _input(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def _take_unfinished(self) -> bytes:
        line, self._unfinished = bytes(self._unfinished), bytearray()
        return line

    def _say(self, message: Json) -> None:
        if not self._input.is_closing():
            line = dump(message).encode() + b"\n"
            self._input.write(line)
            super().pipe_data_received(1, line)

    async def _talk(self) -> None:
        """An agent is a server, and some go on when their input has closed."""
        await self.conversation.hold()
        self._find_descendants()
        self._input.close()
        await until(lambda: self.exit_code is not None, GRACE_SECONDS / 2)
        await self.terminate()
        self.kill()


class AcpAgent(Command):
    takes_answers = True

    def __init__(self, arguments: Sequence[str], turn: Turn, *, line_limit: int, details: bool) -> None:
        super().__init__(arguments, details=details)
        self.agent = "acp"
        self._turn = turn
        self._environment = asking_environment(arguments, turn.permits)
        self._line_limit = line_limit
        self._conversation: Conversation | None = None
        self._gives_up_at = inf
        self._has_cautioned = False

    @property
    def _is_complete(self) -> bool:
        return bool(self._conversation and self._conversation.is_complete)

    @property
    def caution(self) -> str | None:
        return self._conversation.caution if self._conversation else None

    @property
    def times_its_own_silence(self) -> bool:  # type: ignore[override]
        """Waiting for a person is not silence."""
        return bool(self._conversation and self._conversation.is_asking)

    @property
    def silence_hint(self) -> str | None:
        if self._conversation and not self._conversation.is_greeted:
            return f"It has not answered yet. {_NEEDS_AN_ARGUMENT}"
        return super().silence_hint

    def take_remarks(self) -> list[str]:
        """Its standard error is a server's log, which matters only if it exits in mid-turn."""
        is_unexplained = self._child and self._child.exit_code is not None and not self._is_complete
        remarks = super().take_remarks() if self._details or is_unexplained else []
        if self.caution and not self._has_cautioned:
            self._has_cautioned = True
            remarks.append(self.caution)
        return remarks

    async def answer(self, run_id: str, stage: str, value: Any) -> None:
        self.choose(stage, value)

    def choose(self, stage: str, answer: object) -> None:
        assert self._conversation
        self._conversation.answer(stage, answer)

    def lose_viewers(self) -> None:
        self._turn.asks_viewers = False
        if self._conversation:
            self._conversation.give_up_if_unattended()

    def wind_down(self, reason: str | None) -> bool:
        if not (conversation := self._conversation):
            return False
        self._gives_up_at = min(self._gives_up_at, time.monotonic() + _CANCEL_SECONDS)
        why = {REASON: reason} if reason else None
        return conversation.is_complete or (conversation.cancel(why) and time.monotonic() < self._gives_up_at)

    async def _start(self) -> Child:
        process = _AgentProcess(self._turn, self._line_limit)
        self._conversation, self._gives_up_at = process.conversation, inf
        return await process.start(self._arguments, PIPE, self._environment | os.environ)

    async def _release(self, child: Child, *, stop: bool) -> None:
        """All that the agent started ends with it, since nothing could reach it afterwards."""
        await super()._release(child, stop=True)

    def _ending(self, child: Child, position: Position) -> EndOfInput | None:
        """Once the turn is over, its process is ours to end, and so its exit code says nothing."""
        assert self._conversation
        if problem := self._conversation.problem:
            return EndOfInput(f"{self.name} {problem}.", code="local_error")
        if position.settled or self._conversation.is_complete:
            return None
        ending = super()._ending(child, position)
        if not self._conversation.is_greeted:
            said = f"{self.name} ended without a word of the Agent Client Protocol. {_NEEDS_AN_ARGUMENT}"
            return EndOfInput(said, code="local_error")
        if ending and ending.code:
            return ending
        return EndOfInput(f"{self.name} exited in the middle of its turn.", code="no_result")
