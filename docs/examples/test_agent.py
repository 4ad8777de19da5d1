"""Tests of a producer and of a frontend, as a user would write them: pytest docs/examples/test_agent.py"""

from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from docs.examples.fastapi_agent import Offer, app
from progress_adapters.testing import assert_run, assert_stored_view, cut, duplicated, rechunked, replay

GOOD_STREAM = Path(__file__).parents[2] / "fixtures" / "normal.sse"


def test_the_cheapest_offer_wins():
    response = TestClient(app).post("/search", json={"product": "lamp"})
    assert_run(replay(response, result_type=Offer), result=Offer(shop="South", price=19))


def test_an_unknown_product_is_explained():
    response = TestClient(app).post("/search", json={"product": "piano"})
    assert_run(replay(response), "failed", error="not_found")


def test_a_recording_gives_its_stored_view():
    assert_stored_view(replay(GOOD_STREAM), GOOD_STREAM.with_suffix(".view.json"))


def banner(chunks):
    """Stands in for your frontend."""
    return "Done" if replay(chunks).status == "succeeded" else "Something went wrong"


@pytest.mark.parametrize("variant", cut(GOOD_STREAM), ids=str)
def test_a_cut_stream_is_never_done(variant):
    assert banner(variant.chunks) != "Done"


@pytest.mark.parametrize("variant", duplicated(GOOD_STREAM) + rechunked(GOOD_STREAM), ids=str)
def test_repeats_and_chunks_change_nothing(variant):
    assert banner(variant.chunks) == "Done"
