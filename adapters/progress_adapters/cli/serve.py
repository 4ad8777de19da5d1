"""`agent-progress serve`"""

import click

from progress_adapters.cli.errors import CallError, missing_extra


@click.command(short_help="Serve the demo scenarios over HTTP.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True)
def serve(port: int) -> None:
    """Serve the demo scenarios as real server-sent events."""
    try:
        from progress_adapters.web.server import serve_demos
    except ModuleNotFoundError as error:
        raise missing_extra("serve", "serve") from error
    try:
        serve_demos(port)
    except OSError as error:
        raise CallError(f"Cannot listen on port {port}: {error.strerror}.") from error
