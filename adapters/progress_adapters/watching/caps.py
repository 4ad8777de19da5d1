"""`--max-cost` and `--max-tokens`: stop all work once the totals that the runs report have passed a cap."""

from math import fsum
from typing import Literal

from progress_adapters.watching.feed import WatchedRun
from progress_adapters.watching.session import Renderer, Session
from progress_core.reducer import Outcome
from progress_core.view import Usage

Measure = Literal["cost", "tokens"]

# What these agents' streams lack, or have only in their last line. Of others it is found out as they go.
_UNREPORTED: dict[Measure, tuple[str, ...]] = {
    "cost": ("codex", "gemini-cli", "copilot", "cursor"),
    "tokens": ("copilot",),
}
_REPORTED_LAST: dict[Measure, tuple[str, ...]] = {
    "cost": ("claude-code",),
    "tokens": ("codex", "gemini-cli", "cursor", "acp"),
}


class Cap(Renderer):
    """A run that has ended keeps its verdict, even if it was the one that passed the cap."""

    needs_ended_runs = False

    def __init__(self, measure: Measure, most: float) -> None:
        self._measure, self._most = measure, most
        self._option = f"--max-{measure}"
        self._ended_total = 0.0
        self._open: dict[WatchedRun, float] = {}
        self._known: set[str | None] = set()  # the dialects that have been looked at
        self._warned: set[str | None] = set()
        self._is_passed = False

    def paint(self, session: Session) -> None:
        if not self._known:  # before anything has started, as far as the commands name their agents
            self._consider(session, *(source.agent for source in session.plan.sources))

    def changed(self, session: Session, run: WatchedRun, outcomes: list[Outcome]) -> None:
        feed = session.feeds[run.position[0]]
        dialect = feed.router.decoder.dialect
        self._consider(session, dialect)
        is_missing = run.ended and run.view.status == "succeeded"
        for outcome in outcomes:
            if isinstance(usage := outcome.event.data, Usage) and outcome.effect == "applied":
                if (amount := self._amount(usage)) is not None:
                    self._open[run] = amount
                is_missing |= bool(usage.input_tokens) and dialect not in _REPORTED_LAST[self._measure]
        if is_missing and run not in self._open:
            self._warn(session, run.name or run.source.name, dialect)
        if run.ended:
            self._ended_total += self._open.pop(run, 0)
        if not self._is_passed:
            self._check(session)

    def _amount(self, usage: Usage) -> float | None:
        if self._measure == "cost":
            return usage.cost_usd
        counts = [count for count in (usage.input_tokens, usage.output_tokens) if count is not None]
        return sum(counts) if counts else None

    def _check(self, session: Session) -> None:
        total = round(self._ended_total + fsum(self._open.values()), 9)
        if total <= self._most:
            return
        spent = f"cost of ${total:,.6g}" if self._measure == "cost" else f"total of {total:,.0f} tokens"
        self._is_passed, reason = True, f"the {spent} passed {self._option} {self._most:.12g}."
        session.notices.append(f"Nothing more will start: {reason}")
        session.stop_open_runs(reason)

    def _consider(self, session: Session, *dialects: str | None) -> None:
        """The gravest notice comes last, since the terminal view has room for the latest alone."""
        new = set(dialects) - self._known
        self._known |= new
        if late := [dialect for dialect in _REPORTED_LAST[self._measure] if dialect in new]:
            session.notices.append(
                f"{self._option} cannot stop a run of {' or '.join(late)} by its own {self._measure}, "
                "which it reports only at the end."
            )
        elif "acp" in new:
            session.notices.append(f"{self._option} may not bind: most ACP agents report it last, or never.")
        if silent := [dialect for dialect in _UNREPORTED[self._measure] if dialect in new]:
            self._warn(session, " or ".join(silent), *silent)

    def _warn(self, session: Session, who: str, *dialects: str | None) -> None:
        if not self._warned.issuperset(dialects):
            self._warned.update(dialects)
            what = "no cost" if self._measure == "cost" else "no full count of tokens"
            session.notices.append(f"{self._option} cannot hold {who}, which reports {what}.")
