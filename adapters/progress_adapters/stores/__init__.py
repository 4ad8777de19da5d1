"""Where runs are kept, between their workers and their viewers."""

import re

_SCHEMES = (
    "sqlite://",
    "postgresql://",
    "postgres://",
    "redis://",
    "rediss://",
    "redis+cluster://",
    "rediss+cluster://",
)


def is_store_url(location: str) -> bool:
    return location.lower().startswith(_SCHEMES)


def as_store_url(location: str) -> str:
    """On the command line, a path such as `runs.db?run=ID` stands for a SQLite store."""
    path, mark, query = location.partition("?")
    if not path or re.match(r"[^/\\]{2,}:", path):  # a URL, a mistyped one, or a host and a port
        return location
    return f"sqlite:///{path.replace('%', '%25').replace('#', '%23')}{mark}{query}"
