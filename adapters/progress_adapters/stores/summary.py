"""What a listing says of a run, which runs it is to have, and how a writer works a summary out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from progress_core import Event, RunError, RunStatus, Tracker
from progress_core.events import MAX_NAME, Progress, Text
from progress_core.json_values import fix_surrogates, shorten
from progress_core.view import RunView, Usage

MAX_LABELS = 16
_LONGEST_ERROR = 2000


@dataclass(frozen=True)
class RunSummary:
    """One run of a listing. A field that its view has too means the same, but only queued work is `idle`."""

    run_id: str
    status: RunStatus = "running"
    started_at: float | None = None
    ended_at: float | None = None
    usage: Usage | None = None
    title: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    waiting: bool = False  # a question is open
    error: RunError | None = None
    warnings: tuple[str, ...] = ()  # their codes
    dialect: str | None = None
    model: str | None = None
    session_id: str | None = None
    next_run: str | None = None  # the run that the answer to this one's pause has started


def summary_of(run_id: str, view: RunView) -> RunSummary:
    error = view.error
    return RunSummary(
        run_id,
        status=view.status if view.ended else "running",
        started_at=view.started_at,
        ended_at=view.ended_at,
        usage=view.usage,
        error=error and error.model_copy(update={"message": shorten(error.message, _LONGEST_ERROR)}),
        warnings=tuple(warning.code for warning in view.warnings),
        dialect=view.dialect,
        model=view.model,
        session_id=view.session_id,
    )


def searched_text(run: RunSummary) -> str:
    error = (run.error.code, run.error.remote_code, run.error.message) if run.error else ()
    return for_search("\n".join(filter(None, [run.run_id, run.title, *error])))


def for_search(text: str) -> str:
    return fix_surrogates(text).casefold().replace("\0", " ")  # PostgreSQL takes no NUL


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which runs a listing has: those that meet every condition given."""

    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    status: RunStatus | None = None
    waiting: bool | None = None
    search: str = ""  # in the id, the title, and the error's codes and message, whatever the case
    prefix: str = ""  # of the id

    def matches(self, run: RunSummary) -> bool:
        return (
            self.labels.items() <= run.labels.items()
            and self.status in (None, run.status)
            and self.waiting in (None, run.waiting)
            and run.run_id.startswith(self.prefix)
            and (not self.search or for_search(self.search) in searched_text(run))
        )


def can_be_stored(run_id: object) -> bool:
    """PostgreSQL takes no NUL, and no store half a surrogate pair."""
    return isinstance(run_id, str) and "\0" not in run_id and run_id == fix_surrogates(run_id)


def checked_id(run_id: str) -> str:
    """Raises `ValueError`."""
    if not (can_be_stored(run_id) and 0 < len(run_id) <= MAX_NAME) or run_id.endswith("*"):
        raise ValueError(
            f"run_id must be text of 1 to {MAX_NAME} characters, with no NUL and no * at its end."
        )
    return run_id


def checked_title(title: str | None) -> str | None:
    """On one line, and shortened if need be: a title is often what a user typed. Raises `ValueError`."""
    if not isinstance(title, str | None):
        raise ValueError("A title must be a string.")
    return shorten(fix_surrogates(" ".join((title or "").split())), MAX_NAME) or None


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    """Raises `ValueError`. Labels decide who sees a run, so none is ever changed to fit."""
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or len(labels) > MAX_LABELS:
        raise ValueError(f"labels must be a mapping of at most {MAX_LABELS} names to values.")
    for name, value in labels.items():
        for text in name, value:
            if not (
                name and isinstance(text, str) and len(text) <= MAX_NAME and text == fix_surrogates(text)
            ):
                raise ValueError(
                    f"The label {name!r} needs a name and a value that are strings, "
                    f"of at most {MAX_NAME} characters."
                )
    return dict(labels)


class Summariser:
    """Keeps a run's summary, by folding only the few events that can change it."""

    def __init__(self, run_id: str) -> None:
        self.summary = RunSummary(run_id)
        self._ids = count(1)
        self._tracker: Tracker | None = Tracker()

    def take(self, event: Event) -> None:
        if self._tracker is None:
            return
        if isinstance(event.data, Progress | Text):
            if self.summary.dialect and (self.summary.started_at is not None or event.at is None):
                return
            event = Event("text", Text(delta=""), at=event.at)
        self._tracker.push(event._replace(id=next(self._ids), run=None))
        view = self._tracker.view
        self.summary = summary_of(self.summary.run_id, view)
        if view.ended:
            self._tracker = None  # it holds the result
