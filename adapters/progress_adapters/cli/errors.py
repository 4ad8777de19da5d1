"""A wrong call gets one line and exit code 2."""

import click


class CallError(click.ClickException):
    exit_code = 2


class ClosedPipeError(click.ClickException):
    exit_code = 141  # what a shell reports for SIGPIPE
