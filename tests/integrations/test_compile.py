"""A call from inside ``torch.compile`` is a clean break in the graph."""

import pytest
import sklearn.metrics
import torch

import fastmetrics as fm
from fastmetrics.integrations import metric_collection

LABELS = torch.arange(12) % 2
BATCHES = torch.randn(12, 12, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


@fm.metric
def mean_gap(y_true, y_pred):
    return abs(y_true - y_pred).mean()


@pytest.fixture
def compiled():
    """Compiles a function, and keeps the operations of its graphs. Giving up after many recompilations is an error."""

    def keep(graph, inputs):
        compile_it.graphs.append([node.name for node in graph.graph.nodes if node.op.startswith("call")])
        return graph.forward

    def compile_it(function):
        return torch.compile(function, backend=keep)

    compile_it.graphs = []
    torch.compiler.reset()
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        yield compile_it


def test_updates_count_once_and_the_rest_is_compiled(compiled):
    evaluator, collection = fm.BinaryEvaluator(), metric_collection(fm.BinaryEvaluator([fm.log_loss]))

    @compiled
    def step(logits):
        scores = logits.sigmoid()
        evaluator.update(LABELS, scores)
        collection.update(scores, LABELS)
        return scores.sum()

    for logits in BATCHES:
        assert step(logits) == logits.sigmoid().sum()
    assert compiled.graphs == [["scores"], ["sum_1"]]
    expected = fm.BinaryEvaluator().evaluate(LABELS.repeat(len(BATCHES)), BATCHES.sigmoid().ravel())
    assert evaluator.compute() == pytest.approx(expected)
    assert collection.compute()["log_loss"].item() == pytest.approx(expected["log_loss"])
    assert collection["log_loss"].update_count == len(BATCHES)


@pytest.mark.thorough
def test_many_functions_and_methods_in_one_compiled_function(compiled):
    names = ["roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss", "mean_absolute_error"]
    names += ["mean_squared_error", "root_mean_squared_error", "r2_score", "max_error", "explained_variance_score"]
    evaluator = fm.BinaryEvaluator([fm.log_loss])

    def score_all(logits):
        scores = logits.sigmoid()
        evaluator.reset()
        evaluator.update(LABELS, scores)
        evaluator.merge(evaluator)
        losses = [evaluator.compute()["log_loss"], evaluator.evaluate(LABELS, scores).flatten()["log_loss"]]
        return [getattr(fm, name)(LABELS, scores) for name in names] + losses + [mean_gap(LABELS, scores)]

    score_compiled = compiled(score_all)
    for logits in BATCHES[:2]:
        scores = logits.sigmoid()
        expected = [
            getattr(sklearn.metrics, name)(LABELS, scores) for name in [*names, "log_loss", "log_loss", names[4]]
        ]
        assert score_compiled(logits) == pytest.approx(expected)
    assert [name for graph in compiled.graphs for name in graph] == ["scores"]
