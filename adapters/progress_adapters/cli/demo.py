"""`agent-progress demo`"""

import sys
from dataclasses import replace
from typing import Unpack

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given, settings_from
from progress_adapters.cli.showing import chosen_format, show
from progress_adapters.extras import needing
from progress_adapters.sources.base import Request
from progress_adapters.sources.choosing import source_at
from progress_adapters.sources.scenarios import ALL_SCENARIOS, DISCLAIMER, SEVERAL, Products


@click.command(short_help="Play a made-up product search.")
@click.argument(
    "scenario", metavar="[SCENARIO]", type=click.Choice([*ALL_SCENARIOS, "several"]), default="normal"
)
@click.option("--http", is_flag=True, help="Start a server on loopback, and watch the scenario through it.")
@options.output_options
@options.rule_options
@options.clock_options
def demo(scenario: str, http: bool, **given: Unpack[Given]) -> None:
    """Play a product search through the real parser. Its data is made up.

    \b
    Scenarios:
      normal          three stages, then a validated product list
      tool-failure    the query fails
      duplicates      events arrive twice
      split           chunks end inside Chinese characters
      merged          many frames arrive in one chunk
      truncated       the stream is cut inside the result
      parallel        nested stages at once, with a retry
      needs-input     the agent asks for approval
      question        it waits for your yes or no, in the terminal view
      cancelled       the server stops the run
      invalid-result  the result fails validation
      several         five of these at once

    \b
    Examples:
      agent-progress demo truncated
      agent-progress demo --http --format json
    """
    from progress_adapters.display.showing import has_terminal
    from progress_adapters.sources.demo import Demo

    settings = settings_from(given)
    settings = replace(settings, options={"result_type": Products, **settings.options})
    # A saved page shows times and replays at their pace.
    saves_page = given["format"] == "html" or any(output.startswith("html=") for output in given["output"])
    paced = saves_page or (sys.stdout is not None and sys.stdout.isatty())
    names = SEVERAL if scenario == "several" else [scenario]
    if not http:
        asks = scenario == "question" and chosen_format(given) == "tui" and has_terminal()
        show([Demo(name, paced=paced, asks=asks) for name in names], settings, given, DISCLAIMER)
    with needing("serve", "--http", CallError):
        from progress_adapters.web.server import demo_server
    with demo_server() as url:
        urls = [f"{url}/demo/{name}{'' if paced else '?paced=0'}" for name in names]
        show([source_at(each, Request(use_proxy=False)) for each in urls], settings, given, DISCLAIMER)
