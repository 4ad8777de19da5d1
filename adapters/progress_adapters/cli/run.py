"""`agent-progress run`"""

import re
import shutil
from collections.abc import Sequence
from typing import Any

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import settings_from
from progress_adapters.cli.showing import show


@click.command(
    short_help="Start a command and watch its output.", context_settings={"allow_interspersed_args": False}
)
@click.argument("command", metavar="[-- CMD...]", nargs=-1)
@click.option(
    "--job", "jobs", metavar="NAME=COMMAND", multiple=True, help="A shell command to run beside the others."
)
@click.option(
    "--wait/--no-wait", default=True, help="Let the command finish, or stop it soon after its first run."
)
@options.output_options
@options.keep_option
@options.rule_options
@options.clock_options
def run(command: tuple[str, ...], jobs: tuple[str, ...], **given: Any) -> None:
    """Start CMD, or every --job at once, and watch standard output. Quitting ends them and their children.

    \b
    Examples:
      agent-progress run -- python agent.py
      agent-progress run --strict -- claude -p "fix the tests" --output-format stream-json --verbose
      agent-progress run -- sh -c 'codex exec --json "fix the tests" && pytest'
      agent-progress run --job lint='codex exec --json "lint"' --job docs='python agent.py'
    """
    from progress_adapters.sources.command import Command

    if bool(command) == bool(jobs):
        raise CallError(f"Give a command after --, or --job NAME=COMMAND{', not both' * bool(jobs)}.")
    if command and shutil.which(command[0]) is None:
        raise CallError(f"Cannot start {command[0]}: it was not found, or is not executable.")
    details = given["tool_details"]
    sources = [Command.in_shell(*job, details=details) for job in _scripts(jobs).items()]
    show(sources or [Command(command, details=details)], settings_from(given), given)


def _scripts(jobs: Sequence[str]) -> dict[str, str]:
    """Each job's shell command, by its name."""
    scripts: dict[str, str] = {}
    for number, job in enumerate(jobs, 1):
        name, _, script = job.partition("=")
        if not (re.fullmatch(r"\w[\w ./:+-]{0,59}", name) and script.strip()):  # it may hold a key
            raise CallError(f"--job number {number} is not NAME=COMMAND with a short name, as in lint='…'.")
        if name in scripts:
            raise CallError(f"--job: two jobs are named {name}.")
        scripts[name] = script
    return scripts
