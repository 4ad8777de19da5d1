"""A persistent B-tree: a change copies one path, and the values come out in key order at C speed."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

_WIDTH = 64


class SortedTree(NamedTuple):
    """`keys[i]` is the highest key in `items[i]`, which is a value in a leaf and a subtree elsewhere."""

    keys: tuple[Any, ...] = ()
    items: tuple[Any, ...] = ()
    is_leaf: bool = True

    def values(self) -> Iterator[Any]:
        if self.is_leaf:
            return iter(self.items)
        return chain.from_iterable(subtree.values() for subtree in self.items)

    def put(self, key: Any, value: Any) -> "SortedTree":
        parts = self._put(key, value)
        return parts[0] if len(parts) == 1 else SortedTree(_highest(parts), parts, is_leaf=False)

    def _put(self, key: Any, value: Any) -> tuple["SortedTree", ...]:
        """This node with the value in it, split in two if it has grown too wide."""
        keys: tuple[Any, ...]
        start = bisect_left(self.keys, key)
        if self.is_leaf:
            if self.keys[start : start + 1] == (key,):
                return (SortedTree(self.keys, (*self.items[:start], value, *self.items[start + 1 :])),)
            keys, items, end = (key,), (value,), start
        else:
            start = min(start, len(self.keys) - 1)
            end = start + 1
            items = self.items[start]._put(key, value)
            keys = _highest(items)
        all_keys = self.keys[:start] + keys + self.keys[end:]
        all_items = self.items[:start] + items + self.items[end:]
        if len(all_keys) <= _WIDTH:
            return (SortedTree(all_keys, all_items, self.is_leaf),)
        halves = slice(_WIDTH // 2), slice(_WIDTH // 2, None)
        return tuple(SortedTree(all_keys[half], all_items[half], self.is_leaf) for half in halves)


def _highest(subtrees: tuple[SortedTree, ...]) -> tuple[Any, ...]:
    return tuple([subtree.keys[-1] for subtree in subtrees])
