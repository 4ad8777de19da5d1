"""Redis Streams as the log between workers and viewers. This needs the [redis] extra."""
