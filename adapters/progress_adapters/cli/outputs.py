"""Turn `--output`, `--otel`, `--keep` and `--record` into what a plan writes beside its format."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from pkgutil import resolve_name
from typing import TextIO

import click

from progress_adapters.cli.errors import CallError
from progress_adapters.cli.settings import Given
from progress_adapters.credentials import secrets_of_this_process
from progress_adapters.renderers import FORMATS
from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.outlet import Outlet
from progress_adapters.renderers.raw import Recording, open_private, paths_in
from progress_adapters.sources.base import Source
from progress_adapters.stores import as_store_url, is_store_url
from progress_adapters.watching.caps import Cap, Measure
from progress_adapters.watching.session import Output


def outputs_from(given: Given, sources: Sequence[Source]) -> list[Output]:
    """All that is served beside `--format`. Another kind of output is one more `Output` in this list."""
    wanted = [_format_and_path(assignment, sources) for assignment in given["output"]]
    _check_paths([path for _, path in wanted], given["record"], sources)
    outputs = [_file_output(name, path, timings=given["timings"]) for name, path in wanted]
    if given["otel"]:
        try:
            from progress_adapters.cli.traces import Traces
        except ModuleNotFoundError as error:
            raise CallError(str(error)) from error
        outputs.append(Output("--otel", Traces, timings=True, is_essential=False))
    if (store := given.get("keep")) is not None:
        from progress_adapters.cli.keeping import keeping_output

        masked = secrets_of_this_process().masked
        labels = {name: masked(value) for name, value in given["labels"].items()}
        outputs.append(keeping_output(as_store_url(store), sources, masked(given["title"] or ""), labels))
    elif given.get("title") or given.get("labels"):
        raise CallError("--title and --label name the runs in a store, so they need --keep.")
    caps: dict[Measure, float | None] = {"cost": given.get("max_cost"), "tokens": given.get("max_tokens")}
    for measure, most in caps.items():
        if most:
            outputs.append(Output(f"--max-{measure}", partial(Cap, measure, most)))
    if given["record"] is not None:  # last, so that a wrong call leaves no file in the way of the next
        outputs.append(_recording(given["record"], sources, is_a_batch=bool(given.get("jobs_files"))))
    return outputs


def _recording(path: str, sources: Sequence[Source], *, is_a_batch: bool) -> Output:
    if path == "-":
        raise CallError("--record takes a file or a pipe. For standard output, use --format raw.")
    is_folder = len(sources) > 1 or is_a_batch or os.path.isdir(path)
    if is_folder and os.path.exists(path) and not os.path.isdir(path):
        raise CallError(f"--record: several sources need a directory, and {path} is none.")
    try:
        recording = Recording(paths_in(path, sources) if is_folder else {sources[0]: path})
    except FileExistsError as error:
        taken = error.filename
        raise CallError(f"--record: {taken} exists already. Remove it, or choose another name.") from error
    except OSError as error:
        raise CallError(f"--record: cannot create {path}: {error.strerror}.") from error
    return Output(path, lambda: recording)


def check_raw(sources: Sequence[Source]) -> None:
    if len(sources) > 1:
        raise CallError("The raw format passes on one source. For several, use events.")
    if is_store_url(sources[0].name):
        raise CallError("A store keeps events, and has no bytes for the raw format. Use events.")


def _format_and_path(assignment: str, sources: Sequence[Source]) -> tuple[str, str]:
    name, equals, path = assignment.partition("=")
    if not equals or name not in FORMATS:
        raise CallError(f"--output takes FORMAT=FILE, not {assignment}. The formats: {', '.join(FORMATS)}.")
    if not path:
        raise CallError(f"--output {assignment} names no file. If a variable was to give it, that is empty.")
    if path == "-":
        raise CallError(f"--output writes to a file. For standard output, use --format {name}.")
    if name == "raw":
        check_raw(sources)
    return name, path


def _check_paths(paths: list[str], record: str | None, sources: Sequence[Source]) -> None:
    for path in paths:
        if os.path.isfile(path) and any(_is_same_file(path, source.name) for source in sources):
            raise CallError(f"--output: {path} is being read, and would be overwritten.")
    for one, other in combinations([*paths, record] if record else paths, 2):
        if _is_same_file(one, other):
            raise CallError(f"--output: {one} is given twice. Each output needs a file of its own.")


def _is_same_file(one: str, other: str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.isfile(one) and os.path.samefile(one, other)  # a device can be shared
    return os.path.realpath(one) == os.path.realpath(other)


def _file_output(name: str, path: str, *, timings: bool) -> Output:
    """Opens the file, so that a bad path is a wrong call. It is emptied only when a session starts."""
    kind: type[StreamRenderer] = resolve_name(FORMATS[name])
    opener = open_private if name == "raw" else None
    try:
        file = open(path, "a", encoding="utf-8", errors="backslashreplace", opener=opener)  # noqa: SIM115
    except OSError as error:
        raise CallError(f"--output: cannot write to {path}: {error.strerror}.") from error
    click.get_current_context().call_on_close(partial(_close, file))
    out = file if os.path.isfile(path) else Outlet(file.buffer).as_text(file)
    return Output(path, partial(_start, kind, out), timings=timings or kind.for_people)


def _start(kind: type[StreamRenderer], file: TextIO) -> StreamRenderer:
    if not kind.appends and file.seekable():
        file.truncate(0)
    return kind(file)


def _close(file: TextIO) -> None:
    with suppress(OSError):  # every write was flushed, so the session has reported this
        file.close()
