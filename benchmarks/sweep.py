"""Looks for cliffs: times every function that scikit-learn also has beside it, over many shapes and forms of input.

The sizes lie on both sides of the boundaries between our routes. Each answer is first checked against scikit-learn's
in float64. Run it as ``python benchmarks/sweep.py [word ...]``.
"""

import argparse
import inspect
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from math import isqrt
from statistics import median
from typing import Any, NamedTuple

import data
import numpy as np
import sklearn.metrics

import fastmetrics as fm
from fastmetrics._aggregations.counts import coding, contingency
from fastmetrics._aggregations.counts import counting as count_summaries
from fastmetrics._aggregations.order import selection as quantiles
from fastmetrics._backends.cpu import counts, pieces, rows, small, sums
from fastmetrics._backends.cpu.ranking import partition, sorting
from fastmetrics._metrics.entry import REGISTRY
from fastmetrics._tasks.calls import columns as slabs

WANTED_LEAD = 2
TOLERANCE = 1e-8  # scikit-learn's own rounding, which is largest in the adjusted mutual information
MAX_ROUNDS, ROUNDS_SECONDS = 9, 0.02  # a call is repeated until it reaches either
THREADED_CELLS = 2 * pieces.TASK_CELLS

Inputs = tuple[Any, Any]


class Call(NamedTuple):
    name: str
    options: dict[str, Any]


def calls(names: str, **options: Any) -> list[Call]:
    return [Call(name, options) for name in names.split()]


def their_function(name: str) -> Any:
    return getattr(sklearn.metrics, name, None) or getattr(sklearn.metrics.cluster, name, None)


# The functions, by the inputs that they take. A "few" list has one function for each kind of kernel. It serves the
# largest sizes, where scikit-learn is slow, and the rarer dtypes, each of which compiles its own kernels.

QUANTILES = calls("median_absolute_error d2_absolute_error_score") + calls("d2_pinball_score", alpha=0.9)
OF_OUTPUTS = QUANTILES + calls(
    """mean_squared_error root_mean_squared_error mean_absolute_error mean_absolute_percentage_error r2_score
    mean_squared_log_error root_mean_squared_log_error mean_pinball_loss explained_variance_score"""
)
OF_VALUES = [
    *OF_OUTPUTS,
    *calls("max_error mean_poisson_deviance mean_gamma_deviance"),
    *calls("mean_tweedie_deviance d2_tweedie_score", power=1.5),
]
FEW_OF_VALUES = calls("mean_squared_error r2_score median_absolute_error")

RATIOS = "precision_score recall_score f1_score jaccard_score"
OF_ANY_LABELS = [
    *calls("accuracy_score zero_one_loss hamming_loss multilabel_confusion_matrix precision_recall_fscore_support"),
    *calls("classification_report", output_dict=True),
    *calls(RATIOS, average="macro"),
    *calls("fbeta_score", beta=2, average="weighted"),
]
OF_CLASSES = [
    *OF_ANY_LABELS,
    *calls("confusion_matrix balanced_accuracy_score matthews_corrcoef cohen_kappa_score"),
    *calls("confusion_matrix", normalize="true"),
    *calls("cohen_kappa_score", weights="quadratic"),
]
OF_TWO_CLASSES = calls(f"{RATIOS} class_likelihood_ratios")
OF_INDICATORS = OF_ANY_LABELS + calls("f1_score", average="samples")
OF_CLUSTERS = calls(
    """contingency_matrix pair_confusion_matrix rand_score adjusted_rand_score fowlkes_mallows_score mutual_info_score
    normalized_mutual_info_score homogeneity_score completeness_score v_measure_score
    homogeneity_completeness_v_measure"""
)
BY_CHANCE = calls("adjusted_mutual_info_score")  # scikit-learn takes seconds for many clusters
FEW_OF_MANY_CLASSES = calls("accuracy_score adjusted_rand_score") + calls("f1_score", average="macro")
FEW_OF_CLASSES = FEW_OF_MANY_CLASSES + calls("confusion_matrix")

LOSSES = calls("log_loss brier_score_loss d2_log_loss_score d2_brier_score hinge_loss")
AREAS = calls("roc_auc_score average_precision_score")
CURVES = calls("roc_curve precision_recall_curve det_curve confusion_matrix_at_thresholds")
OF_SCORES = LOSSES + AREAS + CURVES + calls("roc_auc_score", max_fpr=0.1)
FEW_OF_SCORES = calls("log_loss roc_auc_score")
OF_CLASS_SCORES = LOSSES + calls("top_k_accuracy_score")
AREAS_OF_CLASSES = calls("average_precision_score") + calls("roc_auc_score", multi_class="ovr")
OF_RANKINGS = [
    *calls("label_ranking_average_precision_score label_ranking_loss coverage_error dcg_score ndcg_score"),
    *calls("ndcg_score", k=10, ignore_ties=True),
    *calls("roc_auc_score", average="micro"),
]


# The inputs.


def outputs(n: int, columns: int) -> Inputs:
    true, predicted = data.values(n * columns)
    return true.reshape(n, columns), predicted.reshape(n, columns)


def classes(n: int, count: int) -> Inputs:
    """Labels among which every class occurs."""
    true, predicted = data.labels(n, count)
    true[:count] = np.arange(count)
    return true, predicted


def spaced_classes(n: int, count: int, width: int) -> Inputs:
    """Labels that are spread over a range of some width."""
    true, predicted = classes(n, count)
    labels = np.linspace(0, width - 1, count).astype(np.int64)
    return labels[true], labels[predicted]


def indicators(n: int, columns: int) -> Inputs:
    true, predicted = data.labels(n * columns)
    return true.reshape(n, columns), predicted.reshape(n, columns)


def class_scores(n: int, count: int) -> Inputs:
    """Probabilities of classes that all occur. None is so small that its clipping would depend on the dtype."""
    true, scores = data.class_scores(n, count)
    true[:count] = np.arange(count)
    return true, scores.clip(1e-6, None)


def rankings(n: int, columns: int, relevant: int) -> Inputs:
    """So many relevant cells in each row, and scores with no ties in a row."""
    rng, places = np.random.default_rng(0), np.tile(np.arange(columns), (n, 1))
    true = (rng.permuted(places, axis=1) < relevant).astype(np.int64)
    return true, ((rng.permuted(places, axis=1) + rng.random((n, 1))) / columns).astype("f4")


def points(n: int) -> Inputs:
    x = np.sort(np.random.default_rng(0).random(n))
    return x, np.sqrt(x)


def few_scores(n: int) -> Inputs:
    return data.scores(n, shape="100 distinct scores")


def _converting(kind: str, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda array: convert(array) if array.dtype.kind == kind else array


def _names(labels: Any) -> Any:
    return np.array([f"class {label:05}" for label in range(labels.max() + 1)])[labels]


#: What each form does to an input. The makers give int64 labels and float32 values in C order.
FORMS: dict[str, Callable[[Any], Any]] = {
    "": np.asarray,
    "weights": np.asarray,
    "Fortran order": np.asfortranarray,
    "strided": lambda array: np.stack([array, array], axis=-1)[..., 0],
    "float64": _converting("f", lambda values: values.astype("f8")),
    "float16": _converting("f", lambda values: values.astype("f2")),
    "int64 values": _converting("f", lambda values: (100 * values).astype("i8")),
    "bool labels": _converting("i", lambda labels: labels.astype(bool)),
    "int32 labels": _converting("i", lambda labels: labels.astype("i4")),
    "float labels": _converting("i", lambda labels: labels.astype("f8")),
    "scattered labels": _converting("i", lambda labels: labels * 1_000_003),
    "strings": _converting("i", _names),
    "string objects": _converting("i", lambda labels: _names(labels).astype(object)),
    "lists": lambda array: array.tolist(),
}


class Group(NamedTuple):
    """Some calls on one input, in some of its forms."""

    calls: list[Call]
    make: Callable[..., Inputs]
    sizes: tuple[int, ...]
    forms: tuple[str, ...] = ("",)


def around(*boundaries: int) -> list[int]:
    """A size on each side of each boundary, whichever side the boundary itself belongs to."""
    return sorted({boundary + step for boundary in boundaries for step in (-1, 1)})


CLASS_COUNTS = 2, 10, *around(count_summaries.GUESSED_CLASSES, count_summaries.MAX_CACHED_CLASSES), 1000


def regression_groups() -> Iterator[Group]:
    for n in (100, *around(small.SMALL_CELLS, pieces.PIECE_CELLS, THREADED_CELLS // sums.TRANSCENDENTAL_COST)):
        yield Group(OF_VALUES, data.values, (n,))
    for n in around(THREADED_CELLS):
        yield Group(FEW_OF_VALUES, data.values, (n,))
    for n in around(quantiles.MAX_SHORT_ROWS):
        yield Group(QUANTILES[:1], outputs, (n, 2))
    for n in around(quantiles.MAX_SHORT_WEIGHTED_ROWS):
        yield Group(QUANTILES, data.values, (n,), ("weights",))
    for n in (1000, 200_000):
        yield Group(OF_VALUES, data.values, (n,), ("weights",))
        yield Group(FEW_OF_VALUES, data.values, (n,), ("float64", "float16", "int64 values", "strided", "lists"))
    for shape in ((100, 3), (100_000, 2), (2000, 100), (10, 10_000), (100, 10_000)):
        yield Group(OF_OUTPUTS, outputs, shape, ("", "Fortran order"))
        yield Group(FEW_OF_VALUES, outputs, shape, ("weights", "float64"))
    yield Group(QUANTILES, outputs, (64, 1000))
    for columns in around(sums.MIN_WIDE_COLUMNS):
        yield Group(FEW_OF_VALUES, outputs, (20_000, columns))
    for n in around(THREADED_CELLS):
        yield Group(FEW_OF_VALUES[:2], outputs, (n, 2), ("Fortran order",))
    yield Group(FEW_OF_VALUES[:2], outputs, (1000, 20_000))


def label_groups() -> Iterator[Group]:
    for n in (100, 5000, 50_000):
        yield Group(OF_TWO_CLASSES, classes, (n, 2), ("", "weights"))
        yield Group(OF_CLASSES + OF_CLUSTERS + BY_CHANCE, classes, (n, 10))
    for count in CLASS_COUNTS:
        yield Group(OF_CLASSES + OF_CLUSTERS, classes, (5000, count))
    for count in (10, 1000):
        yield Group(OF_CLASSES, classes, (5000, count), ("weights", "strings"))
        forms = "int32 labels", "float labels", "scattered labels", "string objects", "strided", "lists"
        yield Group(FEW_OF_CLASSES, classes, (5000, count), forms)
    yield Group(BY_CHANCE, classes, (5000, 100))
    yield Group(FEW_OF_CLASSES, classes, (100, 10), ("strings", "string objects", "scattered labels", "lists"))
    yield Group(FEW_OF_CLASSES, classes, (100_000, 2), ("bool labels", "float labels", "strings"))
    square_table = isqrt(100_000 // count_summaries.ROWS_PER_CELL), isqrt(100_000 * contingency.CELLS_PER_ROW)
    for count in around(isqrt(counts.MAX_COPIED_CELLS), *square_table):
        yield Group(FEW_OF_CLASSES, classes, (100_000, count))
    for width in around(coding.MIN_WINDOW):
        yield Group(FEW_OF_CLASSES, spaced_classes, (1000, 10, width))
    yield Group(FEW_OF_MANY_CLASSES, classes, (100_000, 20_000))
    for n in around(pieces.PIECE_CELLS, THREADED_CELLS):
        yield Group(FEW_OF_CLASSES, classes, (n, 10))
    for shape in ((100, 5), (20_000, 3), (2000, 100), (50, 5000)):
        yield Group(OF_INDICATORS, indicators, shape)
        few = calls("accuracy_score") + calls("f1_score", average="macro")
        yield Group(few, indicators, shape, ("weights", "Fortran order", "bool labels"))


def score_groups() -> Iterator[Group]:
    for n in (100, 5000, 100_000):
        yield Group(OF_SCORES, data.scores, (n,), ("", "weights"))
        yield Group(FEW_OF_SCORES, data.scores, (n,), ("float64", "bool labels", "strings", "strided"))
    yield Group(AREAS, data.scores, (100_000,), ("float16",))
    for n in around(sorting.SORT_ROWS, partition.SINGLE_BUCKET_ROWS, partition.MIN_CHAINED_ROWS):
        yield Group(FEW_OF_SCORES + CURVES[:1], data.scores, (n,))
    for n in (100, 5000, *around(THREADED_CELLS)):
        yield Group(calls("auc"), points, (n,))
    yield Group(calls("metric_at_thresholds", metric_func="f1_score"), few_scores, (1000,))
    for shape in ((100, 3), (30_000, 3), (5000, 10), (2000, 100), (1000, 1000)):
        yield Group(OF_CLASS_SCORES, class_scores, shape, ("", "Fortran order"))
        yield Group(OF_CLASS_SCORES[:1], class_scores, shape, ("weights", "float64", "strings"))
    for shape in ((100, 3), (5000, 10), (500, 100)):
        yield Group(AREAS_OF_CLASSES, class_scores, shape, ("", "weights"))
    for n in around(slabs.MIN_ROWS, slabs.MAX_ROWS):
        yield Group(AREAS_OF_CLASSES[:1], class_scores, (n, 3))
    yield Group(calls("roc_auc_score", multi_class="ovo"), class_scores, (2000, 10))
    yield Group(AREAS, rankings, (500, 100, 30), ("", "Fortran order"))
    either_side = [(300, 200, relevant) for relevant in around(rows.MAX_COUNTED_CELLS)]
    for sizes in ((100, 5, 2), (2000, 20, 3), *either_side, (20, 10_000, 10), (20, 10_000, 3000)):
        yield Group(OF_RANKINGS, rankings, sizes)


def groups() -> list[Group]:
    found = [*regression_groups(), *label_groups(), *score_groups()]
    left_out = set(filter(their_function, REGISTRY)) - {call.name for group in found for call in group.calls}
    assert not left_out, f"The sweep leaves out {sorted(left_out)}."
    return found


# The measurements.


def agree(ours: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return ours.keys() == expected.keys() and all(agree(ours[key], expected[key]) for key in expected)
    if isinstance(expected, tuple):
        return len(ours) == len(expected) and all(map(agree, ours, expected))
    if np.shape(ours) != np.shape(expected):
        return False
    return np.array_equal(ours, expected) or np.allclose(ours, expected, TOLERANCE, 1e-12, equal_nan=True)


def is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in ("f2", "f4")


def widened(value: Any) -> Any:
    return value.astype("f8") if is_narrow(value) else value


def best_time(call: Callable[[], Any], clock: Callable[[], float]) -> tuple[float, Any]:
    """The shortest of some runs of a call, and its result."""
    times: list[float] = []
    while len(times) < MAX_ROUNDS and sum(times) < ROUNDS_SECONDS:
        start = clock()
        result = call()
        times.append(clock() - start)
    return min(times), result


class Result(NamedTuple):
    title: str
    ours: float
    theirs: float
    agrees: bool

    @property
    def lead(self) -> float:
        return self.theirs / self.ours


def measure(title: str, call: Call, inputs: Inputs, clock: Callable[[], float] = time.perf_counter) -> Result:
    our_options, their_options = dict(call.options), dict(call.options)
    if name := call.options.get("metric_func"):
        our_options["metric_func"], their_options["metric_func"] = getattr(fm, name), their_function(name)
    ours, theirs = partial(getattr(fm, call.name), *inputs, **our_options), their_function(call.name)
    answer = ours()  # this also compiles or loads the kernels
    their_time, expected = best_time(partial(theirs, *inputs, **their_options), clock)
    our_time, _ = best_time(ours, clock)
    if any(map(is_narrow, (*inputs, *their_options.values()))):
        expected = theirs(*map(widened, inputs), **{name: widened(value) for name, value in their_options.items()})
    return Result(title, our_time, their_time, agree(answer, expected))


def title_of(call: Call, group: Group, form: str) -> str:
    options = ", ".join(f"{name}={value}" for name, value in call.options.items())
    sizes = " x ".join(map(str, group.sizes))
    return ", ".join(filter(None, [call.name, options, f"{group.make.__name__} {sizes}", form]))


def takes_weights(call: Call) -> bool:
    return "sample_weight" in inspect.signature(their_function(call.name)).parameters


def sweep(words: list[str], clock: Callable[[], float]) -> Iterator[Result]:
    """Measure each case whose title has any of the words, or all if there are none."""
    for group in groups():
        for form in group.forms:
            titled = {
                title_of(call, group, form): call for call in group.calls if form != "weights" or takes_weights(call)
            }
            chosen = [title for title in titled if not words or any(word in title for word in words)]
            if not chosen:
                continue
            true, predicted = map(FORMS[form], data.made(group.make, *group.sizes))
            weights = {"sample_weight": data.weights(len(true))} if form == "weights" else {}
            for title in chosen:
                name, options = titled[title]
                if form == "strings" and "weights" in options:  # weighted kappa must be told the strings' order
                    options = options | {"labels": np.unique(true)}
                yield measure(title, Call(name, options | weights), (true, predicted), clock)


def report(results: list[Result], shown: int) -> None:
    results = sorted(results, key=lambda result: result.lead)
    print("| Case | ms | scikit-learn, ms | Lead |\n| --- | --- | --- | --- |")
    for result in results[:shown]:
        print(f"| {result.title} | {1000 * result.ours:.3g} | {1000 * result.theirs:.3g} | {result.lead:.1f} |")
    leads = [result.lead for result in results]
    under = sum(lead < WANTED_LEAD for lead in leads)
    print(
        f"\n{len(leads):,} cases: median lead {median(leads):.1f}, least {leads[0]:.2f}, {under} under {WANTED_LEAD}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose titles have any of these")
    parser.add_argument("--show", type=int, default=25, help="how many of the worst cases to print")
    parser.add_argument("--one-thread", action="store_true", help="use one thread, and count processor time")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.one_thread:
        fm.set_config(num_threads=1)
    results = list(sweep(arguments.words, time.thread_time if arguments.one_thread else time.perf_counter))
    if not results:
        sys.exit("No case has any of those words in its title.")
    report(results, arguments.show)
    if wrong := [result.title for result in results if not result.agrees]:
        sys.exit("\n".join(["These answers differ from scikit-learn's:", *wrong]))


if __name__ == "__main__":
    main()
