"""An engine that deals rows out at random into batches in memory. It shows how little an engine has to know."""

import pickle
from dataclasses import dataclass

import cloudpickle
import numpy as np

from fastmetrics._backends.cpu.backend import CPU

BATCHES = 5


def sent(value):
    """A value after a trip to another process."""
    return pickle.loads(cloudpickle.dumps(value))


@dataclass
class Dealer:
    batches: list

    whole, arrays, room = None, CPU, 1500

    @classmethod
    def of_columns(cls, columns):
        arrays = {name: np.asarray(data) for name, data in columns.items() if data is not None}
        owners = np.random.default_rng(0).integers(BATCHES, size=len(arrays["y_true"]))
        return cls([{name: array[owners == each] for name, array in arrays.items()} for each in range(BATCHES)])

    def _results(self, work):
        return [work(batch) for batch in self.batches if batch is not None]

    def mapped(self, change):
        return Dealer(self._results(change))

    def reduce(self, work, merge):
        results = self._results(sent(work))
        while len(results) > 1:
            results = [merge(sent(results[start : start + 2])) for start in range(0, len(results), 2)]
        return results[0] if results else None

    def exchange(self, deal, joins):
        pieces = zip(*self._results(deal), strict=True)
        return [join([piece for piece in own if piece is not None]) for join, own in zip(joins, pieces, strict=True)]

    def hold(self, steps):
        return [function(held) for function, held in steps]

    def fetch(self, results):
        return list(results)

    def over(self, results):
        return Dealer(list(results))

    def array(self, result, index, size, dtype):
        return result[index]
