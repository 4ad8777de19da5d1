"""The `agent-progress` command."""

from typing import Any

import click

from progress_adapters.cli.acp import acp
from progress_adapters.cli.check import check
from progress_adapters.cli.demo import demo
from progress_adapters.cli.run import run
from progress_adapters.cli.runs import answer, delete, runs, stop
from progress_adapters.cli.schema import schema
from progress_adapters.cli.serve import serve
from progress_adapters.cli.watch import watch
from progress_adapters.credentials import secrets_of_this_process


class _MaskingGroup(click.Group):
    """The message for a wrong call may quote any argument."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException as error:
            error.message = secrets_of_this_process().masked(error.message)  # type: ignore[misc]
            raise


@click.group(
    cls=_MaskingGroup,
    commands=[watch, run, acp, demo, check, serve, runs, stop, answer, delete, schema],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="agent-progress")
def main() -> None:
    """Show which step an agent is at, which step failed, and whether its result really arrived.

    \b
    Examples:
      agent-progress demo
      cat stream.sse | agent-progress watch -
      agent-progress watch http://localhost:8000/stream -d '{"input": "2 + 3"}'
      agent-progress run -- codex exec --json "fix the tests"

    \b
    Exit codes:
      0 succeeded   1 failed      2 wrong call   3 incomplete
      4 needs input 5 cancelled   6 not saved    130 Ctrl-C
    """
