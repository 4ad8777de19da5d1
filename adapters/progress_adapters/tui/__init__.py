"""The live view, as a widget for Textual apps."""

from progress_adapters.tui.handle import RunHandle
from progress_adapters.tui.panel import RunPanel

__all__ = ["RunHandle", "RunPanel"]
