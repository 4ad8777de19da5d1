"""`agent-progress schema`"""

import json
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

import click
from pydantic import Field, TypeAdapter, create_model

from progress_adapters.cli.showing import output_errors
from progress_core import RunView
from progress_core.events import DATA_MODELS

_NotNull = Annotated[Any, Field(json_schema_extra={"not": {"type": "null"}})]


@click.command(short_help="Print the JSON Schema of the view or the events.")
@click.argument("subject", type=click.Choice(["view", "events"]), default="view")
def schema(subject: str) -> None:
    """Print the JSON Schema of the view, or of an event in its envelope.

    \b
    Examples:
      agent-progress schema > view.schema.json
      agent-progress schema events
    """
    body = RunView.model_json_schema(mode="serialization") if subject == "view" else _envelope_schema()
    with output_errors():
        click.echo(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **body}, indent=2))


def _envelope_schema() -> dict[str, Any]:
    any_envelope: Any = reduce(or_, map(_envelope, DATA_MODELS))
    return TypeAdapter(any_envelope).json_schema()


def _envelope(name: str) -> Any:
    fields: dict[str, Any] = {
        "id": (int | str | None, None),
        "event": (Literal[name], ...),
        "data": (_NotNull if name == "result" else DATA_MODELS[name], ...),
        "run": (str | None, None),
        "at": (float | None, None),
    }
    return create_model(f"{name.title()}Envelope", **fields)
