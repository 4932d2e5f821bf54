"""Shapes and forms of input on which a library that is tuned for one long column could fall behind.

Answers are checked before anything is timed. `sweep.py` looks for more such cliffs.
"""

from functools import partial

import data
import numpy as np
import pytest
import sklearn.metrics
import sweep
from test_evaluators import measure
from test_speed import TOLERANCE, agree, race

import fastmetrics as fm

torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchmetrics")
pytestmark = pytest.mark.filterwarnings("ignore")

WORDS, BATCH, BATCHES = 50_257, 256, 100
CHECKED_COLUMNS = 40  # scikit-learn checks so many columns of a wide input
COLUMN_ROWS = 2_000_000


def title_of(shape):
    return " x ".join(f"{size:,}" for size in shape)


def spread_columns(count):
    return np.linspace(0, count - 1, CHECKED_COLUMNS).astype(int)


@pytest.mark.parametrize("shape", [(1024,), (8, 128)], ids=str)
def test_wide_logits(benchmark, record, shape):
    generator = torch.Generator().manual_seed(0)
    true, logits = torch.randint(WORDS, shape, generator=generator), torch.randn(*shape, WORDS, generator=generator)
    evaluator = fm.MulticlassEvaluator([fm.log_loss], labels=WORDS, from_logits=True, class_axis=-1)
    ours = partial(evaluator.evaluate, true, logits)
    theirs = partial(torch.nn.functional.cross_entropy, logits.view(-1, WORDS), true.view(-1))
    assert agree(ours()["log_loss"], theirs().item(), 1e-6)
    title = f"Log loss from {title_of(logits.shape)} logits"
    measure(benchmark, record, title, ours, "torch's cross_entropy", theirs, 9)


def race_updates(benchmark, record, title, evaluator, metrics, inputs):
    true, predicted = (torch.from_numpy(array).split(BATCH) for array in inputs)
    collection = peer.MetricCollection(metrics)

    def ours():
        evaluator.reset()
        return list(map(evaluator.update, true, predicted))

    def theirs():
        collection.reset()
        return list(map(collection.update, predicted, true))

    ours(), theirs()
    for name, value in collection.compute().items():
        assert agree(evaluator.compute()[name], value.item(), 1e-4)
    measure(benchmark, record, title, ours, "MetricCollection", theirs)


def test_small_multiclass_updates(benchmark, record):
    averaged = {"precision_score": peer.Precision, "recall_score": peer.Recall, "f1_score": peer.F1Score}
    metrics = {name: metric("multiclass", num_classes=10, average="macro") for name, metric in averaged.items()}
    metrics["accuracy_score"] = peer.Accuracy("multiclass", num_classes=10)
    evaluator, inputs = fm.MulticlassEvaluator(labels=10), data.class_scores(BATCH * BATCHES, 10)
    race_updates(benchmark, record, "100 multiclass updates of 256 x 10", evaluator, metrics, inputs)


def test_small_regression_updates(benchmark, record):
    metrics = {
        "root_mean_squared_error": peer.MeanSquaredError(squared=False),
        "mean_absolute_error": peer.MeanAbsoluteError(),
        "r2_score": peer.R2Score(),
    }
    inputs = data.values(BATCH * BATCHES)
    race_updates(benchmark, record, "100 regression updates of 256", fm.RegressionEvaluator(), metrics, inputs)


@pytest.mark.parametrize("metric", ["average_precision_score", "roc_auc_score"])
@pytest.mark.parametrize("shape", [(20_000, 500), (100_000, 1000)], ids=str)
def test_areas_of_many_columns(benchmark, record, shape, metric):
    """Average precision of labels, and ROC AUC of one class against the rest, beside one AUC of as many cells."""
    is_multilabel = metric == "average_precision_score"
    copies = shape[0] * shape[1] // data.ROWS
    column = data.made(data.scores)
    if is_multilabel:
        true, scores = (np.tile(array, copies).reshape(shape) for array in column)
    else:
        true, scores = data.class_scores(*shape)
    ours = partial(getattr(fm, metric), true, scores, **({} if is_multilabel else {"multi_class": "ovr"}))
    areas = ours(average=None)
    for index in spread_columns(shape[1])[::10]:
        marks = true[:, index] if is_multilabel else true == index
        assert agree(areas[index], getattr(sklearn.metrics, metric)(marks, scores[:, index]), TOLERANCE)

    def of_as_many_cells():
        return [fm.roc_auc_score(*column) for _ in range(copies)]

    fm.roc_auc_score(*column)  # compiles
    measure(benchmark, record, f"{metric}, {title_of(shape)}", ours, "ROC AUC of as many cells", of_as_many_cells, 2)


@pytest.mark.parametrize("call", sweep.OF_OUTPUTS, ids=lambda call: call.name)
@pytest.mark.parametrize("shape", [(100, 10_000), (1000, 20_000)], ids=str)
def test_wide_regression(benchmark, record, shape, call):
    inputs, columns = data.made(sweep.outputs, *shape), spread_columns(shape[1])
    ours = partial(getattr(fm, call.name), *inputs, **call.options)
    theirs = partial(getattr(sklearn.metrics, call.name), **call.options)
    expected = theirs(*(array[:, columns].astype(float) for array in inputs), multioutput="raw_values")
    assert agree(ours(multioutput="raw_values")[columns], expected, TOLERANCE)
    measure(benchmark, record, f"{call.name}, {title_of(shape)}", ours, "scikit-learn", partial(theirs, *inputs), 3)


@pytest.mark.parametrize("call", sweep.OF_CLASSES, ids=lambda call: "-".join([call.name, *call.options]))
def test_counts_at_any_number_of_classes(benchmark, record, call):
    """Records the number of classes at which our lead is least."""

    def both(count):
        inputs = sweep.classes(5000, count)
        return [partial(getattr(library, call.name), *inputs, **call.options) for library in (fm, sklearn.metrics)]

    results = {count: sweep.measure("", call, sweep.classes(5000, count)) for count in sweep.CLASS_COUNTS}
    assert all(result.agrees for result in results.values())
    worst = min(results, key=lambda count: results[count].lead)
    ours, theirs = both(worst)
    title = ", ".join([call.name, *call.options, "5,000 rows, at its worst number of classes"])
    measure(benchmark, record, title, ours, "scikit-learn", theirs, 9)


@pytest.mark.parametrize("rows", [1000, 10_000, 100_000])
def test_short_auc(benchmark, record, rows):
    true, scores = data.scores(rows)
    ours = partial(fm.roc_auc_score, true, scores)
    theirs = partial(pytest.importorskip("scors").roc_auc, true.astype(bool), scores)
    assert agree(ours(), theirs(), TOLERANCE)
    seconds = race(benchmark, ours, {"other": theirs}, {}, 100, warms=3)
    record("evaluators", {"title": f"ROC AUC, {rows:,} rows", "beside": "scors", "seconds": seconds})


def test_polars_strings(benchmark, record):
    polars = pytest.importorskip("polars")
    labels, names = data.labels(COLUMN_ROWS, 10), polars.Series([f"class {label}" for label in range(10)])
    columns = [names.gather(array) for array in labels]
    macro_f1 = partial(fm.f1_score, average="macro")

    def encoded_first():
        categorical = polars.Categorical(polars.Categories.random())
        encoded = [column.cast(categorical) for column in columns]  # their codes agree only while both exist
        return macro_f1(*(column.to_physical().to_numpy() for column in encoded))

    ours = partial(macro_f1, *columns)
    assert agree(ours(), macro_f1(*labels), TOLERANCE) and agree(ours(), encoded_first(), TOLERANCE)
    measure(benchmark, record, "Macro F1 of Polars strings", ours, "Polars' encoding and F1", encoded_first, 7)


@pytest.mark.parametrize("scale", [0, 2])
def test_polars_decimals(benchmark, record, scale):
    polars = pytest.importorskip("polars")
    columns = [polars.Series(100.0 * array).cast(polars.Decimal(18, scale)) for array in data.values(COLUMN_ROWS)]

    def cast_first():
        return fm.mean_squared_error(*(column.cast(polars.Float64) for column in columns))

    ours = partial(fm.mean_squared_error, *columns)
    assert agree(ours(), cast_first(), TOLERANCE)
    measure(benchmark, record, f"MSE of Polars Decimals of scale {scale}", ours, "Polars' cast and MSE", cast_first, 7)
