"""The server and its page. This needs the [serve] extra."""
