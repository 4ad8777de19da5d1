"""The keys of a run. They are a stored format: docs/redis.md describes it, and `append.lua` writes it."""

_PREFIX = "agent-progress:v1:"
INDEX = _PREFIX + "runs"
EVENTS = _PREFIX + "events:"
STATE = _PREFIX + "state:"
