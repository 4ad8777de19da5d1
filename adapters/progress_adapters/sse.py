"""Write a server-sent event."""

from progress_core.json_values import dump


def sse_frame(name: str, data: object, event_id: int | str | None = None) -> bytes:
    id_line = "" if event_id is None else f"id: {event_id}\n"
    return f"{id_line}event: {name}\ndata: {dump(data)}\n\n".encode()
