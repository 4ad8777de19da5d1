"""Redis Streams as the log between workers and viewers."""

from progress_adapters.extras import needing

with needing("redis", "A redis:// URL"):
    import redis  # noqa: F401
