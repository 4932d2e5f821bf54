"""The options that a training loop needs, each against NumPy or scikit-learn on rows that were made plain by hand."""

import pickle
import tracemalloc
from functools import partial
from itertools import permutations

import ml_dtypes
import numpy as np
import pytest
import sklearn.metrics as sk
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import fastmetrics as fm

NAN, BFLOAT16 = float("nan"), ml_dtypes.bfloat16
DTYPES = pytest.mark.parametrize("dtype", [np.float32, BFLOAT16], ids=["float32", "bfloat16"])
OF_LOGITS = {"accuracy": fm.accuracy_score, "loss": fm.log_loss, "top 2": partial(fm.top_k_accuracy_score, k=2)}
OF_VALUES = {"mae": fm.mean_absolute_error, "r2": fm.r2_score, "median": fm.median_absolute_error}


def assert_values(found, expected):
    assert list(found) == list(expected)
    for name, value in expected.items():
        assert_allclose(found[name], value, rtol=1e-11, err_msg=name)


def assert_table(table, expected, device):
    for name in expected[0]:
        assert_allclose(device.get(table[name]), [row[name] for row in expected], rtol=1e-11, err_msg=name)


def assert_every_way(evaluator, device, true, predicted, reference):
    """At once, by group, and streamed through a save and a pickle. `reference` scores the rows that an index picks."""
    groups, put = np.arange(len(true)) % 2, device.put
    overall, by_group = reference(slice(None)), [reference(groups == key) for key in (0, 1)]
    assert_values(evaluator.evaluate(put(true), put(predicted)), overall)
    assert_table(evaluator.evaluate_by(put(true), put(predicted), groups=put(groups)), by_group, device)
    for is_grouped in (False, True):
        first, second = ({"groups": put(keys)} if is_grouped else {} for keys in np.split(groups, [1]))
        evaluator.reset()
        evaluator.update(put(true[:1]), put(predicted[:1]), **first)
        resumed = pickle.loads(pickle.dumps(evaluator))
        resumed.load_state_dict(evaluator.state_dict())
        resumed.update(put(true[1:]), put(predicted[1:]), **second)
        assert_values(resumed.compute(), overall)
    assert_table(resumed.compute_by(), by_group, device)


def random_logits(shape, classes, dtype=np.float32):
    """Labels, and logits with the classes last. Those of a position are distinct in every dtype."""
    rng = np.random.default_rng(classes)
    logits = rng.permuted(np.broadcast_to(np.arange(classes) / 8, (*shape, classes)), axis=-1)
    return rng.integers(0, classes, shape), (logits * rng.choice([0.5, 1, 2], (*shape, 1))).astype(dtype)


def of_logits(labels, logits, weights=None):
    counts = labels.ravel() >= 0
    labels, logits = labels.ravel()[counts], logits.astype(np.float64).reshape(labels.size, -1)[counts]
    mean = partial(np.average, weights=None if weights is None else weights.ravel()[counts])
    own = np.arange(len(labels)), labels
    places = (logits > logits[own][:, None]).sum(axis=1)
    return {"accuracy": mean(places == 0), "loss": -mean(log_softmax(logits, axis=1)[own]), "top 2": mean(places < 2)}


def for_logits(classes, **options):
    return fm.MulticlassEvaluator(OF_LOGITS, labels=classes, from_logits=True, ignore_index=-100, **options)


# The class axis.


@DTYPES
@pytest.mark.parametrize("classes", [4, 50])
def test_classes_on_the_last_axis_of_a_cube(device, classes, dtype):
    labels, logits = random_logits((4, classes), classes, dtype)
    labels[:, -1] = -100
    evaluator = for_logits(classes, class_axis=-1)
    assert_every_way(evaluator, device, labels, logits, lambda rows: of_logits(labels[rows], logits[rows]))


@pytest.mark.parametrize("classes", [3, 50])
@pytest.mark.parametrize("axis", range(-4, 4))
def test_classes_on_any_axis_in_any_order_of_memory(device, axis, classes):
    labels, logits = random_logits((3, 3, 3), classes)
    evaluator, scores = for_logits(classes, class_axis=axis), np.moveaxis(logits, -1, axis)
    for order in list(permutations(range(4)))[::5]:
        stored = device.put(scores.transpose(order).copy())
        back = np.argsort(order).tolist()
        viewed = stored.permute(back) if hasattr(stored, "permute") else stored.transpose(*back)
        assert_values(evaluator.evaluate(device.put(labels), viewed), of_logits(labels, logits))


@pytest.mark.parametrize("axis", [0, -2])
def test_a_matrix_with_a_row_for_each_class(device, axis):
    labels, logits = random_logits((4,), 4)
    report = for_logits(4, class_axis=axis).evaluate(device.put(labels), device.put(logits.T))
    assert_values(report, of_logits(labels, logits))


@DTYPES
@pytest.mark.parametrize("classes", [4, 50])
def test_shifted_tokens_and_a_padded_vocabulary(device, classes, dtype):
    labels, logits = random_logits((3, 6), classes, dtype)
    padded = np.concatenate([logits, np.full((3, 6, 2), np.nan, dtype)], axis=2)
    report = for_logits(classes, class_axis=-1).evaluate(device.put(labels)[:, 1:], device.put(padded)[:, :-1, :-2])
    assert_values(report, of_logits(labels[:, 1:], logits[:, :-1]))


@pytest.mark.parametrize("layout", ["tokens", "cropped images", "channels last"])
def test_sliced_scores_are_not_copied(layout):
    scores = np.zeros((2, 60, 70, 200), np.float32)
    scores, axis = {
        "tokens": (scores.reshape(2, -1, 200)[:, :-1], -1),
        "cropped images": (scores.reshape(2, 200, 60, 70)[:, :, 1:], 1),
        "channels last": (scores.transpose(0, 3, 1, 2), 1),
    }[layout]
    labels = scores.argmax(axis=axis)
    evaluator = for_logits(200, class_axis=axis)
    evaluator.update(labels, scores)  # compiles
    tracemalloc.start()
    with fm.config_context(num_threads=1):  # each thread has some scratch of its own
        evaluator.update(labels, scores)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < scores.nbytes / 2


@pytest.mark.parametrize("shape", [(2, 5), (1, 5), (4, 1, 5)])
def test_classes_on_the_last_axis_are_not_guessed(shape):
    with pytest.raises(ValueError, match="pass class_axis=-1"):
        for_logits(3).evaluate(*random_logits(shape, 3))


@pytest.mark.parametrize("axis", [1.0, "last"])
def test_a_class_axis_is_an_integer(axis):
    with pytest.raises(ValueError, match="class_axis must be"):
        for_logits(3, class_axis=axis)


def test_a_class_axis_that_the_scores_lack():
    with pytest.raises(ValueError, match="3 classes on axis 5"):
        for_logits(3, class_axis=5).evaluate(*random_logits((2, 5), 3))


def test_a_bad_score_is_found_in_the_callers_axes():
    labels, logits = random_logits((2, 5), 3)
    logits[1, 4, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN at position \(1, 4, 2\)"):
        for_logits(3, class_axis=-1).evaluate(labels, logits)


# Averages over the classes that are present.


@pytest.mark.parametrize("labels", [9, 50])
@pytest.mark.parametrize("as_scores", [False, True])
def test_averages_over_present_classes(device, labels, as_scores):
    true = np.array([[0, 1, 1, 255], [2, 2, 5, 5], [1, 0, 0, 0], [2, 5, 255, 2]])
    predicted = np.array([[0, 1, 3, 7], [2, 2, 5, 5], [1, 1, 0, 0], [2, 5, 8, 2]])
    options = {"zero_division": 0, "average": "macro"}
    names = ("jaccard_score", "f1_score", "precision_score", "recall_score")

    def reference(rows):
        counts = true[rows] != 255
        return {name: getattr(sk, name)(true[rows][counts], predicted[rows][counts], **options) for name in names}

    metrics = [partial(getattr(fm, name), **options) for name in names]
    evaluator = fm.MulticlassEvaluator(metrics, labels=labels, ignore_index=255, average_over="present", class_axis=-1)
    scores = np.eye(labels, dtype=BFLOAT16)[predicted]
    assert_every_way(evaluator, device, true, scores if as_scores else predicted, reference)
    assert reference(slice(1, None, 2))["f1_score"] == 1


def test_averages_over_present_labels(device):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, 2, (30, 5)), rng.random((30, 5)).astype(BFLOAT16)
    true[:, 0], true[::2, 1], true[:, 2] = 0, 0, 0
    scores[:, 0] = scores[::2, 1] = 0.25

    def reference(rows):
        target, score = true[rows], scores[rows].astype(np.float64)
        occurs, is_defined = (target | (score >= 0.5)).any(axis=0), target.any(axis=0)
        return {
            "f1_score": sk.f1_score(target[:, occurs], score[:, occurs] >= 0.5, average="macro"),
            "roc_auc_score": sk.roc_auc_score(target[:, is_defined], score[:, is_defined]),
            "average_precision_score": sk.average_precision_score(target[:, is_defined], score[:, is_defined]),
        }

    metrics = [fm.f1_score, fm.roc_auc_score, fm.average_precision_score]
    assert_every_way(
        fm.MultilabelEvaluator(metrics, n_labels=5, average_over="present"), device, true, scores, reference
    )


@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
def test_areas_over_present_classes(device, multi_class):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, 3, 40) + np.arange(40) % 2, rng.dirichlet(np.ones(5), 40)

    def reference(rows):
        target, score, present = true[rows], scores[rows], np.unique(true[rows])
        pairs = [(one, target >= 0) for one in present]
        if multi_class == "ovo":
            pairs = [(one, np.isin(target, (one, other))) for one, other in permutations(present, 2)]
        return {"roc_auc_score": np.mean([sk.roc_auc_score(target[own] == one, score[own, one]) for one, own in pairs])}

    metrics = [partial(fm.roc_auc_score, multi_class=multi_class)]
    assert_every_way(fm.MulticlassEvaluator(metrics, labels=5, average_over="present"), device, true, scores, reference)


def test_the_warning_about_absent_classes_names_the_option_once():
    evaluator, labels = fm.MulticlassEvaluator([fm.f1_score], labels=3, average_over="declared"), [0, 1, 0, 1]
    with pytest.warns(fm.UndefinedMetricWarning, match="average_over='present'"):
        assert evaluator.evaluate(labels, labels)["f1_score"] == 2 / 3
    with pytest.warns(fm.UndefinedMetricWarning, match="average_over='present'") as caught:
        evaluator.evaluate_by(labels, labels, groups=[0, 0, 1, 1])
    assert len(caught) == 1


def test_an_ignored_background_leaves_the_average(device):
    true, predicted = device.put(np.array([0, 0, 1, 2, 2])), device.put(np.array([1, 2, 1, 2, 0]))
    evaluator = fm.MulticlassEvaluator([fm.jaccard_score], labels=4, ignore_index=0, average_over="present")
    assert evaluator.evaluate(true, predicted)["jaccard_score"] == (1 + 1 / 2) / 2


# Ignored targets.


def with_holes(target, dtype, hole=NAN):
    holed = target.astype(dtype)
    holed.reshape(-1)[1::5] = hole
    return holed, np.arange(target.size).reshape(target.shape) % 5 != 1


def test_missing_binary_targets(device):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, 2, (6, 9)), rng.random((6, 9)).astype(BFLOAT16)
    holed, counts = with_holes(true, BFLOAT16)
    scores[~counts] = np.nan

    def reference(rows):
        target, score = true[rows][counts[rows]], scores[rows][counts[rows]].astype(np.float64)
        return {"roc_auc_score": sk.roc_auc_score(target, score), "f1_score": sk.f1_score(target, score >= 0.5)}

    evaluator = fm.BinaryEvaluator([fm.roc_auc_score, fm.f1_score], ignore_index=NAN)
    assert_every_way(evaluator, device, holed, scores, reference)


@pytest.mark.parametrize("classes", [[0, 1, 2, 3], [7, 2, 30, -1]])
def test_missing_class_targets(device, classes):
    columns, logits = random_logits((4, 6), 4, BFLOAT16)
    holed, counts = with_holes(np.array(classes)[columns], BFLOAT16)
    evaluator = fm.MulticlassEvaluator(OF_LOGITS, labels=classes, from_logits=True, ignore_index=NAN, class_axis=-1)
    columns[~counts] = -100
    assert_every_way(evaluator, device, holed, logits, lambda rows: of_logits(columns[rows], logits[rows]))


def test_missing_cells_of_a_multilabel_target(device):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, 2, (40, 3)), rng.random((40, 3)).astype(BFLOAT16)
    holed, counts = with_holes(true, BFLOAT16)

    def reference(rows):
        target, score, known = true[rows], scores[rows].astype(np.float64), counts[rows]
        areas = [sk.roc_auc_score(target[known[:, i], i], score[known[:, i], i]) for i in range(3)]
        is_right = (target == (score >= 0.5)) | ~known
        return {"roc_auc_score": np.mean(areas), "accuracy_score": is_right.all(axis=1).mean()}

    evaluator = fm.MultilabelEvaluator([fm.roc_auc_score, fm.accuracy_score], n_labels=3, ignore_index=NAN)
    assert_every_way(evaluator, device, holed, scores, reference)


def of_values(true, predicted, weights=None):
    scorers = {"mae": sk.mean_absolute_error, "r2": sk.r2_score, "median": sk.median_absolute_error}
    true, predicted = true.astype(np.float64).ravel(), predicted.astype(np.float64).ravel()
    return {name: scorer(true, predicted, sample_weight=weights) for name, scorer in scorers.items()}


@pytest.mark.parametrize("hole", [NAN, -100])
@pytest.mark.parametrize(("shape", "pool"), [((12, 2), False), ((4, 3, 5), True)])
def test_ignored_regression_targets(device, shape, pool, hole):
    true, predicted = np.random.default_rng(0).normal(size=(2, *shape)).astype(BFLOAT16)
    holed, counts = with_holes(true, BFLOAT16, hole)
    predicted[~counts] = np.inf

    def reference(rows):
        cells = [array[rows].reshape(-1, 1 if pool else 2).T for array in (true, predicted, counts)]
        outputs = [of_values(target[known], values[known]) for target, values, known in zip(*cells, strict=True)]
        return {name: np.mean([output[name] for output in outputs]) for name in OF_VALUES}

    evaluator = fm.RegressionEvaluator(OF_VALUES, ignore_index=hole, pool=pool)
    assert_every_way(evaluator, device, holed, predicted, reference)


def nullable_forms(values):
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    filled = [values[0] if value is None else value for value in values]
    masked = np.ma.array(filled, mask=[value is None for value in values])
    columns = [pd.Series(values), pd.Series(values).convert_dtypes(), pl.Series(values), pa.array(values)]
    return [values, masked, *columns, pd.Series(values, dtype="category"), pa.chunked_array([values[:2], values[2:]])]


@pytest.mark.parametrize(
    ("build", "true", "predicted"),
    [
        (partial(fm.BinaryEvaluator, [fm.accuracy_score]), [1, None, 0, 1], [0.9, 0.9, 0.2, 0.1]),
        (partial(fm.BinaryEvaluator, [fm.accuracy_score]), [True, None, False, True], [0.9, 0.9, 0.2, 0.1]),
        (partial(fm.BinaryEvaluator, [fm.accuracy_score], pos_label="b"), ["b", None, "a", "b"], [0.9, 0.9, 0.2, 0.1]),
        (partial(fm.MulticlassEvaluator, [fm.accuracy_score], labels=3), [2, None, 0, 1], [2, 2, 0, 0]),
        (partial(fm.MulticlassEvaluator, [fm.accuracy_score], labels=[*"abc"]), ["c", None, "a", "b"], [*"ccaa"]),
        (partial(fm.RegressionEvaluator, [fm.mean_absolute_error]), [1, None, 3, 4], [1.0, 9.0, 3.0, 6.0]),
    ],
)
def test_nulls_are_ignored_like_nan(build, true, predicted):
    for column in nullable_forms(true):
        evaluator = build(ignore_index=NAN)
        evaluator.update(column[1:2], predicted[1:2])
        evaluator.update(column, predicted)
        assert list(evaluator.compute().values()) == [2 / 3], column


def test_a_missing_prediction_is_still_refused():
    with pytest.raises(ValueError, match=r"y_pred .* NaN at position 1"):
        fm.RegressionEvaluator(ignore_index=NAN).evaluate([NAN, 1.0], [NAN, NAN])


# Pooled cells.


def test_pooled_shapes_change_between_batches(device):
    rng, evaluator = np.random.default_rng(0), fm.RegressionEvaluator(OF_VALUES, pool=True)
    batches = [rng.normal(size=(2, *shape)) for shape in [(2, 3), (5,), (3, 1, 2, 4), (1, 7)]]
    weights = [rng.integers(1, 4, batch.shape[1]) for batch in batches]
    for batch, own in zip(batches, weights, strict=True):
        evaluator.update(*map(device.put, batch), device.put(own))
    cells = np.concatenate([batch.reshape(2, -1) for batch in batches], axis=1)
    repeated = [np.repeat(own, batch[0, 0].size) for batch, own in zip(batches, weights, strict=True)]
    assert_values(evaluator.compute(), of_values(*cells, np.concatenate(repeated)))


def test_the_refusals_name_pool():
    evaluator = fm.RegressionEvaluator()
    evaluator.update(np.ones((2, 3)), np.ones((2, 3)))
    for shape in [(2, 4), (2, 3, 4)]:
        with pytest.raises(ValueError, match="pool=True"):
            evaluator.update(np.ones(shape), np.ones(shape))


# Masked classes.


def masked_logits(shape, classes, dtype):
    labels, logits = random_logits(shape, classes, dtype)
    is_masked = np.random.default_rng(1).random(logits.shape) < 0.4
    logits[is_masked & (np.arange(classes) != labels[..., None])] = -np.inf
    return labels, logits


@DTYPES
@pytest.mark.parametrize("classes", [4, 50])
@pytest.mark.parametrize("axis", [1, -1])
def test_masked_classes(device, axis, classes, dtype):
    labels, logits = masked_logits((4, 33), classes, dtype)
    labels[0, 0], logits[0, 0] = -100, -np.inf
    scores, evaluator = np.moveaxis(logits, -1, axis).copy(), for_logits(classes, class_axis=axis)
    assert_every_way(evaluator, device, labels, scores, lambda rows: of_logits(labels[rows], logits[rows]))
    counting = fm.MulticlassEvaluator([fm.accuracy_score], labels=classes, ignore_index=-100, class_axis=axis)
    accuracy = counting.evaluate(device.put(labels), device.put(scores))["accuracy_score"]
    assert accuracy == of_logits(labels, logits)["accuracy"]


def test_a_masked_class_has_probability_0(device):
    labels, logits = masked_logits((60,), 4, np.float32)
    logits += np.random.default_rng(2).random(logits.shape, np.float32)
    probabilities, one_hot = np.exp(log_softmax(logits.astype(np.float64), axis=1)), np.eye(4)[labels]
    expected = {
        "roc_auc_score": sk.roc_auc_score(one_hot, probabilities),
        "average_precision_score": sk.average_precision_score(one_hot, probabilities),
        "brier_score_loss": ((probabilities - one_hot) ** 2).sum(axis=1).mean(),
    }
    evaluator = fm.MulticlassEvaluator([getattr(fm, name) for name in expected], labels=4, from_logits=True)
    evaluator.update(device.put(labels), device.put(logits))
    assert_values(pickle.loads(pickle.dumps(evaluator)).compute(), expected)


def test_a_masked_true_class_has_an_infinite_loss_unless_it_has_no_weight(device):
    labels, logits = device.put(np.array([0, 1])), device.put(np.array([[-np.inf, 0, 1], [0, 0, -np.inf]], np.float32))
    assert for_logits(3).evaluate(labels, logits) == {"accuracy": 0, "loss": np.inf, "top 2": 0.5}
    assert for_logits(3).evaluate(labels, logits, device.put(np.array([0.0, 1])))["loss"] == pytest.approx(np.log(2))


@pytest.mark.parametrize("classes", [4, 50])
@pytest.mark.parametrize("row", ["all masked", "infinite"])
def test_other_infinities_are_refused(device, row, classes):
    labels, logits = masked_logits((3,), classes, np.float32)
    logits[1, 0 if row == "infinite" else slice(None)] = np.inf if row == "infinite" else -np.inf
    with pytest.raises(ValueError, match=r"y_pred must .*finite"):
        for_logits(classes).evaluate(device.put(labels), device.put(logits))


def test_a_probability_cannot_be_masked(device):
    labels, scores = device.put(np.array([0, 1])), device.put(np.array([[1, 0, -np.inf], [0, 1, 0]], np.float32))
    with pytest.raises(ValueError, match="y_pred must"):
        fm.MulticlassEvaluator([fm.log_loss], labels=3).evaluate(labels, scores)


# Weights by position, and squeezed batches.


@pytest.mark.parametrize("shape", [(3,), (3, 5)])
def test_weights_by_position(device, shape):
    labels, logits = random_logits((3, 5), 4)
    weights = np.random.default_rng(0).random(shape)
    batch, evaluator = [device.put(array) for array in (labels, logits, weights)], for_logits(4, class_axis=-1)
    evaluator.update(*batch)
    expected = of_logits(labels, logits, np.broadcast_to(weights.reshape(3, -1), (3, 5)))
    assert_values(evaluator.compute(), expected)
    assert_values(evaluator.evaluate(*batch), expected)


def squeeze(array):
    return array.reshape([length for length in array.shape if length != 1])  # which the emulator's arrays can do


def squeezable():
    """Evaluators, each with a target and predictions for it."""
    rng, (labels, logits) = np.random.default_rng(0), random_logits((4, 5), 3)
    bits, scores, images = labels % 2, rng.random((4, 5)), rng.random((4, 3, 5, 2))
    return {
        "binary": (fm.BinaryEvaluator([fm.log_loss]), bits[:, 0], scores[:, 0]),
        "binary column": (fm.BinaryEvaluator([fm.log_loss]), bits[:, :1], scores[:, :1]),
        "binary images": (fm.BinaryEvaluator([fm.log_loss]), images[:, 0] > 0.5, images[:, 1]),
        "labels": (fm.MulticlassEvaluator([fm.accuracy_score], labels=3), labels[:, 0], labels[:, 1]),
        "logits": (for_logits(3), labels[:, 0], logits[:, 0]),
        "label images": (fm.MulticlassEvaluator([fm.accuracy_score], labels=3), images.argmin(1), images.argmax(1)),
        "channels last": (for_logits(3, class_axis=-1), images.argmin(axis=1), np.moveaxis(images, 1, -1)),
        "pixels": (for_logits(3), labels, logits.transpose(0, 2, 1)),
        "images": (for_logits(3), images.argmin(axis=1), images),
        "multilabel": (fm.MultilabelEvaluator([fm.hamming_loss, fm.accuracy_score], n_labels=5), bits, scores),
        "value": (fm.RegressionEvaluator(), scores[:, 0], scores[:, 1]),
        "outputs": (fm.RegressionEvaluator(), bits + scores**2, scores),
        "pooled": (fm.RegressionEvaluator(pool=True), images**2, images),
    }


@pytest.mark.parametrize("name", squeezable())
@pytest.mark.parametrize("squeezed", ["true", "predicted", "true predicted", "true predicted weights groups"])
def test_a_last_batch_of_one_that_was_squeezed(device, name, squeezed):
    evaluator, true, predicted = squeezable()[name]
    columns = {"true": true, "predicted": predicted, "weights": np.arange(1.0, 5), "groups": np.array([0, 1, 0, 1])}
    columns = {key: device.put(array) for key, array in columns.items()}
    *rows, groups = (array[:3] for array in columns.values())
    evaluator.update(*rows, groups=groups)
    *rows, groups = (squeeze(array[3:]) if key in squeezed else array[3:] for key, array in columns.items())
    evaluator.update(*rows, groups=groups)
    *rows, groups = columns.values()
    assert_values(evaluator.compute(), evaluator.evaluate(*rows))
    for key, column in evaluator.evaluate_by(*rows[:2], sample_weight=rows[2], groups=groups).items():
        assert_allclose(device.get(evaluator.compute_by()[key]), device.get(column), rtol=1e-11)


@pytest.mark.parametrize("tokens", [3, 5])
def test_one_squeezed_text(device, tokens):
    labels, logits = random_logits((1, tokens), 3)
    evaluator, put = for_logits(3, class_axis=-1), device.put
    for true, predicted in [(labels[0], logits), (labels, logits[0]), (labels[0], logits[0])]:
        assert_values(evaluator.evaluate(put(true), put(predicted)), of_logits(labels, logits))
    with pytest.raises(ValueError, match="sample_weight has 1"):  # its tokens cannot be told from rows
        evaluator.evaluate(put(labels[0]), put(logits[0]), [2.0])
