"""LangGraph. `dialect` decides the ending, from what `graph` and `run_events` have read."""

from progress_core.dialects.frameworks.langgraph.dialect import RUN_STATUS, LangGraph

__all__ = ["RUN_STATUS", "LangGraph"]
