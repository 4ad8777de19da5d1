"""LangGraph. `dialect` decides the ending, from what `graph` and `run_events` have read.

`conversation` says who wrote each message, `replies` which of them are the text, and `endings` whether
the last is an answer.
"""

from progress_core.dialects.frameworks.langgraph.dialect import CALL, RUN_STATUS, LangGraph

__all__ = ["CALL", "RUN_STATUS", "LangGraph"]
