"""The output formats. A renderer reads views and decides nothing. A new one is a module and a line below."""

# Named, not imported, so that a format costs nothing until it is chosen.
FORMATS = {
    "plain": "progress_adapters.renderers.plain:Plain",
    "json": "progress_adapters.renderers.views:Json",
    "ndjson": "progress_adapters.renderers.views:Ndjson",
    "events": "progress_adapters.renderers.events:Events",
    "markdown": "progress_adapters.renderers.markdown:Markdown",
    "raw": "progress_adapters.renderers.raw:Raw",
    "html": "progress_adapters.web.saved:Html",
}
