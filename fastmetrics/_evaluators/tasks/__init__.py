"""The four tasks. Each reads a batch, summarises it as the plan asks, and says what is wrong with a bad one."""
