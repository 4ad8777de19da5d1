"""What the page's list of runs shows, served or saved."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, cast

from progress_adapters.renderers import wording
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web.screen import Json, has_real_times
from progress_core import RunStatus, RunView
from progress_core.view import Usage


class Summary(Protocol):
    """What is known of a run without reading its events."""

    @property
    def run_id(self) -> str: ...
    @property
    def status(self) -> RunStatus: ...
    @property
    def started_at(self) -> float | None: ...
    @property
    def ended_at(self) -> float | None: ...
    @property
    def usage(self) -> Usage | None: ...


class _Summary(NamedTuple):
    run_id: str
    status: RunStatus
    started_at: float | None
    ended_at: float | None
    usage: Usage | None


def summary_of(run_id: str, view: RunView) -> Summary:
    return _Summary(run_id, view.status, view.started_at, view.ended_at, view.usage)


def listing(summaries: Sequence[Summary], runs: Mapping[str, WatchedRun]) -> Json:
    """`runs` are those that have been read, of which there is more to tell."""
    has_several_sources = len({run.source for run in runs.values()}) > 1
    entries = []
    for summary in summaries:
        entry: Json = {"id": summary.run_id, "status": summary.status, "cost": wording.cost(summary.usage)}
        run = runs.get(summary.run_id)
        if run is None or has_real_times(run):
            entry |= {"started_at": summary.started_at, "ended_at": summary.ended_at}
        if run:
            entry["cause"] = (wording.cause(run.view) or "")[:200]
            if has_several_sources and not summary.run_id.startswith(run.source.name):
                entry["source"] = run.source.name
        entries.append(entry)
    return {"runs": entries, "totals": wording.totals(cast(Sequence[RunView], summaries))}  # it reads `usage`
