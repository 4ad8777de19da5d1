"""The live view, as a widget for Textual apps."""

from progress_adapters.tui.panel import RunHandle, RunPanel

__all__ = ["RunHandle", "RunPanel"]
