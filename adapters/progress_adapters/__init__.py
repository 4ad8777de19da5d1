"""All that touches the world: sources, renderers, the emitter and the command."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from progress_adapters.display.showing import ashow, run_live, show
    from progress_adapters.emitter.approvals import Approvals
    from progress_adapters.emitter.emitter import Emitter
    from progress_adapters.emitter.errors import DeliveryError, FollowError, PublicError, StoppedError
    from progress_adapters.emitter.response import ProgressResponse as ProgressResponse
    from progress_adapters.emitter.stages import OpenStage
    from progress_adapters.runs.runs import Runs
    from progress_adapters.stores.summary import RunSummary
    from progress_adapters.watching.watch import awatch, watch

# ProgressResponse is public too, but `import *` must work without the [serve] extra.
__all__ = [
    "Approvals",
    "DeliveryError",
    "Emitter",
    "FollowError",
    "OpenStage",
    "PublicError",
    "RunSummary",
    "Runs",
    "StoppedError",
    "ashow",
    "awatch",
    "run_live",
    "show",
    "watch",
]

# Imported on first use, so that the command starts without asyncio.
_HOMES = {
    "Approvals": "emitter.approvals",
    "DeliveryError": "emitter.errors",
    "Emitter": "emitter.emitter",
    "FollowError": "emitter.errors",
    "OpenStage": "emitter.stages",
    "ProgressResponse": "emitter.response",
    "PublicError": "emitter.errors",
    "RunSummary": "stores.summary",
    "Runs": "runs.runs",
    "StoppedError": "emitter.errors",
    "ashow": "display.showing",
    "awatch": "watching.watch",
    "run_live": "display.showing",
    "show": "display.showing",
    "watch": "watching.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
