"""The closing lines after several runs, when their verdicts may lie far up the log. The worst come first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from progress_adapters.literal import one_line
from progress_adapters.renderers.run_log import verdict_lines
from progress_adapters.watching.feed import WatchedRun
from progress_core import wording
from progress_core.lifecycle import WORST_FIRST

_MOST_LINES = 100  # of each verdict, and of warnings
_MOST_NAMES = 5


@dataclass
class _Line:
    """What is said of one run, or of all that have the same warning or never started for the same reason."""

    position: tuple[int, int]
    names: list[str] = field(default_factory=list)


class Closing:
    def __init__(self) -> None:
        self._tally = wording.Tally()
        # By rank, and then by the words and the run that they are about.
        self._lines: defaultdict[int, dict[tuple[str, object], _Line]] = defaultdict(dict)
        self._left_out = 0

    def add(self, run: WatchedRun) -> None:
        view = run.view
        self._tally.add(view)
        if view.error:
            self._note(WORST_FIRST.index(view.status), verdict_lines(view)[0], run, shared=run.is_queued)
        for warning in wording.warnings(view):
            self._note(len(WORST_FIRST), f"Warning: {one_line(warning)}", run, shared=True)

    def lines(self) -> Iterator[str]:
        if self._tally.statuses.total() < 2:
            return
        if self._tally.totals:
            yield f"(in all: {self._tally.totals})"
        yield self._tally.verdicts
        for _, lines in sorted(self._lines.items()):
            for (words, _), line in sorted(lines.items(), key=lambda item: item[1].position):
                yield f"[{some_of(line.names)}] {words}"
        if self._left_out:
            yield f"and {self._left_out:,} more verdicts and warnings, which are in the log above"

    def _note(self, rank: int, words: str, run: WatchedRun, *, shared: bool) -> None:
        lines, key = self._lines[rank], (words, None if shared else run.position)
        if key in lines or len(lines) < _MOST_LINES:
            lines.setdefault(key, _Line(run.position)).names.append(one_line(run.name or run.source.name))
        else:
            self._left_out += 1


def some_of(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")
