"""Turn options into the settings of a watch."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from progress_adapters.cli import loading
from progress_adapters.cli.errors import CallError
from progress_adapters.credentials import secrets_in_environment
from progress_adapters.watching.feed import Settings
from progress_core import Limits, RunState

LIMIT_NAMES = [field.name for field in dataclasses.fields(Limits)]


def settings_from(given: dict[str, Any]) -> Settings:
    """From `rule_options` and `clock_options`, or those of them that the command has."""
    options: dict[str, Any] = {name: given.get(name, False) for name in ("strict", "tool_details")}
    options["allow"] = given.get("allow", ())
    options["text_from"] = given.get("text_from") or None
    options["limits"] = _limits(given.get("limit", ()))
    if given.get("dialect") is not None:
        options["dialect"] = loading.dialect(given["dialect"])
    if given.get("stages") is not None:
        options["stages"] = _stages(given["stages"])
    match given.get("result_schema"), given.get("result_model"):
        case str(), str():
            raise CallError("Give --result-schema or --result-model, not both.")
        case str(path), None:
            options["result_type"] = loading.result_schema(path)
        case None, str(name):
            options["result_type"] = loading.result_model(name)
    clocks = {name: given.get(name) for name in ("timeout", "idle_timeout", "wait")}
    return Settings(
        options=options, secrets=secrets_in_environment(), timings=given.get("timings", False), **clocks
    )


def _limits(assignments: Sequence[str]) -> Limits:
    values = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if name not in LIMIT_NAMES or not re.fullmatch(r"[0-9]{1,18}", value):
            raise CallError(
                f"--limit takes NAME=NUMBER, not {assignment}. The names: {', '.join(LIMIT_NAMES)}."
            )
        values[name] = int(value)
    return Limits(**values)


def _stages(listed: str) -> list[str]:
    stages = list(dict.fromkeys(name.strip() for name in listed.split(",")))
    try:
        RunState(stages=stages)
    except ValueError as error:
        raise CallError(f"--stages: {error}") from error
    return stages
