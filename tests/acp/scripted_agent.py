"""An agent on the protocol's own package. Its prompt lists what it does, and it logs what it is told."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import acp
from acp import schema

COMMAND = "touch made.txt\necho 'WHOLE \x1b[8mCOMMAND'"
OPTIONS = [
    schema.PermissionOption(option_id="no", name="Reject", kind="reject_once"),
    schema.PermissionOption(option_id="always", name="Always allow WHOLE", kind="allow_always"),
    schema.PermissionOption(option_id="once", name="Allow", kind="allow_once"),
]
MODES = [
    schema.SessionMode(id="auto", name="Auto"),
    schema.SessionMode(id="careful", name="Careful", description="Asks before every change"),
]


def log(line):
    with Path("log").open("a") as file:
        print(line, file=file)


class Agent:
    def on_connect(self, client):
        self.client, self.cancelled = client, asyncio.Event()

    async def initialize(self, **_):
        return schema.InitializeResponse(protocol_version=1)

    async def new_session(self, cwd, **_):
        assert cwd == os.getcwd()
        modes = schema.SessionModeState(current_mode_id="auto", available_modes=MODES)
        return schema.NewSessionResponse(session_id="s", modes=None if "--no-modes" in sys.argv else modes)

    async def set_session_mode(self, mode_id, **_):
        if "--fixed-mode" in sys.argv:
            raise acp.RequestError(-32603, "The mode is fixed")
        log(f"mode {mode_id}")

    async def cancel(self, **_):
        log("cancel")
        self.cancelled.set()

    async def prompt(self, prompt, **_):
        for number, step in enumerate(prompt[0].text.split()):
            await self.do(str(number), step)
            if self.cancelled.is_set():
                cost = schema.Cost(amount=7, currency="USD")
                await self.client.session_update("s", schema.UsageUpdate(used=1, size=2, cost=cost))
                return schema.PromptResponse(stop_reason="cancelled")
        text = schema.TextContentBlock(text="Finished.")
        await self.client.session_update("s", schema.AgentMessageChunk(content=text))
        return schema.PromptResponse(stop_reason="end_turn")

    async def do(self, call_id, step):
        kind = "edit" if step == "edit" else "execute"
        call = schema.ToolCallStart(
            tool_call_id=call_id, title="A title", kind=kind, raw_input={"command": COMMAND}
        )
        await self.client.session_update("s", call)
        if step == "die":
            print("Out of memory", file=sys.stderr, flush=True)
            os._exit(7)
        elif step == "quit":
            os._exit(0)
        elif step == "spend":
            cost = schema.Cost(amount=5, currency="USD")
            await self.client.session_update("s", schema.UsageUpdate(used=1, size=2, cost=cost))
        elif step == "flood":
            sys.stderr.write(("noise " * 20 + "\n") * 20_000)
        elif step == "write":
            [refusal] = await asyncio.gather(
                self.client.write_text_file(session_id="s", path="/x", content=""), return_exceptions=True
            )
            log(f"write {refusal.code}")
        elif step in ("work", "hang"):
            tool = subprocess.Popen(
                [sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True
            )
            log(f"tool {tool.pid}")
            await (self.cancelled if step == "work" else asyncio.Event()).wait()
        else:
            asked = schema.ToolCallUpdate(tool_call_id=call_id)
            reply = await self.client.request_permission(session_id="s", tool_call=asked, options=OPTIONS)
            log(f"{kind} {getattr(reply.outcome, 'option_id', 'cancelled')}")
        await self.client.session_update(
            "s", schema.ToolCallProgress(tool_call_id=call_id, status="completed")
        )


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
