"""A wrong call gets one line and exit code 2."""

import click

from progress_adapters.credentials import secrets_of_this_process


class CallError(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        return secrets_of_this_process().masked(self.message)


class ClosedPipeError(click.ClickException):
    exit_code = 141  # what a shell reports for SIGPIPE
