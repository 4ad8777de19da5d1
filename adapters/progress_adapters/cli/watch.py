"""`agent-progress watch`"""

from typing import TYPE_CHECKING, Unpack, cast

import click

from progress_adapters.cli import options
from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given, settings_from
from progress_adapters.cli.showing import show
from progress_adapters.cli.sources import sources_from, with_directories_listed
from progress_adapters.credentials import is_url

if TYPE_CHECKING:
    from progress_adapters.sources.store import StoreSource


@click.command(short_help="Watch a URL, a file, a directory or standard input.")
@click.argument("locations", metavar="SOURCE...", nargs=-1, required=True)
@options.output_options
@options.keep_option
@options.rule_options
@options.clock_options
@options.request_options
@click.option(
    "--speed", type=options.POSITIVE, help="Replay a timed file at its own pace (1), or faster (10)."
)
@click.option(
    "--wait/--no-wait", default=None, help="Read on even after an SSE run, or stop soon after the first run."
)
def watch(locations: tuple[str, ...], speed: float | None, **given: Unpack[Given]) -> None:
    """Watch each SOURCE: a URL, a file, a directory of recordings, or - for standard input.

    \b
    Examples:
      cat stream.sse | agent-progress watch -
      agent-progress watch run.jsonl --format json --result-schema products.json
      agent-progress watch http://localhost:8000/runs/7 --record run.sse
      agent-progress watch http://localhost:8000/stream -d '{"input": "2 + 3"}'
    """
    if given["wait"] is not None and any(map(is_url, locations)):
        raise CallError("--wait and --no-wait are for a file or a pipe. A URL is read until its run ends.")
    sources = sources_from(with_directories_listed(locations), given)
    if speed:
        from progress_adapters.sources.paced import Paced

        if any(map(is_url, locations)):
            raise CallError("--speed replays files. A URL has a pace of its own.")
        sources = [Paced(source, speed) for source in sources]
    if given["format"] in ("markdown", "html") and not given["timeout"]:  # these write only at the end
        for source in sources:
            if source.is_endless:
                cast("StoreSource", source).end_with_its_runs()
    show(sources, settings_from(given), given)
