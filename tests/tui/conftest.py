from contextlib import asynccontextmanager

import pytest

from progress_adapters.tui.app import ProgressApp
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan
from tests.tui.screens import Driven, Script


@pytest.fixture
def watching():
    """The app under a Pilot, on scripted sources unless others are given."""

    @asynccontextmanager
    async def watching(*sources, size=(100, 30), stay=True, outputs=(), **options):
        sources = sources or [Script()]
        app = ProgressApp(Plan(sources, Settings(options=options, timings=True), outputs=outputs), stay=stay)
        async with app.run_test(size=size) as pilot:
            yield Driven(pilot, sources[0])

    return watching
