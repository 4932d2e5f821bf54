"""Per-row formulas, written once for every back end. See `language` for the rules."""
