"""Writes the fixtures of the current format: ``python -m tests.evaluators.saved_states``. Keep the older ones."""

import gzip
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np

import fastmetrics as fm
from fastmetrics._evaluators.saving import FORMAT

from .setups import SETUPS, computed, named, weights_for

FOLDER = Path(__file__).parent / "saved"


def _evaluators():
    for name, setup in SETUPS.items():
        for options in [{}] + [{"from_logits": True}] * (name in ("binary", "multiclass")):
            evaluator = setup.evaluator(**options)
            evaluator.update(*setup.data())
            evaluator.update(*setup.data(seed=1), sample_weight=weights_for(60))
            yield evaluator
    evaluator = SETUPS["multiclass"].evaluator(named("roc_auc_score", multi_class="ovo"))
    evaluator.update(*SETUPS["multiclass"].data())
    yield evaluator
    evaluator, (true, scores) = fm.BinaryEvaluator(pos_label="yes"), SETUPS["binary"].data(1_100_000)
    for dtype in (ml_dtypes.bfloat16, "f2", "f4"):  # bins of both kinds, and runs
        evaluator.update(np.array(["no", "yes"])[true], scores.astype(dtype))
    yield evaluator
    evaluator = fm.RegressionEvaluator(named("mean_gamma_deviance mean_pinball_loss"))
    evaluator.update(*SETUPS["regression"].data())
    yield evaluator


if __name__ == "__main__":
    entries = [(pickle.dumps(each), each.state_dict(), computed(each)) for each in _evaluators()]
    with (FOLDER / f"format-{FORMAT}.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(entries), mtime=0))
