"""Engines run aggregations over batches, and know none of them.

A `plan` lists the accumulators of some needs. A `state` holds what those have collected. `source` runs a plan on any
engine, and answers the needs. The engines are `memory` and `dask`; `torch_ranks` exchanges the states of streams.
"""
