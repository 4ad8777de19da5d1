"""Where runs are kept, between their workers and their viewers."""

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
