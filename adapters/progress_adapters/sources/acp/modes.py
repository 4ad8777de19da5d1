"""Several agents act unasked in the mode that they start in. This is how each is made to ask."""

import json
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from subprocess import DEVNULL
from tempfile import TemporaryFile

from progress_core.dialects.agents.acp_answer import CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE
from progress_core.dialects.agents.flags import agent_of
from progress_core.dialects.json_dialect import Json, fields
from progress_core.json_values import load

# Of Codex, of Claude Code and Gemini CLI, and of Copilot CLI.
_ASKING_MODES = "read-only", "default", "https://agentclientprotocol.com/protocol/session-modes#agent"
_SAYS_IT_ASKS = re.compile(r"always ask|(asks?|prompts?) (for|before)|requires? approval", re.IGNORECASE)
_OPENCODE_TOOLS = {"execute": "bash", "edit": "edit", "fetch": "webfetch"}


def asking_environment(arguments: Sequence[str], permits: Collection[str]) -> dict[str, str]:
    """opencode has no such mode. Its last matching rule wins, so ours repeat what the user's own deny."""
    tools = [tool for kind, tool in _OPENCODE_TOOLS.items() if not {kind, "all"} & set(permits)]
    if not tools:
        return {}
    own = _opencodes_rules(arguments)
    # A key of the user's would be merged with theirs, and keep their order. A new one comes last.
    asked = {f"{tool}*": _asking_rules(tool, own) for tool in tools}
    # It does not pass a sub-agent's request on, and would wait for ever.
    return {"OPENCODE_PERMISSION": json.dumps({**asked, "task*": "deny"})}


def _opencodes_rules(arguments: Sequence[str]) -> Json:
    """Only opencode knows which of its many files apply."""
    if agent_of(arguments) != "opencode" or "acp" not in arguments:
        return {}
    command = [shutil.which(arguments[0]) or arguments[0], *arguments[1 : arguments.index("acp")]]
    with TemporaryFile() as output, suppress(OSError):  # it may cut what it writes to a pipe
        subprocess.run([*command, "debug", "config"], stdin=DEVNULL, stdout=output, stderr=DEVNULL)
        output.seek(0)
        return fields(fields(load(output.read())).get("permission"))
    return {}


def _asking_rules(tool: str, own: Json) -> dict[str, str]:
    rules = {"*": "ask"}
    for rule in (rule for tools, rule in own.items() if fnmatchcase(tool, tools)):
        for pattern, action in (rule if isinstance(rule, dict) else {"*": rule}).items():
            rules.pop(pattern, None)
            rules[pattern] = "deny" if action == "deny" else "ask"
    return rules


def mode_change(session: Json) -> tuple[str, Json] | None:
    """The method and parameters that put a new session into its mode that asks, unless it is in it."""
    mode, option = _asking_mode(session), _mode_option(session)
    if mode is None:
        return None
    if modes := session.get("modes"):
        return None if modes["currentModeId"] == mode["id"] else ("session/set_mode", {"modeId": mode["id"]})
    if option["currentValue"] == mode["id"]:
        return None
    return "session/set_config_option", {"configId": option["id"], "value": mode["id"]}


def caution_for(agent: object, session: Json) -> str | None:
    """What the user should know, unless the agent is sure to ask."""
    mode = _asking_mode(session)
    if mode and (agent in (CLAUDE, CODEX, COPILOT, GEMINI) or _says_it_asks(mode)):
        return None
    if agent == OPENCODE:
        return "opencode has no mode that asks: it asks only what OPENCODE_PERMISSION tells it to."
    return "This agent has no mode that is known to ask, so it may act unasked."


def _asking_mode(session: Json) -> Json | None:
    values = _mode_option(session).get("options") or ()
    modes: list[Json] = fields(session.get("modes")).get("availableModes") or [
        value | {"id": value["value"]} for value in values if "value" in value
    ]
    known = (mode for known_id in _ASKING_MODES for mode in modes if mode["id"] == known_id)
    return next(known, None) or next(filter(_says_it_asks, modes), None)


def _mode_option(session: Json) -> Json:
    return next((each for each in session.get("configOptions") or () if each.get("category") == "mode"), {})


def _says_it_asks(mode: Json) -> bool:
    """From its first word, since "Edit freely; ask before going online" does not."""
    return bool(_SAYS_IT_ASKS.match(mode.get("description") or ""))
