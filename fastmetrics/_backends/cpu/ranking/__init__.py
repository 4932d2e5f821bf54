"""Exact ranking without a full sort.

1. `keys`: scores become unsigned keys that rise as the score falls. A cell is a key's leading 16 bits.
2. `partition`: the keys move into buckets, each holding its negatives and then its positives. Short
   keys in few cells take one pass (`chains`). Others take one to count the cells and one to move.
3. Each bucket is reduced to its runs of equal keys (see `runs`), in the cache:
   - by `bitmap`, when keys have 32 bits and cells are well filled. A bucket is then one cell, and
     only the low 16 bits of each key are stored, which halves the memory traffic;
   - by `sorting` otherwise. A bucket is then a group of cells, and holds whole keys.
4. `sweep`: the runs are added to the areas, or written out as a curve.

`placements` turns the runs into a value for each row instead, `groups` gives the areas of many groups, and
`within_groups` their curves or ranks.

Rows keep their order at every step, and the buckets depend only on the data, so weighted sums do
not depend on the number of threads.
"""
