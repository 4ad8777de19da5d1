"""`agent-progress acp`"""

import shutil
import sys
from functools import partial
from typing import Unpack

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given, settings_from
from progress_adapters.cli.showing import chosen_format, show
from progress_adapters.extras import needing
from progress_adapters.watching.session import Output
from progress_core import Limits
from progress_core.dialects.agents.acp_calls import LABELS


@click.command(short_help="Give a prompt to an ACP agent, and answer its questions.")
@click.argument("prompt")
@click.argument("agent", metavar="-- AGENT...", nargs=-1)
@click.option(
    "--permit",
    "permits",
    type=click.Choice([*LABELS, "all"]),
    metavar="KIND",
    multiple=True,
    help=f"Allow each call of this kind: {', '.join(LABELS)}, or all.",
)
@options.cap_options
@options.output_options
@options.keep_option
@options.rule_options
@options.clock_options
def acp(prompt: str, agent: tuple[str, ...], permits: tuple[str, ...], **given: Unpack[Given]) -> None:
    """Start AGENT, which speaks the Agent Client Protocol, and send it PROMPT. With -, that is piped in.

    What the agent wants to run or change is asked in the terminal, or through the store with --keep.

    \b
    Examples:
      agent-progress acp "Fix the tests" -- gemini --acp
      agent-progress acp --permit edit --keep runs.db "Fix the tests" -- claude-agent-acp
    """
    if not agent or shutil.which(agent[0]) is None:
        problem = f"Cannot start {agent[0]}: it was not found, or is not executable. " if agent else ""
        raise CallError(f'{problem}Give a prompt and then the agent: acp "Fix the tests" -- gemini --acp')
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    if not prompt.strip():
        raise CallError("The prompt is empty.")
    with needing("acp", "agent-progress acp", CallError):
        from progress_adapters.sources.acp.agent import AcpAgent
        from progress_adapters.sources.acp.conversation import Turn
    from progress_adapters.cli.asking import LineAsker, has_keyboard
    from progress_adapters.display.showing import has_terminal

    in_tui = chosen_format(given) == "tui" and has_terminal()
    by_line = not in_tui and has_keyboard()
    turn = Turn(prompt, permits, asks_in_terminal=in_tui or by_line, asks_viewers=given["keep"] is not None)
    settings = settings_from(given | {"wait": True})
    line_limit = (settings.options["limits"] or Limits()).frame_bytes
    source = AcpAgent(agent, turn, line_limit=line_limit, details=given["tool_details"])
    askers = [Output("standard error", partial(LineAsker, source.choose))] if by_line else []
    show([source], settings, given, more_outputs=askers)
