"""Small summaries of many rows: `sums`, `counts` and `ranks`. Each merges with another of its kind."""
