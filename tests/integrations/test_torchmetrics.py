"""Each pair and each difference in docs/torchmetrics.md, and segmentation, against torchmetrics itself."""

import doctest
import re
import warnings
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


def spoiled(section, fault):
    """Rows on which a model does badly."""
    preds, target, *queries = make_rows(section)
    if fault == "backwards":
        preds = (-preds.log()).softmax(dim=1) if section == "Multiclass" else preds.max() + preds.min() - preds
    elif fault == "constant":
        preds = preds[:1].expand_as(preds).clone()
    elif fault == "a class is only predicted":
        target = target.where(target != 1, 0)
    else:
        target, preds = target.where(target != 1, 0), preds * tensor([1, 0, 1, 1])
        preds /= preds.sum(dim=1, keepdim=True)
    return preds, target, *queries


@pytest.mark.parametrize(
    ("section", "fault", "documented"),
    [
        *((section, "backwards", []) for section in ["Binary", "Multiclass", "Multilabel", "Regression", "Retrieval"]),
        ("Binary", "constant", ["BinaryMatthewsCorrCoef()"]),
        ("Multiclass", "constant", []),
        ("Multilabel", "constant", []),
        ("Regression", "constant", ["PearsonCorrCoef()", "SpearmanCorrCoef()", "KendallRankCorrCoef()"]),
        ("Multiclass", "a class is only predicted", ["MulticlassAUROC(n)"]),
        ("Multiclass", "a class is absent", ['MulticlassF1Score(n, average="none")', "MulticlassAUROC(n)"]),
    ],
)
def test_each_pair_agrees_on_bad_predictions_except_as_documented(section, fault, documented):
    (build, pairs), (preds, target, *queries) = pairs_in(section), spoiled(section, fault)
    evaluator = build({theirs: ours(code) for theirs, code in pairs})
    with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):
        report = evaluator.evaluate(target, preds.numpy(), **dict(zip(["queries"], queries, strict=False)))
    references = {theirs: eval(theirs, THEIRS)(preds, target, *queries).numpy() for theirs, _ in pairs}
    differing = [name for name in report if not np.allclose(report[name], references[name], FLOAT32, 1e-6)]
    assert differing == documented


def segmentation_recipe():
    """A blank copy of the evaluator in docs/training.md."""
    page, names = (Path(__file__).parents[2] / "docs/training.md").read_text(), {}
    for example in doctest.DocTestParser().get_examples(page.partition("## Segmentation")[2]):
        exec(example.source, names)
    names["evaluator"].reset()
    return names["evaluator"]


def test_an_organ_that_is_predicted_everywhere_scores_badly():
    mask = np.zeros((1, 10, 10), int)
    mask[0, 4, 4] = 1
    assert segmentation_recipe().evaluate(mask, np.ones_like(mask)) == pytest.approx({"mIoU": 0.01, "dice": 2 / 101})


@pytest.mark.parametrize("noise", [0.5, 50])
def test_the_segmentation_recipe(noise):
    generator = torch.Generator().manual_seed(0)
    masks = torch.randint(3, (6, 8, 8), generator=generator)
    masks[1:3] = 0
    one_hot = torch.nn.functional.one_hot(masks, 4).movedim(-1, 1)
    logits = (one_hot + noise * torch.randn(6, 4, 8, 8, generator=generator)).bfloat16()
    logits[:2], masks[:, :, 0] = one_hot[:2], 255
    evaluator = segmentation_recipe()
    for half in (slice(3), slice(3, 8)):  # each image comes as two tiles
        for images in ([5, 0, 2, 3], [1, 4]):
            evaluator.update(masks[images][:, half], logits[images][:, :, half], groups=[f"{i}.png" for i in images])

    predicted = logits.argmax(dim=1)
    by_class = classification.MulticlassJaccardIndex(4, average="none", ignore_index=255)(predicted, masks)
    assert evaluator.compute()["mIoU"] == pytest.approx(by_class[1:].mean().item(), FLOAT32)
    dice = segmentation.DiceScore(4, include_background=False, average="macro", input_format="index")
    by_image = [dice(predicted[[i], :, 1:], masks[[i], :, 1:]) for i in range(6)]
    assert_allclose(evaluator.compute_by()["dice"], by_image, FLOAT32)
    assert_allclose(by_image[:3], [1, np.nan, 0])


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
    assert value(fm.MulticlassEvaluator([metric], labels=3), *batch) == reference
    assert THEIRS[f"Multiclass{theirs}"](3, average="none")(*batch)[2] == 0
    own = {"default": partial(metric, average=None), "bound": partial(metric, average=None, zero_division=0)}
    report = fm.MulticlassEvaluator(own, labels=3).evaluate(*batch[::-1])
    assert report["default"][2].isnan() and report["bound"][2] == 0


def test_an_ignored_class_that_is_predicted():
    batch = tensor([1, 2, 0]), tensor([1, 2, 2])
    assert classification.MulticlassF1Score(3, ignore_index=0)(*batch).item() == pytest.approx((0 + 1 + 2 / 3) / 3)
    assert value(fm.MulticlassEvaluator([fm.f1_score], labels=3, ignore_index=0), *batch) == (1 + 2 / 3) / 2


def test_roc_auc_with_no_positive_row():
    preds, target = tensor([0.2, 0.7]), tensor([0, 0])
    with pytest.warns(UserWarning):
        assert classification.BinaryAUROC()(preds, target) == 0 and np.isnan(fm.roc_auc_score(target, preds))


def test_roc_auc_of_a_class_with_no_positive_row():
    preds, target = tensor([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1]]), tensor([0, 1])
    marks = torch.nn.functional.one_hot(target, 3)
    with pytest.warns(UserWarning):
        assert classification.MulticlassAUROC(3)(preds, target) == classification.MultilabelAUROC(3)(preds, marks) < 0.7
    assert value(fm.MulticlassEvaluator([fm.roc_auc_score], labels=3), preds, target) == 1
    assert value(fm.MultilabelEvaluator([fm.roc_auc_score], n_labels=3, average_over="present"), preds, marks) == 1


@pytest.mark.filterwarnings("ignore:There is only one label")
@pytest.mark.parametrize(("preds", "theirs"), [([0, 0], 1), ([1, 1], -1), ([0, 1], 0)])
def test_mcc_with_a_single_class(preds, theirs):
    batch = tensor(preds), tensor([0, 0])
    assert classification.BinaryMatthewsCorrCoef()(*batch).item() == pytest.approx(theirs, abs=0.01)
    assert value(fm.BinaryEvaluator([fm.matthews_corrcoef]), *batch) == 0


def test_correlation_with_a_constant():
    preds, target = tensor([1.0, 1.0, 1.0]), tensor([1.0, 2.0, 4.0])
    assert regression.SpearmanCorrCoef()(preds, target) == 0
    with pytest.warns(fm.UndefinedMetricWarning):
        assert np.isnan([fm.spearman_corrcoef(target, preds), fm.pearson_corrcoef(target, preds)]).all()


def test_a_percentage_error_of_a_target_of_zero():
    preds, target = tensor([1.0]), tensor([0.0])
    for theirs in (regression.MeanAbsolutePercentageError(), regression.WeightedMeanAbsolutePercentageError()):
        assert theirs(preds, target).item() == pytest.approx(1e6, 0.2)
    assert fm.mean_absolute_percentage_error(target, preds) == 2.0**52
    with pytest.warns(fm.UndefinedMetricWarning):
        assert fm.weighted_absolute_percentage_error(target, preds) == np.inf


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
