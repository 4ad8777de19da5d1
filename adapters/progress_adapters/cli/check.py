"""`agent-progress check`"""

import json
import sys
from contextlib import suppress
from typing import Unpack

import click

from progress_adapters.cli import options
from progress_adapters.cli.settings import Given, settings_from
from progress_adapters.cli.showing import output_errors
from progress_adapters.cli.sources import sources_from


@click.command(short_help="Report what is wrong with a producer's stream.")
@click.argument("location", metavar="SOURCE")
@click.option("-f", "--format", type=click.Choice(["plain", "json"]), default="plain", help="The output.")
@options.stream_options
@options.clock_options
@options.request_options
def check(location: str, **given: Unpack[Given]) -> None:
    """Report each fault of the stream at SOURCE, a URL, a file or -, with its frame and its fix.

    Exits 0 if there is none, and 1 otherwise. A run that fails can still be a sound stream.

    \b
    Examples:
      agent-progress check run.jsonl
      python agent.py | agent-progress check - --format json
      agent-progress check http://localhost:8000/search -d '{"query": "lamps"}'
    """
    from progress_adapters.checking.report import Report

    (source,) = sources_from([location], given)
    report = Report(source, settings_from(given))
    with suppress(KeyboardInterrupt):
        report.make()
    text = json.dumps(report.as_json()) if given["format"] == "json" else "\n".join(report.as_text())
    with output_errors():
        click.echo(text.encode(sys.stdout.encoding if sys.stdout else "utf-8", "backslashreplace"))
    sys.exit(int(bool(report.problems)) if report.is_complete else 130)
