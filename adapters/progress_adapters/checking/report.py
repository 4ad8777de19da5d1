"""Check a source, and say what was found, to people or as JSON."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from progress_adapters.checking.findings import Problem
from progress_adapters.checking.inspector import Inspector
from progress_adapters.checking.transport import Arrivals, wrong_content_type
from progress_adapters.literal import one_line
from progress_adapters.sources.base import Source
from progress_adapters.watching.feed import Settings


class Report:
    def __init__(self, source: Source, settings: Settings) -> None:
        self._inspector = Inspector(source, settings)
        self.problems = self._inspector.findings.problems
        self.is_complete = False

    def make(self) -> None:
        """Read the source. If this is interrupted, the report holds what was found until then."""
        asyncio.run(self._read())
        self.is_complete = True

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "ok": self.is_complete and not self.problems,
            "dialect": self._inspector.dialect,
            "frames": self._inspector.framer.count,
            "problems": [asdict(problem) for problem in self.problems],
        }

    def as_text(self) -> Iterator[str]:
        for problem in self.problems:
            yield one_line(f"{_place(problem)}: {problem.code}: {problem.message}")
            yield f"  Fix: {problem.fix}"
        found = _counted(len(self.problems), "problem") if self.problems else "No problems"
        read = _counted(self._inspector.framer.count, "frame")
        dialect = f" ({self._inspector.dialect})" if self._inspector.dialect else ""
        yield f"{found} in {read}{dialect}{'' if self.is_complete else ' before the interruption'}."

    async def _read(self) -> None:
        inspector, arrivals = self._inspector, Arrivals()
        async with aclosing(inspector.read(arrivals.arrived)) as steps:
            async for _ in steps:
                arrivals.ready()
        headers = getattr(inspector.source, "response_headers", None)
        framer = inspector.framer
        if headers is not None and (fault := wrong_content_type(headers.get("content-type"), framer.framing)):
            inspector.findings.add("content_type", fault)
        if inspector.source.may_wait and (fault := arrivals.buffering(framer.count, inspector.views)):
            inspector.findings.add("buffered", fault)


def _place(problem: Problem) -> str:
    place = "Stream"
    if problem.frames:
        unlisted = problem.count - len(problem.frames[:5])
        place = f"Frame{'s' * (problem.count > 1)} {', '.join(map(str, problem.frames[:5]))}"
        place += f" and {unlisted:,} more" if unlisted else ""
    return f"{place} (run {problem.run_id})" if problem.run_id else place


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
