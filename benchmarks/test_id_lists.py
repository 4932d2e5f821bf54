"""Recall, hit rate, MRR and NDCG at 10 from lists of ids, beside the loop over Python's sets that people write."""

from functools import cache, partial
from math import log2

import numpy as np
import pytest
from test_evaluators import measure
from test_speed import TOLERANCE, agree

import fastmetrics as fm

QUERIES, RETRIEVED, RELEVANT, ITEMS = 200_000, 100, 5, 1000


@cache
def matrices():
    """No list has a repeat: each steps through the items by a stride that shares no factor with their number."""
    rng = np.random.default_rng(0)

    def lists(length):
        starts, strides = rng.integers(ITEMS, size=(QUERIES, 1)), 10 * rng.integers(100, size=(QUERIES, 1)) + 3
        return (starts + strides * np.arange(length)) % ITEMS

    return lists(RELEVANT), lists(RETRIEVED)


def with_sets(k, relevant, retrieved):
    discounts = [1 / log2(rank + 2) for rank in range(k)]
    recall = hit_rate = reciprocal_rank = ndcg = 0.0
    for wanted, found in zip(relevant, retrieved, strict=True):
        wanted = set(wanted)
        ranks = [rank for rank, item in enumerate(found[:k]) if item in wanted]
        if ranks:
            recall += len(ranks) / len(wanted)
            hit_rate += 1
            reciprocal_rank += 1 / (ranks[0] + 1)
            ndcg += sum(discounts[rank] for rank in ranks) / sum(discounts[: len(wanted)])
    return tuple(total / len(relevant) for total in (recall, hit_rate, reciprocal_rank, ndcg))


def as_arrow(matrix):
    arrow = pytest.importorskip("pyarrow")
    return arrow.ListArray.from_arrays(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())


FORMS = {"matrices": np.asarray, "Arrow lists": as_arrow, "Python lists": np.ndarray.tolist}


@pytest.mark.parametrize("k", [10, RETRIEVED])
@pytest.mark.parametrize("form", FORMS)
def test_id_lists(benchmark, record, form, k):
    metrics = fm.recall_at_k, fm.hit_rate_at_k, fm.reciprocal_rank_at_k, fm.ndcg_at_k
    evaluator = fm.RankingEvaluator([partial(metric, k=k) for metric in metrics], inputs="ids")
    ours = partial(evaluator.evaluate, *map(FORMS[form], matrices()))
    theirs = partial(with_sets, k, *(matrix.tolist() for matrix in matrices()))
    assert agree(tuple(ours().values()), theirs(), TOLERANCE)
    measure(benchmark, record, f"Four metrics at {k} from ids in {form}", ours, "Python's sets", theirs, 3)
