"""`agent-progress run`"""

import shutil
from typing import Unpack

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given, settings_from
from progress_adapters.cli.showing import show

_PARALLEL_FROM_A_FILE = 8


@click.command(
    short_help="Start a command and watch its output.", context_settings={"allow_interspersed_args": False}
)
@click.argument("command", metavar="[-- CMD...]", nargs=-1)
@click.option(
    "--job", "jobs", metavar="NAME=COMMAND", multiple=True, help="A shell command to run beside the others."
)
@click.option(
    "--jobs", "jobs_files", metavar="FILE", multiple=True, help="A file with one NAME=COMMAND a line."
)
@click.option(
    "--parallel",
    type=click.IntRange(min=1),
    metavar="COUNT",
    help=f"How many jobs run at once. By default {_PARALLEL_FROM_A_FILE} with --jobs, and else all.",
)
@options.cap_options
@click.option(
    "--wait/--no-wait", default=True, help="Let the command finish, or stop it soon after its first run."
)
@options.output_options
@options.keep_option
@options.rule_options
@options.clock_options
def run(command: tuple[str, ...], jobs: tuple[str, ...], **given: Unpack[Given]) -> None:
    """Start CMD, or several jobs, and watch standard output. Quitting ends them and their children.

    \b
    Examples:
      agent-progress run -- python agent.py
      agent-progress run --strict -- claude -p "fix the tests" --output-format stream-json --verbose
      agent-progress run -- sh -c 'codex exec --json "fix the tests" && pytest'
      agent-progress run --job lint='codex exec --json "lint"' --job docs='python agent.py'
      agent-progress run --jobs jobs.txt --parallel 4 --max-cost 5 --timeout 15m
    """
    from progress_adapters.cli.jobs import scripts_of
    from progress_adapters.sources.command import Command

    if bool(command) == bool(jobs or given["jobs_files"]):
        both = ", not both" * bool(command)
        raise CallError(f"Give a command after --, or jobs with --job NAME=COMMAND or --jobs FILE{both}.")
    if command and shutil.which(command[0]) is None:
        raise CallError(f"Cannot start {command[0]}: it was not found, or is not executable.")
    details = given["tool_details"]
    if given["jobs_files"]:
        given["parallel"] = given["parallel"] or _PARALLEL_FROM_A_FILE
    scripts = scripts_of(jobs, given["jobs_files"])
    sources = [Command.in_shell(*job, details=details) for job in scripts.items()]
    show(sources or [Command(command, details=details)], settings_from(given), given)
