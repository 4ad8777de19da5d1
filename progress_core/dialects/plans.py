"""A todo list that is sent whole each time, as one stage with its steps beneath."""

from collections import Counter
from collections.abc import Iterable

from progress_core.dialects.calls import Call, Calls
from progress_core.events import Progress
from progress_core.lifecycle import StageStatus

_STATUSES: dict[str, StageStatus] = {
    "running": "running",
    "in_progress": "running",
    "done": "done",
    "completed": "done",
    "failed": "failed",
    "unfinished": "unfinished",
    "cancelled": "unfinished",
}


class Plan:
    def __init__(self, calls: Calls, plan_id: str, label: str, parent: str | None) -> None:
        self.stage = calls.add(plan_id, label, parent)
        self.stage.kind = "plan"
        self._calls, self._id = calls, plan_id
        self._steps: dict[tuple[str, int], Call] = {}  # by label, and by count where a label is repeated
        self._listed: dict[tuple[str, int], StageStatus] = {}

    @property
    def open_steps(self) -> list[str]:
        return [label for (label, _), status in self._listed.items() if status in ("pending", "running")]

    def update(self, steps: Iterable[tuple[str, str]]) -> list[Progress]:
        """The events that bring the stages up to date. An open step that has left the list was given up."""
        listed, repeats = {}, Counter[str]()
        for label, status in steps:
            repeats[label] += 1
            listed[label, repeats[label]] = _STATUSES.get(str(status).lower(), "pending")
        if listed == self._listed:
            return []
        before, self._listed = self._listed, listed
        changes = {key: status for key, status in listed.items() if before.get(key) != status}
        for key, status in before.items():
            if key not in listed and status in ("pending", "running"):
                changes[key] = "unfinished"
        reports = [self._move(key, status) for key, status in changes.items()]
        statuses = list((listed or before).values())  # a list that is cleared keeps its last count
        counts = statuses.count("done"), len(statuses)
        if self.open_steps:
            self.stage.status = "running"
        else:
            self.stage.status = "done" if listed or counts[0] == counts[1] else "unfinished"
        if before and not self.open_steps:  # a plan appears before its steps, and ends after them
            return [*reports, self.stage.report(*counts)]
        return [self.stage.report(*counts), *reports]

    def _move(self, key: tuple[str, int], status: StageStatus) -> Progress:
        if key not in self._steps:
            self._steps[key] = self._calls.add(f"{self._id}/{key[0]}", key[0], self._id)
        self._steps[key].status = status
        return self._steps[key].report()
