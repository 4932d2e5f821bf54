"""The tasks. Each reads a batch, says which sums answer a need, and says what is wrong with a bad batch."""
