#!/usr/bin/env python3
"""Cut each recording at every frame boundary, and check that no cut succeeds with text or result missing.

usage: python .ci/cut_recordings.py INDEX

INDEX is a JSON list of objects, each with a `file` whose path is relative to the index.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from progress_core import RunView, Tracker

LINE_END = re.compile(rb"\r\n|\r|\n")


def view_of(stream: bytes) -> RunView:
    tracker = Tracker()
    tracker.feed(stream)
    tracker.close()
    return tracker.view


def cuts(stream: bytes) -> list[int]:
    """Both sides of every line end. That takes in each frame boundary, in either framing."""
    places = {0, *(place for end in LINE_END.finditer(stream) for place in end.span())}
    return sorted(places - {len(stream)})


def faults(stream: bytes) -> Iterator[str]:
    whole = view_of(stream)
    if whole.dialect is None:
        yield "no dialect reads it"
    for place in cuts(stream):
        cut = view_of(stream[:place])
        if cut.status != "succeeded":
            continue
        for field in "status", "text", "result":
            if getattr(cut, field) != getattr(whole, field):
                yield f"cut at byte {place} it succeeds, but its {field} is not that of the whole stream"


def main(index: Path) -> int:
    try:
        names = [entry["file"] for entry in json.loads(index.read_bytes())]
        streams = {name: (index.parent / name).read_bytes() for name in names}
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"Cannot read the recordings that {index} lists: {error!r}")
    found = [f"{name}: {fault}" for name, stream in streams.items() for fault in faults(stream)]
    count = sum(len(cuts(stream)) for stream in streams.values())
    print(*found, f"{len(streams)} recordings, {count} cuts, {len(found)} faults", sep="\n")
    return 1 if found or not streams else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
