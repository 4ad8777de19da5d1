"""Assertions on a view, which fail with a diff."""

import difflib
import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from progress_core import RunStatus, RunView, StageStatus, wording
from progress_core.view import result_as_json

UPDATE_VARIABLE = "AGENT_PROGRESS_UPDATE"
_NEWER_VIEW_KEYS = {"model", "session_id"}
_NEWER_STAGE_KEYS = {"kind", "subject", "question"}


def assert_run(
    view: RunView,
    status: RunStatus = "succeeded",
    *,
    stages: Mapping[str, StageStatus] | None = None,
    text: str | None = None,
    result: Any = ...,
    error: str | None = None,
    warnings: Collection[str] = (),
) -> None:
    """Assert the run's status, that it has just these `warnings` (codes), and whatever else is given.

    `stages` holds every stage's status by key, in any order. `error` is the error's code, or the server's.
    """
    __tracebackhide__ = True  # pytest shows the caller's line instead
    if isinstance(warnings, str):
        raise TypeError("warnings takes a list of codes, not one string.")
    codes = [view.error.remote_code, view.error.code] if view.error else []
    pairs: dict[str, tuple[Any, Any]] = {
        "status": (status, view.status),
        "error": (error, error if error in codes else next(filter(None, codes), None)),
        "stages": (stages and dict(sorted(stages.items())), dict(sorted(_statuses(view).items()))),
        "text": (text, view.text),
        "warnings": (sorted(set(warnings)), sorted(warning.code for warning in view.warnings)),
    }
    expected = {name: wanted for name, (wanted, _) in pairs.items() if wanted is not None}
    actual = {name: pairs[name][1] for name in expected}
    if result is not ...:  # None is a result that can be expected
        expected["result"], actual["result"] = result_as_json(result), result_as_json(view.result)
    if not _same(expected, actual):
        causes = [f"Error: {wording.cause(view)}"] if view.error else []
        causes += [f"Warning: {warning}" for warning in wording.warnings(view)]
        raise AssertionError("\n".join(["The run is not as expected.", _diff(expected, actual), *causes]))


def assert_stored_view(view: RunView, path: str | os.PathLike[str], *, update: bool | None = None) -> None:
    """Assert that the view's JSON is what `path` holds, or with `update` write it there.

    By default `update` is on when the environment has AGENT_PROGRESS_UPDATE=1.
    """
    __tracebackhide__ = True
    file, actual = Path(path), view.model_dump(mode="json")
    if os.environ.get(UPDATE_VARIABLE) == "1" if update is None else update:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(f"{_pretty(actual)}\n".encode())
        return
    advice = f"To store this view, run the test with {UPDATE_VARIABLE}=1."
    try:
        stored = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError) as problem:
        raise AssertionError(f"{file} holds no view: {problem}\n{advice}") from None
    actual = _without_newer_keys(actual, stored)
    if not _same(stored, actual):
        raise AssertionError(f"The view differs from {file}.\n{_diff(stored, actual)}\n{advice}")


def _without_newer_keys(view: dict[str, Any], stored: Any) -> dict[str, Any]:
    """The view without the keys that the stored file is too old to have."""
    match stored:
        case {"stages": [*stored_stages]}:
            in_a_stage = {key for stage in stored_stages if isinstance(stage, dict) for key in stage}
            stages = [_without(stage, _NEWER_STAGE_KEYS - in_a_stage) for stage in view["stages"]]
            return _without(view, _NEWER_VIEW_KEYS - stored.keys()) | {"stages": stages}
    return view


def _without(fields: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def _statuses(view: RunView) -> dict[str, StageStatus]:
    return {stage.key: stage.status for stage in view.stages}


def _same(expected: Any, actual: Any) -> bool:
    """As in JSON: 1 is 1.0, but is not true."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(_same(expected[key], actual[key]) for key in actual)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_same, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _pretty(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _diff(expected: Any, actual: Any) -> str:
    old, new = _pretty(expected).split("\n"), _pretty(actual).split("\n")
    return "\n".join(difflib.unified_diff(old, new, "expected", "actual", lineterm=""))
