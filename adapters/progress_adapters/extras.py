"""Say what to install when an optional dependency is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, feature: str, complaint: type[Exception] = ModuleNotFoundError) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'In its checkout: pip install ".[{extra}]"'
        raise complaint(f"{feature} needs the [{extra}] extra of agent-progress. {advice}") from error
