import pickle

import pytest
import sklearn.metrics
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import fastmetrics as fm
from fastmetrics._metrics.entry import REGISTRY

from .metrics.compare import assert_close


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f1_score", {"pos_label": "malignant"}),
        ("fbeta_score", {"beta": 2, "average": "macro", "pos_label": None}),
        ("roc_auc_score", {"response_method": "predict_proba"}),
        ("average_precision_score", {"response_method": "predict_proba", "pos_label": "benign"}),
        ("log_loss", {"response_method": "predict_proba", "greater_is_better": False}),
    ],
)
def test_cross_val_score(name, options):
    data = load_breast_cancer()
    ours, theirs = (
        cross_val_score(
            GaussianNB(),
            data.data,
            data.target_names[data.target],
            scoring=make_scorer(getattr(library, name), **options),
        )
        for library in (fm, sklearn.metrics)
    )
    assert_close(ours, theirs)


def test_grid_search_in_worker_processes():
    def search(metric):
        grid = GridSearchCV(
            DecisionTreeRegressor(random_state=0), {"max_depth": [1, 3]}, scoring=make_scorer(metric), n_jobs=2
        )
        return grid.fit(*load_diabetes(return_X_y=True)).cv_results_["mean_test_score"]

    assert_close(search(fm.r2_score), search(sklearn.metrics.r2_score))


def test_every_other_name_of_scikit_learn_is_forwarded():
    others = set(sklearn.metrics.__all__) - set(fm.__all__)
    assert {"make_scorer", "RocCurveDisplay", "silhouette_score"} <= others
    for name in others:
        assert getattr(fm, name) is getattr(sklearn.metrics, name)
    with pytest.raises(AttributeError, match="roc_auc"):
        fm.roc_auc  # noqa: B018


def test_metrics_pickle_by_their_public_names():
    for metric in REGISTRY.values():
        assert pickle.loads(pickle.dumps(metric)) is metric
        assert b"._" not in pickle.dumps(metric)
