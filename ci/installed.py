"""Uses an installed copy of the package, in an environment that has only what it requires."""

import pickle
import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

import fastmetrics as fm


@fm.metric
def wape(y_true, y_pred):
    return np.abs(y_true - y_pred).sum() / np.abs(y_true).sum()


installed = {each.name.lower() for each in distributions()} - {"pip", "setuptools"}
assert installed == {"fastmetrics", "numpy", "numba", "llvmlite"}, installed
assert Path(fm.__file__).is_relative_to(sys.prefix), fm.__file__

assert fm.roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]) == 0.75
assert fm.confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"]).tolist() == [[1, 0], [1, 1]]
evaluator = fm.RegressionEvaluator([wape])
evaluator.update([4, 4, 10], [3, 5, 9], groups=["north", "north", "south"])
assert pickle.loads(pickle.dumps(evaluator)).compute_by()["wape"].tolist() == [0.25, 0.1]
print("The package runs from a git URL with only NumPy and Numba.")
