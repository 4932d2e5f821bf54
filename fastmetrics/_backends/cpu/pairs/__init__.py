"""Counts concordant, discordant and tied pairs of rows in O(n log n), by Knight's method.

`codes` turns each value into 32 bits that have its order, so that a row is one 64-bit item. `counting` sorts the items
by their first value, swaps their halves, and sorts them again: the pairs that change places are the discordant ones.
`merging` is that sort.
"""

from .counting import compare_pairs

__all__ = ["compare_pairs"]
