"""Turn options into the settings of a watch."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, TypedDict

from progress_adapters.cli import loading
from progress_adapters.cli.errors import CallError
from progress_adapters.credentials import secrets_of_this_process
from progress_adapters.watching.feed import RunOptions, Settings
from progress_core import Limits, RunState

LIMIT_NAMES = [field.name for field in dataclasses.fields(Limits)]


class Given(TypedDict):
    """The options of `cli.options`, as click passes them. Read with `get` those that a command may lack."""

    format: str | None
    output: tuple[str, ...]
    otel: bool
    stay: bool
    timings: bool
    record: str | None
    keep: str | None
    title: str | None
    labels: dict[str, str]
    dialect: str | None
    stages: str | None
    text_from: tuple[str, ...]
    result_schema: str | None
    result_model: str | None
    limit: tuple[str, ...]
    strict: bool
    allow: tuple[str, ...]
    tool_details: bool
    timeout: float | None
    idle_timeout: float | None
    wait: bool | None
    max_cost: float | None
    max_tokens: int | None
    jobs_files: tuple[str, ...]
    parallel: int | None
    method: str | None
    header: tuple[str, ...]
    data: tuple[str, ...]


def settings_from(given: Given) -> Settings:
    options = RunOptions[Any](
        strict=given.get("strict", False),
        allow=given.get("allow", ()),
        tool_details=given.get("tool_details", False),
        text_from=given["text_from"] or None,
        limits=_limits(given["limit"]),
        dialect=None if given["dialect"] is None else loading.dialect(given["dialect"]),
        stages=None if given["stages"] is None else _stages(given["stages"]),
    )
    match given["result_schema"], given["result_model"]:
        case str(), str():
            raise CallError("Give --result-schema or --result-model, not both.")
        case str(path), None:
            options["result_type"] = loading.result_schema(path)
        case None, str(name):
            options["result_type"] = loading.result_model(name)
    return Settings(
        options=options,
        secrets=secrets_of_this_process(),
        timings=given.get("timings", False),
        timeout=given["timeout"],
        idle_timeout=given["idle_timeout"],
        wait=given.get("wait"),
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
