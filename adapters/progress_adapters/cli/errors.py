"""A wrong call gets one line and exit code 2."""

import click


class CallError(click.ClickException):
    exit_code = 2


class ClosedPipeError(click.ClickException):
    exit_code = 141  # what a shell reports for SIGPIPE


def missing_extra(extra: str, feature: str) -> CallError:
    return CallError(
        f'{feature} needs the [{extra}] extra of agent-progress. In its checkout: pip install ".[{extra}]"'
    )
