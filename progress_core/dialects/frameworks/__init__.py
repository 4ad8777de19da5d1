"""What agent frameworks stream. A new one is a module here and a line below."""

from progress_core.dialects.base import Dialect

FRAMEWORKS: tuple[type[Dialect], ...] = ()
