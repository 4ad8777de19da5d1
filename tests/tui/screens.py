"""A source that a test feeds by hand, and an app's screen as text."""

import asyncio
import time
from itertools import count

from progress_adapters.sources.base import Source
from tests.support import sse


def stage(key, status, **fields):
    return "progress", {"stage": key, "status": status, **fields}


def text(delta, **fields):
    return "text", {"delta": delta, **fields}


class Script(Source):
    def __init__(self, name="script", repeat="safe"):
        self.name, self.repeat = name, repeat
        self.reads = self.open = 0
        self._deliveries = asyncio.Queue()
        self._ids = count(1)

    def send(self, *events):
        self.deliver(b"".join(sse(event, first_id=next(self._ids)) for event in events))

    def deliver(self, delivery):
        """None ends the stream."""
        self._deliveries.put_nowait(delivery)

    async def read(self, position):
        self.reads += 1
        self.open += 1
        try:
            while (delivery := await self._deliveries.get()) is not None:
                yield delivery
        finally:
            self.open -= 1


class Driven:
    def __init__(self, pilot, source=None):
        self.pilot, self.app, self.source = pilot, pilot.app, source
        self.press = pilot.press

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    def line(self, words):
        return next(line for line in self.text.splitlines() if words in line)

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"The condition never came true on:\n{self.text}"
            await asyncio.sleep(0.02)

    async def sees(self, *phrases):
        await self.until(lambda: all(phrase in self.text for phrase in phrases))

    async def loses(self, phrase):
        await self.until(lambda: phrase not in self.text)

    async def cursor_on(self, words):
        await self.until(lambda: any(words in line.partition("▌")[2] for line in self.text.splitlines()))

    async def exit_code(self):
        await self.until(lambda: self.app._exit)
        return self.app.session.exit_code
