"""What the page's list of runs shows, served or saved."""

from collections.abc import Mapping, Sequence

from progress_adapters.stores.summary import RunSummary
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web.screen import Json, has_real_times
from progress_core import RunView, wording


def summary_of(run_id: str, view: RunView) -> RunSummary:
    return RunSummary(run_id, view.status, view.started_at, view.ended_at, view.usage)


def listing(summaries: Sequence[RunSummary], runs: Mapping[str, WatchedRun]) -> Json:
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
    return {"runs": entries, "totals": wording.totals(summary.usage for summary in summaries)}
