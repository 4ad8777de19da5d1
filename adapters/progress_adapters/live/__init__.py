"""The live view, called from Python: in a terminal, in a notebook, or as plain text."""

from progress_adapters.live.showing import ashow, run_live, show

__all__ = ["ashow", "run_live", "show"]
