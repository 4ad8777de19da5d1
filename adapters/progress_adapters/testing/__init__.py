"""Plain helpers for testing a producer or a frontend. They need no test runner, and no server."""

from progress_adapters.testing.assertions import assert_run, assert_stored_view
from progress_adapters.testing.replaying import replay
from progress_adapters.testing.variants import Variant, cut, duplicated, rechunked

__all__ = ["Variant", "assert_run", "assert_stored_view", "cut", "duplicated", "rechunked", "replay"]
