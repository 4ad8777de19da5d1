"""What a watcher can add to the view's own words: why nothing moves, and what to do about an ending."""

from progress_adapters.watching.feed import WatchedRun


def hint(run: WatchedRun) -> str | None:
    """Why nothing is moving. It may quote a command's standard error, so it is for a screen alone."""
    if run.is_queued and not run.ended:
        return "Queued: it starts when a job before it has ended"
    if run.notice or not run.waiting:
        return run.notice
    return ". ".join(filter(None, [still_waiting(run), run.source.silence_hint]))


def still_waiting(run: WatchedRun) -> str | None:
    return f"Still waiting for {seconds} s" if (seconds := run.waiting) else None


def advice(run: WatchedRun) -> str | None:
    """What the user does not know, and can do about it."""
    view, source = run.view, run.source
    if view.error and view.status == "incomplete" and view.error.code != "truncated":
        return f"The outcome is unknown. {source.advice}"
    if view.status == "cancelled" and run.cancelled_here and not run.is_queued:
        if source.reports_when_stopped:  # a command, which has really been stopped
            return source.advice
        return "Only the watching stopped for certain: the server may still be working."
    return None
