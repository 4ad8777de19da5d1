"""Tell a mistake in a dialect's own code from a frame of the wrong shape, and say where it is."""

import re
from traceback import walk_tb

from progress_core.dialects.base import Dialect
from progress_core.json_values import quote

_JSON_METHODS = frozenset({*dir(dict), *dir(list), *dir(str), *dir(int), *dir(float)})
_WRONG_CALL = re.compile(r"\(\) (got an unexpected keyword|got multiple|missing \d+ required|takes )")


def is_built_in(dialect: type[Dialect]) -> bool:
    return dialect.__module__.startswith("progress_core.")


def is_bug(error: Exception) -> bool:
    """Whether the code would raise this whatever JSON it was given."""
    if isinstance(error, AttributeError):
        is_json = isinstance(error.obj, dict | list | str | int | float | None)
        return not (is_json and error.name in _JSON_METHODS)
    if isinstance(error, TypeError):
        return bool(_WRONG_CALL.search(str(error)))
    return isinstance(error, NameError | ImportError)


def describe_bug(dialect: type[Dialect], error: Exception) -> str:
    cause = f"{type(error).__name__}: {quote(str(error))}"
    return f"The dialect {dialect.name} has a bug at {place(dialect, error)}: {cause}"


def place(dialect: type[Dialect], error: Exception) -> str:
    """The innermost line of the dialect's own modules that the error passed through, as `file:line`."""
    own = {kind.__module__ for kind in dialect.__mro__ if kind is dialect or not is_built_in(kind)}
    calls = list(walk_tb(error.__traceback__))
    frame, line = ([call for call in calls if call[0].f_globals.get("__name__") in own] or calls)[-1]
    return f"{frame.f_code.co_filename}:{line}"
