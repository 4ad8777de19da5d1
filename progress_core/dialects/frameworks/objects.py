"""What the frameworks share: reading their objects without importing them, and their providers' ways."""

from typing import Any

from progress_core.dialects.message import Message
from progress_core.dialects.transcript import Transcript

# These end every reply with a reason. A framework takes a reply whose stream was cut for a whole one.
_PROVIDERS_WITH_REASONS = (
    "anthropic", "azure", "bedrock", "cerebras", "deepseek", "fireworks", "google", "groq", "mistral",
    "ollama", "openai", "openrouter", "together",
)  # fmt: skip


def is_a(value: object, *class_names: str) -> bool:
    """`isinstance`, by the name of a class."""
    return any(cls.__name__ in class_names for cls in type(value).__mro__)


def fields_of(value: Any) -> dict[str, Any]:
    """The fields of what may be a dict, a model or a dataclass. Anything else has none."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def lacks_its_reason(provider: str | None, reason: str | None) -> bool:
    return reason is None and (provider or "").startswith(_PROVIDERS_WITH_REASONS)


def end_on_a_failed_tool(run: Transcript) -> None:
    run.fail("The tool whose output was to be the answer failed, or was not approved.", "tool_failed")


def without_thinking(text: str) -> str:
    """For text inside a result, of which the transcript checks only a plain string."""
    if "<think" not in text and "</think>" not in text:
        return text
    message = Message(hides_thinking=True)
    message.add(text)
    message.flush()
    return message.text


def end_without_reason(run: Transcript) -> None:
    run.stop("unknown", "The model's last reply has no finish reason, so its stream may have been cut.")
