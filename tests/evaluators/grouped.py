"""Rows in groups, and what a pandas group-by of scikit-learn's functions says of them."""

import numpy as np
import pandas as pd
import sklearn.metrics


def clicks(rows=120, groups=3):
    """A frame with a target, tied scores, weights and the place of each row's key; and those places."""
    rng = np.random.default_rng(0)
    true, places = rng.integers(2, size=rows), rng.integers(groups, size=rows)
    scores = (0.05 + 0.7 * rng.random(rows) + 0.2 * true).round(2)
    return pd.DataFrame({"y": true, "p": scores, "w": rng.random(rows), "place": places}), places


def _of_one_group(rows):
    scored = ("roc_auc_score", "average_precision_score", "log_loss")
    predictions = dict.fromkeys(scored, rows.p) | dict.fromkeys(("accuracy_score", "f1_score"), rows.p >= 0.5)
    values = {
        name: getattr(sklearn.metrics, name)(rows.y, own, sample_weight=rows.w) for name, own in predictions.items()
    }
    return pd.Series(values | {"n": len(rows)})


_GROUPED = {}  # scikit-learn takes longer than all the rest, and most tests have the same rows


def assert_like_group_by(table, frame):
    """The table of a default `BinaryEvaluator` has a row for each place, in order."""
    rows = frame[["y", "p", "w", "place"]].sort_values("w")
    digest = rows.to_numpy().tobytes()
    if digest not in _GROUPED:
        _GROUPED[digest] = rows.groupby("place").apply(_of_one_group)
    for name, expected in _GROUPED[digest].items():
        np.testing.assert_allclose(table[name], expected, 1e-12, err_msg=name)


def on_host(device, table):
    return {name: device.get(column) for name, column in table.items()}


def assert_same_table(table, expected):
    assert list(table) == list(expected)
    for name, column in expected.items():
        if np.asarray(column).dtype.kind == "f":
            np.testing.assert_allclose(table[name], column, 1e-11, 1e-13, err_msg=name)
        else:
            assert list(table[name]) == list(column), name
