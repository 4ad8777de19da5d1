"""One reader for every protocol's way of counting tokens and cost."""

from collections import Counter
from typing import Any

from progress_core.dialects.transcript import Transcript

# Each row is one spelling: the count, and then those that its protocol keeps apart from it.
_INPUT = (
    ("prompt_tokens",),
    ("promptTokens",),
    ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"),
    ("promptTokenCount", "toolUsePromptTokenCount"),
    ("prompt_token_count", "tool_use_prompt_token_count"),
)
_OUTPUT = (
    ("completion_tokens",),
    ("completionTokens",),
    ("output_tokens",),
    ("outputTokens",),
    ("candidatesTokenCount", "thoughtsTokenCount"),
    ("candidates_token_count", "thoughts_token_count"),
)
_COST = (("cost",), ("cost_usd",), ("costUSD",))


def report_usage(run: Transcript, *usages: Any) -> None:
    """Make the sum of these usage objects the run's totals. Each is a dict, or an object with such fields."""
    sent = [usage if isinstance(usage, dict) else getattr(usage, "__dict__", {}) for usage in usages]
    run.usage(
        input_tokens=_total(sent, _INPUT), output_tokens=_total(sent, _OUTPUT), cost_usd=_total(sent, _COST)
    )


def counts_in(usage: Any, *names: str) -> Counter[str]:
    """These counts of a usage object, for a dialect that has to add or subtract them."""
    sent = {name: amount_of(usage.get(name)) for name in names} if isinstance(usage, dict) else {}
    return Counter({name: int(count) for name, count in sent.items() if count is not None})


def _total(usages: list[dict[str, Any]], spellings: tuple[tuple[str, ...], ...]) -> Any:
    """Some gateways give one count in two spellings, so the first that is not zero stands."""
    totals = []
    for usage in usages:
        found = []
        for names in spellings:
            if amounts := [amount for name in names if (amount := amount_of(usage.get(name))) is not None]:
                found.append(sum(amounts))
        if found:
            totals.append(next(filter(None, found), found[0]))
    return sum(totals) if totals else None


def amount_of(sent: Any) -> float | None:
    if sent is None:
        return None
    if isinstance(sent, dict):  # broken down
        sent = sent.get("total", sent.get("total_cost"))
    if isinstance(sent, str):
        try:
            sent = float(sent)
        except ValueError:
            return None
    return sent if type(sent) in (int, float) and 0 <= sent < 2**63 else None
