"""`agent-progress run`"""

import shutil
from typing import Any

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import settings_from
from progress_adapters.cli.showing import show


@click.command(
    short_help="Start a command and watch its output.", context_settings={"allow_interspersed_args": False}
)
@click.argument("command", metavar="-- CMD...", nargs=-1, required=True)
@options.output_options
@options.rule_options
@options.clock_options
def run(command: tuple[str, ...], **given: Any) -> None:
    """Start CMD and watch its standard output. Quitting ends it and its children.

    \b
    Examples:
      agent-progress run -- python agent.py
      agent-progress run --strict -- claude -p "fix the tests" --output-format stream-json --verbose
    """
    from progress_adapters.sources.command import Command

    if shutil.which(command[0]) is None:
        raise CallError(f"Cannot start {command[0]}: it was not found, or is not executable.")
    show([Command(command)], settings_from(given), given)
