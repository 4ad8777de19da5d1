"""Read a framework's objects without importing it."""

from typing import Any


def is_a(value: object, *class_names: str) -> bool:
    """`isinstance`, by the name of a class."""
    return any(cls.__name__ in class_names for cls in type(value).__mro__)


def fields_of(value: Any) -> dict[str, Any]:
    """The fields of what may be a dict, a model or a dataclass. Anything else has none."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})
