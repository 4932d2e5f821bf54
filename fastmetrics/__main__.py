"""``python -m fastmetrics``: evaluates 10 million seeded predictions on each back end that is present."""

import argparse
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

import fastmetrics as fm

from ._inputs.devices import cuda_problem
from ._precompile import precompile

ROWS = 10_000_000
REPEATS = 5


def _make_data() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    labels = (rng.random(ROWS) < 0.3).astype(np.int64)
    scores = (1 / (1 + np.exp(1.3 - labels - rng.normal(size=ROWS)))).astype(np.float32)
    values = rng.gamma(2, size=ROWS).astype(np.float32)
    forecasts = values * rng.lognormal(0, 0.2, ROWS).astype(np.float32)
    decisions = (scores >= 0.5).astype(np.int64)
    return {"labels": labels, "scores": scores, "decisions": decisions, "values": values, "forecasts": forecasts}


def _milliseconds(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return 1000 * (perf_counter() - start)


def _show(title: str, data: dict[str, Any]) -> None:
    print(f"\n{title}\n{'metric':<28}{'value':>10}{'ms':>9}")
    families: list[tuple[str, str, list[Any]]] = [
        ("labels", "scores", [fm.roc_auc_score, fm.average_precision_score, fm.log_loss]),
        ("labels", "decisions", [fm.accuracy_score, fm.precision_score, fm.recall_score, fm.f1_score]),
        ("values", "forecasts", [fm.root_mean_squared_error, fm.mean_absolute_error, fm.r2_score]),
    ]
    for true, predicted, metrics in families:
        for metric in metrics:
            call = partial(metric, data[true], data[predicted])
            value = call()
            print(
                f"{metric.__name__:<28}{value:>10.6f}{min(_milliseconds(call) for _ in range(REPEATS)):>9.1f}",
                flush=True,
            )


def main() -> None:
    """Print each metric's value and its best time."""
    print(f"fastmetrics {fm.__version__} on {ROWS:,} predictions. The first run also compiles the kernels.")
    data = _make_data()
    _show(f"CPU, {fm.get_config()['num_threads']} threads", data)
    if problem := cuda_problem():
        print(f"\nCUDA is not available: {problem}")
        return
    import cupy

    _show("CUDA", {name: cupy.asarray(array) for name, array in data.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m fastmetrics", description="Evaluate 10 million seeded predictions."
    )
    parser.add_argument("--precompile", action="store_true", help="only fill the kernel cache, for the usual dtypes")
    if parser.parse_args().precompile:
        precompile()
    else:
        main()
