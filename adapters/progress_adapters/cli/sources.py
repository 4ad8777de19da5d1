"""Turn arguments into sources, refusing a wrong call before anything is read."""

import glob
import json
import os
import re
import stat
import sys
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given
from progress_adapters.credentials import is_url
from progress_adapters.sources.base import Request, Source
from progress_adapters.sources.choosing import source_at
from progress_adapters.sources.files import RECORDING_SUFFIXES, StandardInput, recordings_in
from progress_adapters.stores import as_store_url


def sources_from(locations: Sequence[str], given: Given) -> list[Source]:
    """From the arguments and `request_options`."""
    if locations.count("-") + given["data"].count("@-") > 1:
        raise CallError("Standard input can be read only once.")
    if (given["method"] or given["header"] or given["data"]) and not any(map(is_url, locations)):
        raise CallError("-X, -H and -d need a URL.")
    request = _request(given["method"], given["header"], given["data"])
    return [_source(location, request) for location in locations]


def with_directories_listed(locations: Sequence[str]) -> list[str]:
    """The locations, with each directory replaced by the recordings in it."""
    if sys.platform == "win32":  # whose shells leave patterns to the program
        locations = [found for each in locations for found in sorted(glob.glob(each)) or [each]]
    listed = []
    for location in locations:
        try:
            found = recordings_in(location) if location != "-" and os.path.isdir(location) else [location]
        except OSError as error:
            raise CallError(f"Cannot read {location}: {error.strerror}.") from error
        if not found:
            patterns = ", ".join(f"*{suffix}" for suffix in RECORDING_SUFFIXES)
            raise CallError(f"Cannot read {location}: Is a directory, with no recording in it ({patterns}).")
        listed += found
    return listed


def _source(location: str, request: Request) -> Source:
    if "?run=" in location and not os.path.exists(location):
        location = as_store_url(location)
    try:
        if location == "-":
            if os.isatty(0):
                raise CallError("Standard input is a terminal. Pipe a stream in, or give a file or a URL.")
            return StandardInput()
        if not is_url(location):
            mode = os.stat(location).st_mode
            if stat.S_ISREG(mode) or stat.S_ISDIR(mode):  # opening a named pipe would take its writer
                open(location, "rb").close()
        return source_at(location, request)
    except OSError as error:
        is_address = re.match(r"(localhost|[\w.-]+\.[a-z\d]+)(:\d+/?|/)|localhost$", location)
        hint = " A URL starts with http:// or https://." if is_address else ""
        raise CallError(f"Cannot read {location}: {error.strerror}.{hint}") from error
    except (ValueError, ModuleNotFoundError) as error:
        raise CallError(str(error)) from error


def _request(method: str | None, header_lines: Sequence[str], data: Sequence[str]) -> Request:
    if method is not None and not re.fullmatch(r"[A-Za-z]+", method):
        raise CallError(f"-X: {method} is not an HTTP method.")
    headers = []
    for number, line in enumerate(header_lines, 1):
        if not (header := re.fullmatch(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\0-\x1f]*)", line.strip(), re.ASCII)):
            raise CallError(f"-H: header {number} is not of the form 'Name: value'.")  # it may hold a key
        headers.append((header[1], header[2]))
    body = b"&".join(map(_body, data)) if data else None
    if body is not None and not any(name.lower() == "content-type" for name, _ in headers):
        headers.append(("content-type", _content_type(body)))
    return Request(method=method, headers=headers, content=body)


def _body(data: str) -> bytes:
    if not data.startswith("@"):
        return os.fsencode(data)
    try:
        return (sys.stdin.buffer.read() if data == "@-" else Path(data[1:]).read_bytes()).removeprefix(
            BOM_UTF8
        )
    except OSError as error:
        raise CallError(f"-d: cannot read {data[1:]}: {error.strerror}.") from error


def _content_type(body: bytes) -> str:
    try:
        json.loads(body)
    except (ValueError, RecursionError):
        return "application/x-www-form-urlencoded"  # as curl does
    return "application/json"
