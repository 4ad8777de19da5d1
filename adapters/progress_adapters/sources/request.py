"""What to send to a URL. This module does not import the HTTP client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Request:
    method: str | None = None  # POST if there is a body, else GET
    headers: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    content: bytes | str | None = None
    json: Any = None
    client: Any = None  # the caller's `httpx2.Client` or `httpx2.AsyncClient`, which stays open
    use_proxy: bool = True  # if the environment names one
