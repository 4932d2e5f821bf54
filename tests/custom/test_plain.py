"""The plain route: what the function is given, and where it is refused."""

import io
import pickle
from functools import partial

import numpy as np
import pytest
import sklearn.metrics

import fastmetrics as fm

from ..metrics.catalogue import make_data
from . import corpus
from .test_formulas import PREDICTED, TRUE, WEIGHTS, close_to

GROUPS = np.arange(len(TRUE)) % 3
CUT = 2


@fm.metric
def nth_error(y_true, y_pred):
    y_pred -= y_true
    return np.sort(y_pred)[CUT]


def test_it_is_called_once_for_each_group_on_copies_in_their_order_of_arrival():
    seen = []

    def function(y_true, y_pred):
        seen.append((y_true.tolist(), y_true.dtype, y_pred.dtype))
        y_true[:] = 0
        return 0

    true, evaluator = np.arange(6), fm.RegressionEvaluator([fm.metric(function), fm.mean_squared_error])
    evaluator.update(true[::-1], np.zeros(6, "f4"), groups=list("babbab"))
    for _ in range(2):
        evaluator.compute_by()
    fm.metric(function)(true, np.zeros(6, "f4"))
    assert seen == [(each, int, "f4") for each in ([4, 1], [5, 3, 2, 0]) * 2 + ([0, 1, 2, 3, 4, 5],)]
    assert true.tolist() == [0, 1, 2, 3, 4, 5]


def test_weights_need_a_parameter():
    evaluator = fm.RegressionEvaluator([nth_error])
    for call in (nth_error, evaluator.update):
        with pytest.raises(ValueError, match=r"takes no sample_weight.*np\.sort.*give the function a sample_weight"):
            call(TRUE, PREDICTED, sample_weight=WEIGHTS)
    weighted = fm.RegressionEvaluator([fm.median_absolute_error])
    weighted.update(TRUE, PREDICTED, WEIGHTS)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        evaluator.merge(weighted).compute()


def test_dask_refuses_and_quotes_the_explanation():
    arrays = [pytest.importorskip("dask.array").from_array(array, chunks=100) for array in (TRUE, PREDICTED)]
    for call in (nth_error, fm.RegressionEvaluator([nth_error]).evaluate, fm.RankingEvaluator([nth_error]).evaluate):
        with pytest.raises(ValueError, match="does not take Dask collections") as refusal:
            call(*arrays)
        assert "It is plain" in str(refusal.value)
        assert isinstance(getattr(call, "__self__", None), fm.RankingEvaluator) or nth_error.explain() in str(
            refusal.value
        )


def test_device_data_follows_the_fallback_setting(gpu):
    arrays, expected = (gpu.put(TRUE), gpu.put(PREDICTED)), close_to(np.sort(PREDICTED - TRUE)[CUT])
    evaluator = fm.RegressionEvaluator([nth_error, fm.mean_squared_error])
    with fm.config_context(fallback="raise"):
        for call in (nth_error, evaluator.update):
            with pytest.raises(RuntimeError, match="nth_error runs only on the host"):
                call(*arrays)
    with fm.config_context(fallback="warn"):
        evaluator.update(*arrays)
        for call in (partial(nth_error, *arrays), lambda: evaluator.compute()["nth_error"]):
            with pytest.warns(fm.FallbackWarning, match="np.sort"):
                assert call() == expected


def test_a_saved_state_holds_rows_and_no_code():
    class OnlyData(pickle.Unpickler):
        def find_class(self, module, name):
            raise AssertionError(f"The state refers to {module}.{name}.")

    evaluator, other = fm.RegressionEvaluator([nth_error]), fm.RegressionEvaluator([fm.metric(corpus.durbin_watson)])
    evaluator.update(TRUE, PREDICTED)
    other.load_state_dict(OnlyData(io.BytesIO(pickle.dumps(evaluator.state_dict()))).load())
    assert other.compute()["durbin_watson"] == corpus.durbin_watson(TRUE, PREDICTED)


def test_an_evaluator_and_its_pickle_keep_the_constants_that_it_was_built_with(monkeypatch):
    evaluator, errors = fm.RegressionEvaluator([nth_error]), np.sort(PREDICTED - TRUE)
    evaluator.update(TRUE, PREDICTED)
    monkeypatch.setitem(globals(), "CUT", 7)
    assert evaluator.compute() == pickle.loads(pickle.dumps(evaluator)).compute() == {"nth_error": errors[2]}
    assert nth_error(TRUE, PREDICTED) == errors[7]


def lagged_error(y_true, y_pred, price, lag=1):
    return np.mean(price[lag:] * np.abs(y_true[lag:] - y_pred[:-lag]))


def test_functions_that_were_not_decorated_in_place_are_pickled():
    lagged = fm.metric(partial(lagged_error, lag=2), columns=["price"])
    evaluator = fm.RegressionEvaluator({"lagged": lagged, "theirs": fm.metric(sklearn.metrics.max_error)})
    evaluator.update(TRUE, PREDICTED, columns={"price": TRUE})
    expected = {"lagged": lagged_error(TRUE, PREDICTED, TRUE, 2), "theirs": np.abs(TRUE - PREDICTED).max()}
    assert pickle.loads(pickle.dumps(evaluator)).compute() == close_to(expected)


def test_a_call_takes_text_and_arrays_of_two_shapes():
    assert fm.metric(lambda y, p: (y == p).mean())(["a", "b"], np.array(["a", "c"])) == 0.5
    assert fm.metric(sklearn.metrics.f1_score)(["a", "b"], ["a", "a"], pos_label="a") == close_to(2 / 3)
    either = fm.metric(lambda y, p: np.mean(y == (p.argmax(axis=1) if p.ndim == 2 else p)))
    assert either([0, 1], [[0.9, 0.1], [0.8, 0.2]]) == either([0, 1], [0, 0]) == 0.5
    assert nth_error(TRUE, PREDICTED[:, None]) == nth_error(TRUE, PREDICTED)
    for arrays, message in [(([1, 2], [1]), "same length"), (([], []), "empty")]:
        with pytest.raises(ValueError, match=message):
            nth_error(*arrays)


def test_a_matrix_with_holes_is_refused():
    evaluator = fm.RegressionEvaluator([fm.metric(lambda y, p: np.sort(y, axis=0)[0].sum())], ignore_index=-1)
    assert evaluator.evaluate([[1, 2], [-1, -1]], np.zeros((2, 2)))["<lambda>"] == 3
    with pytest.raises(ValueError, match="only some cells of a row"):
        evaluator.update([[1, 2], [0, -1]], np.zeros((2, 2)))


@pytest.mark.parametrize(("nan_policy", "expected"), [("omit", 7), ("propagate", np.nan)])
def test_a_row_with_a_bad_prediction_is_dropped_whole(nan_policy, expected, device):
    metric = fm.metric(lambda y, p: np.sort(y, axis=0)[0].sum())
    evaluator = fm.RegressionEvaluator({"own": metric}, ignore_index=-1, nan_policy=nan_policy)
    with pytest.warns(fm.UndefinedMetricWarning), fm.config_context(fallback="allow"):
        evaluator.update(device.put(np.array([[1.0, 2], [3, 4]])), device.put(np.array([[0, np.nan], [0, 0]])))
        assert evaluator.compute()["own"] == close_to(expected)


def test_a_binary_evaluator_gives_0_or_1_and_probabilities():
    true, scores = make_data("binary_scores")
    evaluator = fm.BinaryEvaluator([fm.metric(sklearn.metrics.brier_score_loss)], pos_label="yes", from_logits=True)
    report = evaluator.evaluate(np.where(true, "yes", "no"), np.log(scores / (1 - scores)))
    assert report["brier_score_loss"] == close_to(np.mean((true - scores) ** 2))


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], ["d", "a", "c", "b"]])
def test_a_multiclass_evaluator_gives_the_labels_and_the_matrix(labels):
    def own_score(y_true, y_score):
        return y_score[np.array(labels) == y_true[:, None]].mean()

    true, scores = make_data("class_scores")
    named, groups, metric = np.array(labels)[true], np.arange(len(true)) % 2, fm.metric(own_score)
    evaluator = fm.MulticlassEvaluator([metric, fm.accuracy_score], labels=labels, from_logits=True)
    for part in (slice(20), slice(20, None)):
        evaluator.update(named[part], np.log(scores[part]) + 3, groups=groups[part])
    assert evaluator.compute()["own_score"] == close_to(metric(named, scores), 1e-9)
    expected = [own_score(named[groups == group], scores[groups == group]) for group in (0, 1)]
    assert evaluator.compute_by()["own_score"].tolist() == close_to(expected, 1e-9)
    agreement = fm.MulticlassEvaluator({"own": fm.metric(lambda y, p: np.mean(y == p))}, labels=labels)
    assert agreement.evaluate(named, named[::-1])["own"] == np.mean(named == named[::-1])


def first_hit(relevance, scores, k=5):
    hits = np.flatnonzero(relevance[np.argsort(-scores)][: min(k, np.isfinite(scores).sum())])
    return np.nan if not relevance.any() else 1 / (1 + hits[0]) if len(hits) else 0.0


def test_a_ranking_evaluator_gives_one_query_and_takes_the_mean():
    rng = np.random.default_rng(0)
    relevance, scores, queries = (rng.random(200) < 0.15).astype(int), rng.random(200), rng.integers(25, size=200)
    metrics = {
        "own": partial(fm.metric(first_hit), k=3),
        "built in": partial(fm.reciprocal_rank_at_k, k=3, no_relevant="skip"),
    }
    evaluator = fm.RankingEvaluator(metrics)
    for part in (slice(70), slice(70, None)):
        evaluator.update(relevance[part], scores[part], queries[part] % 3, queries=queries[part])
    matrices = relevance.reshape(20, 10), scores.reshape(20, 10)
    intervals = evaluator.bootstrap(*matrices, n_resamples=20, random_state=0)
    table = evaluator.evaluate_by(relevance, scores, queries=queries, groups=queries % 2)
    ids = fm.RankingEvaluator(metrics, inputs="ids").evaluate([[1], [2, 9], [7]], [[4, 1], [2], [3]])
    padded = fm.RankingEvaluator(metrics, ignore_index=-1).evaluate([[-1, 0, 1]], [[9, 2, 1]])
    for found in (evaluator.compute(), evaluator.evaluate(*matrices), table, padded):
        assert found["own"] == close_to(found["built in"])
    assert (intervals["own"].low, intervals["own"].high) == close_to(
        (intervals["built in"].low, intervals["built in"].high)
    )
    assert ids["own"] == close_to(ids["built in"])


def test_a_state_of_queries_is_refused_by_another_function():
    saved = fm.RankingEvaluator({"own": fm.metric(first_hit)})
    saved.update([[0, 1]], [[2, 1]])
    assert fm.RankingEvaluator({"same": fm.metric(first_hit)}).merge(saved).compute() == {"same": 0.5}
    with pytest.raises(ValueError, match="cannot answer 'own'"):
        fm.RankingEvaluator({"own": partial(fm.metric(first_hit), k=50)}).merge(saved)


def test_both_routes_in_a_comparison_of_models():
    """The plain twins of some fused functions get the same intervals."""
    functions = {"one pass": corpus.smape, "two": corpus.nse, "quantile": corpus.high_flow_bias}
    metrics = {name: fm.metric(each, higher_is_better=True) for name, each in functions.items()}
    metrics |= {
        f"plain {name}": fm.metric(lambda y, p, f=each: f(y[::-1], p[::-1])) for name, each in functions.items()
    }
    metrics["column"] = fm.metric(corpus.lost_revenue, columns=["price"])
    metrics["plain column"] = fm.metric(lambda y, p, price: corpus.lost_revenue(y[:], p, price), columns=["price"])
    data = {
        "y": TRUE,
        "a": PREDICTED,
        "b": PREDICTED * 1.1,
        "price": WEIGHTS + 0.5,
        "g": GROUPS,
        "user": np.arange(300) % 13,
    }
    result = fm.RegressionEvaluator(metrics).compare(
        data, target="y", predictions=["a", "b"], baseline="a", by=["g"], cluster="user"
    )
    names = np.asarray(result["metric"])
    for name in [*functions, "column"]:
        assert (metrics[name].route, metrics[f"plain {name}"].route) == ("fused", "plain")
        for column in ("estimate", "low", "high", "difference_low"):
            assert result[column][names == name] == close_to(result[column][names == f"plain {name}"], 1e-8)
    assert np.isfinite(result["low"]).all() and result["estimate"][names == "two"][0] == close_to(
        corpus.nse(TRUE, PREDICTED)
    )
