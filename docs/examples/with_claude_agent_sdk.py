"""A Claude Agent SDK query in the live view. It needs a Claude account; CLAUDE_CLI may name another CLI."""

import os

from claude_agent_sdk import ClaudeAgentOptions, query

from progress_adapters import show

options = ClaudeAgentOptions(include_partial_messages=True, cli_path=os.environ.get("CLAUDE_CLI"))
view = show(query(prompt="What is in this folder?", options=options))
raise SystemExit(view.status != "succeeded")
