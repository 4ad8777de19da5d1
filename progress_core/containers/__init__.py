"""Persistent containers, so that a copy of a run is cheap and old states stay valid."""
