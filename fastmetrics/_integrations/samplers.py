"""A sampler that shares rows among the ranks without repeating any."""

from collections.abc import Iterator, Sized

import torch.distributed as dist
from torch.utils.data import DistributedSampler


class UnpaddedSampler(DistributedSampler[int]):
    """See `unpadded_sampler`. Lightning would share out the rows of any other class of sampler a second time."""

    def __init__(self, dataset: Sized) -> None:
        super().__init__(dataset, num_replicas=1, rank=0, shuffle=False)
        self._rows = len(dataset)

    def _own_rows(self) -> range:
        """The ranks are looked up only now, since a loader is often built before they are started."""
        if not (dist.is_available() and dist.is_initialized()):
            return range(self._rows)
        return range(dist.get_rank(), self._rows, dist.get_world_size())

    def __iter__(self) -> Iterator[int]:
        return iter(self._own_rows())

    def __len__(self) -> int:
        return len(self._own_rows())
