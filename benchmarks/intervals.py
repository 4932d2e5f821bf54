"""How often the intervals of `compare` hold the true value, and how often equal models are told apart.

    python benchmarks/intervals.py

Each segment is a sample of users of its own, so that one call tries many. A user has from 1 to 200 rows, most of them
a handful, and effects of their own on the outcome and on each model's error. The truth comes from a far larger sample.
"""

from functools import partial

import numpy as np

import fastmetrics as fm

SEGMENTS, USERS_FOR_TRUTH, RESULTS = 2000, 2_000_000, 5
#: The users in a segment, and the mean logit of a click.
SETTINGS = {"300 users": (300, -1), "30 users": (30, -1), "300 users, rare positives": (300, -4)}
BINARY = {
    "AUC": fm.roc_auc_score,
    "AP": fm.average_precision_score,
    "F1": fm.f1_score,
    "Log loss": fm.log_loss,
}
TASKS = [
    (fm.BinaryEvaluator(BINARY, threshold=0.3), {"target": "clicked"}),
    (fm.RegressionEvaluator({"RMSE": fm.root_mean_squared_error}), {"target": "value"}),
    (fm.RankingEvaluator({"NDCG": partial(fm.ndcg_at_k, k=3)}), {"target": "clicked", "queries": "query"}),
]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def draw(rng, segments, users, rate):
    """The model "twin" is exactly as good as "old", and "new" is better."""
    count = segments * users
    sizes = np.minimum(1 + rng.lognormal(1, 1, count).astype(int), 200)
    user = np.arange(count).repeat(sizes)
    place = np.arange(len(user)) - (sizes.cumsum() - sizes)[user]

    def effect():
        return rng.normal(size=len(user)) + rng.normal(size=count)[user]

    signal = rate + effect()
    logit = signal + rng.normal(size=count)[user]
    log = {"user": user, "segment": user // users, "query": 200 * user + place // RESULTS, "value": sigmoid(logit)}
    log["clicked"] = rng.random(len(user)) < log["value"]
    noises = {"old": 0.5, "twin": 0.5, "new": 0.3}
    return log | {model: sigmoid(signal + noise * effect()).astype("f4") for model, noise in noises.items()}


def shares(users, rate, segments=SEGMENTS, users_for_truth=USERS_FOR_TRUTH):
    """For each metric, the shares of intervals that hold the value and the difference, and that of false alarms."""
    rng, found = np.random.default_rng(0), {}
    population, samples = draw(rng, 1, users_for_truth, rate), draw(rng, segments, users, rate)
    for evaluator, options in TASKS:
        queries = {"queries": population["query"]} if "queries" in options else {}
        old, new = (evaluator.evaluate(population[options["target"]], population[m], **queries) for m in ("old", "new"))
        result = evaluator.compare(
            samples, **options, predictions=["old", "new", "twin"], baseline="old", by=["segment"], cluster="user"
        ).by("segment")
        for metric in new:
            ours, twin = (
                {
                    name: column[(result["model"] == model) & (result["metric"] == metric)]
                    for name, column in result.items()
                }
                for model in ("new", "twin")
            )
            found[metric] = (
                holding(ours["low"], ours["high"], new[metric]),
                holding(ours["difference_low"], ours["difference_high"], new[metric] - old[metric]),
                np.mean(twin["pvalue"][~np.isnan(twin["pvalue"])] < 0.05),
            )
    return found


def holding(low, high, truth):
    """The share of the intervals that hold a value, among those that are not NaN."""
    return np.mean(((low <= truth) & (truth <= high))[~np.isnan(low)])


if __name__ == "__main__":
    for number, (setting, arguments) in enumerate(SETTINGS.items()):
        found = shares(*arguments)
        if not number:
            print("| Per cent |", " | ".join(found), "|\n" + "|---" * (len(found) + 1) + "|")
        for place, subject in enumerate(["value covered", "difference covered", "false alarms"]):
            print(f"| {setting}: {subject} |", " | ".join(f"{100 * own[place]:.1f}" for own in found.values()), "|")
