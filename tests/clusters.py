"""A Dask cluster for tests. Its workers import this module, so it imports little."""

import os
from contextlib import contextmanager

import dask
import distributed


@contextmanager
def local_client(**options):
    """A client of two workers on loopback. It is not made the default scheduler."""
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),  # sampling slows workers that are threads
        distributed.LocalCluster(n_workers=2, protocol="tcp://", **loopback, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def dies_once(block, flag, block_id=None):
    """Kills its worker when the third block is made for the second time, which is while ranges are being filled."""
    if block_id == (2,):
        with open(flag, "a") as file:
            file.write(".")
        if os.path.getsize(flag) == 2:
            os._exit(1)
    return block
