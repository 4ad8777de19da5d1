"""The protocols that are read without being named. A new one is a module here and a line below."""

from progress_core.dialects.base import Dialect
from progress_core.dialects.minagent import Minagent

# The native protocol is tried after these: its names (`result`, `error`) are the least telling.
DIALECTS: tuple[type[Dialect], ...] = (Minagent,)

NAMES = ("native", *(dialect.name for dialect in DIALECTS))
