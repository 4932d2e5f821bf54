"""Each pair and each difference in docs/torchmetrics.md, and segmentation, against torchmetrics itself."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torchmetrics
from numpy.testing import assert_allclose
from torchmetrics import classification, regression, retrieval, segmentation, text

import fastmetrics as fm
from fastmetrics.integrations import metric_collection

PAGE = (Path(__file__).parents[2] / "docs/torchmetrics.md").read_text()
CLASSES, ROWS, FLOAT32 = 4, 120, 1e-5
THEIRS = vars(classification) | vars(regression) | vars(retrieval) | {"n": CLASSES}
tensor = torch.tensor


def make_rows(section):
    """Predictions, a target, and any queries."""
    uniform = partial(torch.rand, generator=torch.Generator().manual_seed(0))
    scores, noise = uniform(ROWS, CLASSES), uniform(ROWS, CLASSES)
    return {
        "Binary": (scores[:, 0], (scores > noise)[:, 0].long()),
        "Multiclass": ((3 * scores).softmax(dim=1), (scores + noise).argmax(dim=1)),
        "Multilabel": (scores, (scores > noise).long()),
        "Regression": (scores[:, 0] + 1, (scores + 2 * noise)[:, 0]),
        "Retrieval": (scores[:, 0], (scores > 3 * noise)[:, 0].long(), torch.arange(ROWS) % 17),
    }[section]


def pairs_in(section):
    """The evaluator in a section's heading, and each of their metrics with ours."""
    evaluator, body = re.search(rf"^## {section}: `(.*?)`\n(.*?)^## ", PAGE, re.DOTALL | re.MULTILINE).groups()
    rows = [re.findall("`(.*?)`", line) for line in body.splitlines() if line.startswith("| `")]
    return ours(evaluator), [(theirs, row[-1]) for row in rows for theirs in row[:-1]]


def ours(code):
    name, _, options = code.partition("(")
    return partial(getattr(fm, name), **eval(f"dict({options or ')'}", {"n": CLASSES}))


@pytest.mark.parametrize("section", ["Binary", "Multiclass", "Multilabel", "Regression", "Retrieval"])
def test_each_pair_agrees_on_batches_and_overall(section):
    (build, pairs), rows = pairs_in(section), make_rows(section)
    assert len(pairs) >= 6
    collection = metric_collection(build({theirs: ours(code) for theirs, code in pairs}))
    references = {theirs: eval(theirs, THEIRS) for theirs, _ in pairs}

    def assert_agree(found, reference_of):
        for name, reference in references.items():
            numbers = [value for key, value in found.items() if key.partition("/")[0] == name]
            assert_allclose(numbers, reference_of(reference).ravel(), FLOAT32, err_msg=name)

    for batch in zip(*(column.split(70) for column in rows), strict=True):
        found = collection(*batch[:2], **dict(zip(["queries"], batch[2:], strict=False)))
        assert_agree(found, lambda reference, batch=batch: reference(*batch))
    assert_agree(collection.compute(), lambda reference: reference.compute())


def value(evaluator, preds, target, **options):
    (number,) = evaluator.evaluate(target, preds, **options).values()
    return pytest.approx(number, FLOAT32, nan_ok=True)


def test_perplexity():
    logits, target = (column.reshape(-1, CLASSES, *column.shape[1:]) for column in make_rows("Multiclass"))
    target[:, -1] = -100
    evaluator = fm.MulticlassEvaluator(
        [fm.perplexity], labels=CLASSES, from_logits=True, ignore_index=-100, class_axis=-1
    )
    assert text.Perplexity(ignore_index=-100)(logits, target).item() == value(evaluator, logits, target)


def test_segmentation_with_an_ignored_background():
    generator = torch.Generator().manual_seed(0)
    masks = torch.randint(3, (6, 8, 8), generator=generator) * (1 + torch.arange(6) % 2)[:, None, None]
    logits = torch.nn.functional.one_hot(masks, 6).movedim(-1, 1) + torch.randn(6, 6, 8, 8, generator=generator) / 2
    logits[:, 5], logits[0] = -torch.inf, torch.nn.functional.one_hot(masks[0], 6).movedim(-1, 0)
    logits, metrics = logits.bfloat16(), {"mIoU": fm.jaccard_score, "dice": fm.f1_score}
    evaluator = fm.MulticlassEvaluator(metrics, labels=6, ignore_index=0, average_over="present")
    for half in (slice(4), slice(4, 8)):  # each image comes as two tiles
        for images in ([5, 0, 2, 3], [1, 4]):
            evaluator.update(masks[images][:, half], logits[images][:, :, half], groups=[f"{i}.png" for i in images])

    predicted = logits.argmax(dim=1)
    miou = classification.MulticlassJaccardIndex(6, ignore_index=0)(predicted, masks)
    assert evaluator.compute()["mIoU"] == pytest.approx(miou.item(), FLOAT32)
    dice = segmentation.DiceScore(6, include_background=False, average="macro", input_format="index")
    by_image = [dice(guess[None] * (mask != 0), mask[None]) for guess, mask in zip(predicted, masks, strict=True)]
    assert_allclose(evaluator.compute_by()["dice"], by_image, FLOAT32)
    assert by_image[0] == 1 > by_image[1]


# Where the numbers differ.


def test_the_order_of_arguments():
    preds, target = make_rows("Regression")
    assert torchmetrics.R2Score()(preds, target).item() == pytest.approx(fm.r2_score(target, preds), FLOAT32)
    assert fm.r2_score(preds, target) != pytest.approx(fm.r2_score(target, preds), 0.1)


def test_logits_are_never_guessed():
    logits, target = tensor([0.2, 0.3, -1.0]), tensor([1, 1, 0])
    assert [classification.BinaryAccuracy()(logits[:rows], target[:rows]) for rows in (2, 3)] == [0, 1]
    assert value(fm.BinaryEvaluator([fm.accuracy_score], from_logits=True), logits[:2], target[:2]) == 1


def test_a_score_equal_to_the_threshold():
    batch = tensor([0.5]), tensor([1])
    assert classification.BinaryAccuracy()(*batch) == 0
    assert value(fm.BinaryEvaluator([fm.accuracy_score]), *batch) == 1


def test_multilabel_accuracy():
    batch = tensor([[0.9, 0.9], [0.9, 0.1]]), tensor([[1, 1], [1, 1]])
    assert classification.MultilabelAccuracy(2)(*batch) == 0.75
    report = fm.MultilabelEvaluator([fm.accuracy_score, fm.hamming_loss], n_labels=2).evaluate(*batch[::-1])
    assert report == {"accuracy_score": 0.5, "hamming_loss": 1 - 0.75}


@pytest.mark.parametrize(
    ("theirs", "metric"),
    [
        ("F1Score", fm.f1_score),
        ("Precision", fm.precision_score),
        ("Recall", fm.recall_score),
        ("JaccardIndex", fm.jaccard_score),
    ],
)
def test_an_absent_class(theirs, metric):
    batch = tensor([0, 1, 1, 1]), tensor([0, 0, 1, 1])
    reference = THEIRS[f"Multiclass{theirs}"](3)(*batch).item()
    with pytest.warns(fm.UndefinedMetricWarning):
        assert value(fm.MulticlassEvaluator([metric], labels=3), *batch) == reference * 2 / 3
    assert value(fm.MulticlassEvaluator([metric], labels=3, average_over="present"), *batch) == reference


def test_an_ignored_class_that_is_predicted():
    batch = tensor([1, 2, 0]), tensor([1, 2, 2])
    assert classification.MulticlassF1Score(3, ignore_index=0)(*batch).item() == pytest.approx((0 + 1 + 2 / 3) / 3)
    assert value(fm.MulticlassEvaluator([fm.f1_score], labels=3, ignore_index=0), *batch) == (1 + 2 / 3) / 2


def test_roc_auc_with_no_positive_row():
    preds, target = tensor([0.2, 0.7]), tensor([0, 0])
    with pytest.warns(UserWarning):
        assert classification.BinaryAUROC()(preds, target) == 0 and np.isnan(fm.roc_auc_score(target, preds))


def test_large_logits():
    batch = tensor([20.0, 30.0]), tensor([0, 1])
    assert classification.BinaryAUROC()(*batch) == 0.5
    assert value(fm.BinaryEvaluator([fm.roc_auc_score], from_logits=True), *batch) == 1


def test_the_rmse_of_several_outputs():
    batch = tensor([[1.0, 7.0], [1.0, 7.0]]), torch.zeros(2, 2)
    assert regression.MeanSquaredError(squared=False)(*batch) == 5
    assert value(fm.RegressionEvaluator([fm.root_mean_squared_error]), *batch) == 4
    assert value(fm.RegressionEvaluator([fm.root_mean_squared_error], pool=True), *batch) == 5


def of_one_query(metric, preds, target):
    return metric(preds, target, torch.zeros_like(target)).item()


def test_tied_retrieval_scores():
    preds, targets = tensor([0.5, 0.5]), [tensor([1, 0]), tensor([0, 1])]
    assert {of_one_query(retrieval.RetrievalMRR(), preds, target) for target in targets} == {0.5, 1}
    assert {fm.reciprocal_rank_at_k(target, preds) for target in targets} == {0.75}
    for target in targets:
        ndcg = of_one_query(retrieval.RetrievalNormalizedDCG(), preds, target)
        assert ndcg == pytest.approx(fm.ndcg_at_k(target, preds), FLOAT32)


@pytest.mark.parametrize(
    ("theirs", "name"),
    [("Precision", "precision"), ("Recall", "recall"), ("MAP", "average_precision"), ("MRR", "reciprocal_rank")],
)
def test_retrieval_scores_of_zero_or_less(theirs, name):
    preds, target = tensor([0.0, -1.0]), tensor([1, 0])
    assert of_one_query(THEIRS[f"Retrieval{theirs}"](top_k=1), preds, target) == 0
    assert getattr(fm, f"{name}_at_k")(target, preds, k=1) == 1


def test_average_precision_at_k():
    preds, target = tensor([0.9, 0.8, 0.7, 0.6]), tensor([1, 0, 1, 1])
    assert of_one_query(retrieval.RetrievalMAP(top_k=2), preds, target) == 1
    assert fm.average_precision_at_k(target, preds, k=2) == 1 / 3
    assert fm.average_precision_at_k(target, preds, k=2, denominator="capped") == 1 / 2


@pytest.mark.parametrize(("theirs", "option"), [("neg", "zero"), ("pos", "one"), ("skip", "skip")])
def test_a_query_with_nothing_relevant(theirs, option):
    preds, target, queries = tensor([0.9, 0.8, 0.7]), tensor([0, 1, 0]), tensor([0, 0, 1])
    reference = retrieval.RetrievalMRR(empty_target_action=theirs)(preds, target, queries)
    assert fm.reciprocal_rank_at_k(target, preds, queries=queries, no_relevant=option) == reference
