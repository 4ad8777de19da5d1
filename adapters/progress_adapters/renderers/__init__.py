"""The output formats. A renderer reads views and decides nothing. A new one is a module and a line below."""

import os
import sys

# Named, not imported, so that a format costs nothing until it is chosen.
FORMATS = {
    "plain": "progress_adapters.renderers.plain:Plain",
    "json": "progress_adapters.renderers.json_lines:Json",
    "ndjson": "progress_adapters.renderers.json_lines:Ndjson",
    "events": "progress_adapters.renderers.json_lines:Events",
    "markdown": "progress_adapters.renderers.markdown:Markdown",
    "raw": "progress_adapters.renderers.raw:Raw",
    "html": "progress_adapters.web.saved:Html",
}


def has_screen() -> bool:
    """Whether the terminal view can be drawn. Textual paints on standard error."""
    is_terminal = all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    return is_terminal and os.environ.get("TERM") != "dumb"
