"""The arithmetic of the measures of a ranking within one query.

Ranks count from 1. A run is a set of rows with one score: `tied` rows, of which `hits` are relevant, below `above`
rows, of which `hits_above` are. Every term is the expected value over all the orders of its run.
"""

from math import log as _log

from .language import INFINITY, Value, at_least, at_most, exp, log, shared, where

#: The kinds of measure, as kernels know them.
NDCG, EXPONENTIAL_NDCG, AVERAGE_PRECISION, CAPPED_AVERAGE_PRECISION = range(4)
PRECISION, R_PRECISION, RECALL, HIT_RATE, RECIPROCAL_RANK = range(4, 9)

LN_2 = _log(2.0)
LOWEST_EXPONENT = -700.0  # of a gain relative to the top one, which is as good as zero
SERIES_LIMIT = 0.0625  # below this, 1 - exp(-x) would cancel, and nine terms of its series are exact


@shared
def linear_gain(relevance: Value, top: Value) -> Value:
    """The gain as a share of the query's top relevance. NDCG is a ratio, so the scale only keeps sums finite."""
    return relevance / top


@shared
def exponential_gain(relevance: Value, top: Value) -> Value:
    """(2**relevance - 1) / 2**top, which never overflows."""
    x = at_most(relevance * LN_2, -LOWEST_EXPONENT)
    tail = 1.0 - x * (1 / 6) * (1.0 - x * (1 / 7) * (1.0 - x * (1 / 8) * (1.0 - x * (1 / 9))))
    series = x * (1.0 - x * (1 / 2) * (1.0 - x * (1 / 3) * (1.0 - x * (1 / 4) * (1.0 - x * (1 / 5) * tail))))
    return exp(at_least((relevance - top) * LN_2, LOWEST_EXPONENT)) * where(x < SERIES_LIMIT, series, 1.0 - exp(-x))


@shared
def discount(rank: Value) -> Value:
    """What a gain is worth at a rank."""
    return LN_2 / log(rank + 1.0)


@shared
def cutoff(kind: Value, k: Value, relevant: Value) -> Value:
    """The last rank that a measure looks at."""
    return where(kind == R_PRECISION, relevant, k)


@shared
def precision_term(rank: Value, above: Value, tied: Value, hits_above: Value, hits: Value) -> Value:
    """The precision at a rank if its row is relevant, and otherwise 0.

    Given that it is, each earlier place of its run holds one of the other hits with the same chance.
    """
    earlier_hits = (rank - above - 1.0) * (hits - 1.0) / at_least(tied - 1.0, 1.0)
    return hits * (hits_above + 1.0 + earlier_hits) / (tied * rank)


@shared
def hits_within(k: Value, above: Value, tied: Value, hits: Value) -> Value:
    """How many hits lie in the top k, of a run that starts there."""
    return hits * at_most(k - above, tied) / tied


@shared
def miss_chance(rank: Value, above: Value, tied: Value, hits: Value) -> Value:
    """The chance that a rank holds no hit, if no earlier place of its run does."""
    left = above + tied + 1.0 - rank
    return at_least(left - hits, 0.0) / left


@shared
def first_hit_term(kind: Value, k: Value, rank: Value, above: Value, tied: Value, hits: Value, missed: Value) -> Value:
    """What a rank of the first run with a hit adds to the hit rate or the reciprocal rank.

    `missed` is the product of the earlier places' `miss_chance`. A certain hit counts as exactly 1.
    """
    chance = missed * hits / (above + tied + 1.0 - rank)
    is_certain = above + tied - hits < k
    return where(kind == HIT_RATE, where(is_certain, where(rank == above + 1.0, 1.0, 0.0), chance), chance / rank)


@shared
def measure_of(kind: Value, k: Value, total: Value, ideal: Value, relevant: Value, retrieved: Value) -> Value:
    """A measure from the total of its terms. `ideal` is the best possible DCG, and k is infinite for the whole list."""
    divisor = where((kind == NDCG) | (kind == EXPONENTIAL_NDCG), ideal, 1.0)
    divisor = where((kind == AVERAGE_PRECISION) | (kind == R_PRECISION) | (kind == RECALL), relevant, divisor)
    divisor = where(kind == CAPPED_AVERAGE_PRECISION, at_most(relevant, k), divisor)
    divisor = where(kind == PRECISION, where(k < INFINITY, k, retrieved), divisor)
    return where(divisor > 0.0, at_most(total / divisor, 1.0), 0.0)
