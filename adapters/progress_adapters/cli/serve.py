"""`agent-progress serve`"""

import re
import sys
from typing import TYPE_CHECKING, Unpack

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given, settings_from
from progress_adapters.cli.sources import sources_from, with_directories_listed
from progress_adapters.extras import needing
from progress_adapters.stores import is_store_url
from progress_adapters.watching.feed import Settings

if TYPE_CHECKING:
    from progress_adapters.web.catalog import Catalog


@click.command(short_help="Show runs in a browser, and serve them over HTTP.")
@click.argument("locations", metavar="[SOURCE...]", nargs=-1)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address. Any but loopback needs a token."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free port."
)
@click.option("--token", envvar="AGENT_PROGRESS_TOKEN", show_envvar=True, help="Ask every request for this.")
@click.option(
    "--allow-origin", "origins", metavar="ORIGIN", multiple=True, help="Let this site's pages use the runs."
)
@click.option(
    "--allow-control", is_flag=True, help="Let viewers stop a store's runs and answer their questions."
)
@options.rule_options
@options.clock_options
@options.request_options
def serve(
    locations: tuple[str, ...],
    host: str,
    port: int,
    token: str | None,
    origins: tuple[str, ...],
    allow_control: bool,
    **given: Unpack[Given],
) -> None:
    """Serve a web page that shows the runs of each SOURCE, and their views and events for other frontends.
    With no source, the page plays the demo scenarios.

    \b
    Examples:
      agent-progress serve
      python agent.py | agent-progress serve -
      agent-progress serve recordings/ --allow-origin http://localhost:5173
      agent-progress serve http://localhost:8000/stream -d '{"input": "2 + 3"}'
      agent-progress serve redis://localhost/0
      agent-progress serve sqlite:///runs.db --allow-control
    """
    with needing("serve", "serve", CallError):
        from progress_adapters.web import server
        from progress_adapters.web.access import Access, is_loopback, origin_of
        from progress_adapters.web.demo_runs import DemoRuns
        from progress_adapters.web.source_runs import SourceRuns
    if token is None and not is_loopback(host):
        raise CallError(f"--host {host} is not loopback, so it needs --token or AGENT_PROGRESS_TOKEN.")
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise CallError("--token takes ASCII letters, digits and punctuation, without spaces.")
    if allow_control and not any(map(is_store_url, locations)):
        raise CallError(
            "--allow-control needs a store's URL, since only a store leads back to a run's worker."
        )
    try:
        sites = [origin_of(origin, "--allow-origin") for origin in origins]
    except ValueError as error:
        raise CallError(str(error)) from error
    access = Access(token=token, origins=sites, control=allow_control)
    settings = settings_from(given)
    relay = _relay(locations, settings) if any(map(is_store_url, locations)) else None
    sources = sources_from(() if relay else with_directories_listed(locations), given)
    try:
        listener = server.listen(host, port)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CallError(f"Cannot listen on {host}, port {port}: {cause}.") from error
    with listener:
        url = server.url_of(listener)
        runs = relay or (SourceRuns(sources, settings) if sources else DemoRuns(settings, url, token))
        try:
            click.echo(f"Serving on {url}")
            if token:
                click.echo(
                    "The page asks for your token. To skip that, add /?token= and the token.", err=True
                )
            server.serve(listener, runs, access)
        except KeyboardInterrupt:
            sys.exit(130)


def _relay(locations: tuple[str, ...], settings: Settings) -> "Catalog":
    if len(locations) > 1:
        raise CallError("A store's URL makes the server a relay, which takes no other source.")
    try:
        from progress_adapters.web.store_runs import StoreRuns

        return StoreRuns(locations[0], settings)
    except (ValueError, ConnectionError, ModuleNotFoundError) as error:
        raise CallError(str(error)) from error
