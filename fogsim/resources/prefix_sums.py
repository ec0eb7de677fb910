"""Sums of a list's first items, while the items change."""

from typing import final


@final
class PrefixSums:
    """A Fenwick tree: an update and a sum each take logarithmic time."""

    def __init__(self, items: list[float]) -> None:
        self.tree = tree = items.copy()
        for index in range(len(tree)):
            if (parent_index := index | (index + 1)) < len(tree):
                tree[parent_index] += tree[index]

    def add_amount(self, index: int, amount: float) -> None:
        tree = self.tree
        while index < len(tree):
            tree[index] += amount
            index |= index + 1

    def get_prefix_sum(self, length: int) -> float:
        total = 0.0
        while length:
            total += self.tree[length - 1]
            length &= length - 1
        return total

    def find_prefix_length(self, limit: float) -> int:
        """Return the length of the longest prefix whose sum is at most `limit`, if no item is negative."""
        length, step = 0, 1 << len(self.tree).bit_length()
        while step:
            if length + step <= len(self.tree) and self.tree[length + step - 1] <= limit:
                length += step
                limit -= self.tree[length - 1]
            step >>= 1
        return length
