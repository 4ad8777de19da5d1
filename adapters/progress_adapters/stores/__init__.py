"""Where runs are kept, between their workers and their viewers."""


def is_store_url(location: str) -> bool:
    return location.lower().startswith(("redis://", "rediss://"))
