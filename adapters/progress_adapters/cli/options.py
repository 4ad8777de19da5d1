"""The options that commands share."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import LIMIT_NAMES
from progress_adapters.literal import one_line
from progress_adapters.renderers import FORMATS

F = TypeVar("F", bound=Callable[..., Any])

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
_PERIOD = r"([0-9]+(?:\.[0-9]+)?) ?([smhd])(?:ec|in)? ?"


class _Positive(click.types.FloatParamType):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        return number if 0 < number < 1e9 else self.fail(f"{value} is not a number above zero.", param, ctx)


class _Duration(_Positive):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        if re.fullmatch(f"(?:{_PERIOD})+", text):
            text = str(sum(float(number) * SECONDS_IN[unit] for number, unit in re.findall(_PERIOD, text)))
        try:
            return super().convert(text, param, ctx)
        except click.BadParameter:
            self.fail(f"{value} is not a number of seconds above zero, or a time such as 15m.", param, ctx)


POSITIVE, _DURATION = _Positive(), _Duration()


def labels_in(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The callback of `--label`."""
    if not given:
        return {}
    from progress_adapters.stores.summary import checked_labels

    labels = dict(pair.partition("=")[::2] for pair in given)
    if len(labels) < len(given) or not all("=" in pair for pair in given):
        raise CallError("--label takes NAME=VALUE, such as user=u1, and each name once.")
    try:
        return checked_labels(labels)
    except ValueError as error:
        raise CallError(one_line(f"--label: {error}")) from None


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


output_options = _together(
    click.option(
        "-f",
        "--format",
        type=click.Choice(["tui", *FORMATS]),
        help="The output. By default tui on a terminal, and plain elsewhere.",
    ),
    click.option(
        "-o", "--output", metavar="FORMAT=FILE", multiple=True, help="Also write this format to a file."
    ),
    click.option("--otel", is_flag=True, help="Send each run to an OpenTelemetry collector, as a trace."),
    click.option("--stay", is_flag=True, help="Keep the TUI open after the runs end."),
    click.option("--timings", is_flag=True, help="Put times in the json, ndjson and events formats."),
    click.option(
        "--record", metavar="FILE", help="Keep the raw stream in a new file. For several, name a directory."
    ),
)
keep_option = _together(
    click.option(
        "--keep",
        metavar="STORE",
        help="Keep each run in a store, such as sqlite:///runs.db, and obey its stops.",
    ),
    click.option("--title", metavar="TEXT", help="The title under which --keep lists each run."),
    click.option(
        "--label",
        "labels",
        metavar="NAME=VALUE",
        multiple=True,
        callback=labels_in,
        help="Label each kept run.",
    ),
)
stream_options = _together(
    click.option(
        "--dialect", metavar="NAME", help="The protocol, module:Name or file.py:Name. Recognised by default."
    ),
    click.option(
        "--stages", metavar="A,B,C", help="Show these from the start, and reject other top-level stages."
    ),
    click.option("--text-from", metavar="NODE", multiple=True, help="A LangGraph node whose text counts."),
    click.option("--result-schema", metavar="FILE", help="A JSON Schema that the result must satisfy."),
    click.option("--result-model", metavar="MODULE:CLASS", help="A type that the result must satisfy."),
    click.option("--limit", metavar="NAME=VALUE", multiple=True, help=f"Set {', '.join(LIMIT_NAMES)}."),
)
rule_options = _together(
    stream_options,
    click.option("--strict", is_flag=True, help="A run with any warning cannot succeed."),
    click.option("--allow", metavar="CODE", multiple=True, help="A warning that --strict lets pass."),
    click.option("--tool-details", is_flag=True, help="Show tools' arguments, and why they failed."),
)
clock_options = _together(
    click.option(
        "--timeout", type=_DURATION, metavar="TIME", help="Give up after this long: 90, 15m, 1h30m."
    ),
    click.option(
        "--idle-timeout", type=_DURATION, metavar="TIME", help="Allow this long with no byte at all."
    ),
)
cap_options = _together(
    click.option(
        "--max-cost", type=POSITIVE, metavar="USD", help="Stop all once the reported cost passes this."
    ),
    click.option(
        "--max-tokens", type=click.IntRange(min=1), metavar="COUNT", help="The same for tokens, in and out."
    ),
)
request_options = _together(
    click.option(
        "-X", "--request", "method", metavar="METHOD", help="The HTTP method. POST with -d, else GET."
    ),
    click.option("-H", "--header", metavar="'NAME: VALUE'", multiple=True, help="Add an HTTP header."),
    click.option(
        "-d",
        "--data",
        metavar="BODY",
        multiple=True,
        help="The request's body, or @FILE. JSON is sent as JSON.",
    ),
)
