"""Metrics in the idioms that people write them in. None was written with a tracer in mind."""

import math
import warnings
from math import sqrt
from typing import NamedTuple

import numpy as np
import scipy.stats
import sklearn.metrics
from numpy import asarray

import fastmetrics as fm

EPSILON = np.finfo(float).eps


class Entry(NamedTuple):
    function: object
    data: str  #: "values" or "scores"
    route: str
    columns: tuple


ENTRIES = {}


def of(data, route="fused", columns=()):
    def register(function):
        ENTRIES[function.__name__] = Entry(function, data, route, columns)
        return function

    return register


# Hydrology.


@of("values")
def nse(observed, simulated):
    observed, simulated = np.asarray(observed), np.asarray(simulated)
    wet = observed > 0
    return float(
        1 - np.sum((observed[wet] - simulated[wet]) ** 2) / np.sum((observed[wet] - observed[wet].mean()) ** 2)
    )


@of("values")
def kling_gupta(sim, obs):
    r = np.corrcoef(sim, obs)[0, 1]
    alpha, beta = np.std(sim) / np.std(obs), np.sum(sim) / np.sum(obs)
    return 1 - math.sqrt((r - 1) ** 2 + (alpha - 1) ** 2 + (beta - 1) ** 2)


def drop_gaps(obs, sim):
    keep = ~np.isnan(obs) & ~np.isnan(sim)
    return obs[keep], sim[keep]


@of("values")
def percent_bias(obs, sim):
    obs, sim = drop_gaps(obs, sim)
    return 100.0 * float(sum(sim - obs)) / sum(obs)


@of("values")
def index_of_agreement(obs, sim):
    mean = np.nanmean(obs)
    return 1 - np.nansum((obs - sim) ** 2) / np.nansum((np.abs(sim - mean) + np.abs(obs - mean)) ** 2)


@of("values")
def log_nse(obs, sim):
    offset = obs.mean() / 100
    a, b = np.log(obs + offset), np.log(sim + offset)
    return 1 - np.mean((a - b) ** 2) / np.var(a)


@of("values")
def high_flow_bias(obs, sim, share=0.8):
    high = obs >= np.quantile(obs, share)
    return (sim[high].sum() - obs[high].sum()) / obs[high].sum()


@of("values", "plain")
def flow_duration_slope_error(obs, sim):
    def slope(flow):
        ordered = np.sort(flow)[::-1]
        return ordered[len(flow) // 5] - ordered[len(flow) * 7 // 10]

    return (slope(sim) - slope(obs)) / slope(obs)


@of("values")
def wind_direction_error(obs, sim):
    turn = (sim - obs) * np.pi / 180
    return np.hypot(np.mean(np.sin(turn)), np.mean(np.cos(turn) - 1))


# Forecasting.


@of("values")
def smape(actual, forecast):
    total = np.abs(actual) + np.abs(forecast)
    ratio = np.abs(actual - forecast) / total
    ratio[total == 0] = 0.0
    return 200 / len(actual) * np.sum(ratio)


@of("values")
def safe_mape(y_true, y_pred):
    y_true, y_pred = np.array(y_true, dtype=float), np.array(y_pred, dtype=np.float64)
    shares = np.divide(np.abs(y_true - y_pred), y_true, out=np.zeros_like(y_true), where=y_true != 0)
    return shares.sum() / max(np.count_nonzero(y_true), 1)


@of("values")
def guarded_wape(y_true, y_pred):
    if y_true.shape != y_pred.shape:
        raise ValueError(f"Shapes differ: {y_true.shape} and {y_pred.shape}")
    volume = np.abs(y_true).sum()
    if volume == 0:
        return 0.0
    return np.abs(y_true - y_pred).sum() / volume


@of("values", columns=("scale",))
def mase(y_true, y_pred, scale):
    return np.mean(np.abs(y_true - y_pred) / scale)


@of("values", columns=("price",))
def lost_revenue(y_true, y_pred, price):
    return np.dot(price, np.maximum(y_true - y_pred, 0)) / len(y_true)


@of("values")
def median_percentage_error(actual, forecast):
    sold = np.where(actual > 0)
    return np.median(np.abs(1 - forecast[sold] / actual[sold])) * 100


@of("values")
def arctangent_error(actual, forecast):
    return np.mean(np.arctan(np.abs((actual - forecast) / (actual + EPSILON))))


@of("values")
def tracking_signal(actual, forecast):
    errors = (actual - forecast).ravel()
    try:
        return float(errors.sum()) / float(np.abs(errors).mean())
    except ZeroDivisionError:
        return 0.0


@of("values", "plain")
def direction_hit_rate(actual, forecast):
    return np.mean(np.sign(np.diff(actual)) == np.sign(np.diff(forecast)))


@of("values", "plain")
def durbin_watson(actual, forecast):
    errors = actual - forecast
    return np.sum((errors[1:] - errors[:-1]) ** 2) / np.sum(errors**2)


# Competitions.


@of("values")
def rmspe(y, yhat):
    weights = np.zeros(y.shape, dtype=float)
    open_days = y != 0
    weights[open_days] = 1.0 / y[open_days] ** 2
    return np.sqrt(np.mean(weights * (y - yhat) ** 2))


@of("values")
def rmsle(y_true, y_pred):
    assert len(y_true) == len(y_pred)
    y_pred = y_pred.copy()
    y_pred[y_pred < 0] = 0
    return sqrt(np.square(np.log1p(y_pred) - np.log1p(y_true)).mean())


@of("values")
def relative_l2(target, prediction):
    return np.linalg.norm(prediction.flatten() - target.flatten()) / np.linalg.norm(target.reshape(-1), 2)


@of("values")
def cosine(a, b):
    return (a @ b) / (np.linalg.norm(a) * np.linalg.norm(b))


@of("values")
def log_cosh(y_true, y_pred):
    return np.sum(np.log(np.cosh(y_pred - y_true))) / y_true.shape[0]


@of("values")
def engine_life_score(true_life, predicted_life):
    late = predicted_life - true_life
    return np.sum(np.exp(late[late >= 0] / 10) - 1) + np.sum(np.exp(-late[late < 0] / 13) - 1)


@of("values")
def weighted_mae(y_true, y_pred, sample_weight=None):
    return np.average(np.abs(y_true - y_pred), weights=sample_weight)


@of("values")
def zero_mean_r2(y_true, y_pred, sample_weight=None):
    if sample_weight is None:
        sample_weight = np.ones_like(y_true)
    return 1 - np.sum(sample_weight * (y_true - y_pred) ** 2) / np.sum(sample_weight * y_true**2)


@of("values")
def normalised_rmse(y_true, y_pred):
    low, high = np.percentile(y_true, [25, 75])
    return fm.root_mean_squared_error(y_true, y_pred) / min(high - low, np.ptp(y_true))


@of("values")
def share_within_tolerance(y_true, y_pred):
    return np.mean([np.isclose(y_pred, y_true, rtol=tolerance).mean() for tolerance in (0.05, 0.1, 0.25)])


@of("values", "plain")
def rank_correlation(y_true, y_pred):
    return scipy.stats.spearmanr(y_true, y_pred).statistic


@of("values", "plain")
def rounded_kappa(y_true, y_pred):
    grades = [np.clip(np.rint(each), 0, 4).astype(int) for each in (y_true, y_pred)]
    return sklearn.metrics.cohen_kappa_score(*grades, weights="quadratic")


# Credit scoring and clicks.


@of("scores")
def gini(y, p):
    return 2 * fm.roc_auc_score(y, p) - 1


@of("scores", "plain")
def top_decile_lift(defaulted, score):
    top = np.argsort(-score, kind="stable")[: max(1, len(score) // 10)]
    return defaulted[top].mean() / defaulted.mean()


@of("scores", "plain")
def weighted_capture(y_true, y_score, sample_weight=None):
    weights = np.ones(len(y_true)) if sample_weight is None else sample_weight
    order = np.argsort(y_score)
    return np.sum(np.cumsum((y_true * weights)[order]) * weights[order]) / weights.sum() ** 2


@of("scores")
def balanced_log_loss(y_true, y_pred):
    p = np.clip(y_pred, 1e-15, 1 - 1e-15)
    negatives, positives = np.sum(1 - y_true), np.sum(y_true)
    return -(np.sum((1 - y_true) * np.log(1 - p)) / negatives + np.sum(y_true * np.log(p)) / positives) / 2


@of("scores")
def brier_skill(outcome, probability):
    reference = np.full_like(probability, outcome.mean())
    return 1 - np.mean((probability - outcome) ** 2) / np.mean((reference - outcome) ** 2)


@of("scores")
def separation(y_true, y_score):
    bad, good = y_score[y_true == 1], y_score[y_true == 0]
    if len(bad) < 2 or good.size < 2:
        return float("nan")
    return (bad.mean() - good.mean()) ** 2 / (0.5 * (bad.var(ddof=1) + good.var(ddof=1)))


@of("scores", columns=("price",))
def expected_profit(y_true, y_score, price, cut=0.4):
    approved = y_score < cut
    return np.sum(np.where(y_true[approved] == 1, -price[approved], 0.1 * price[approved]))


@of("scores")
def binned_calibration(y_true, y_prob, bins=3):
    edges, error = np.linspace(0, 1, bins + 1), 0.0
    for low, high in zip(edges[:-1], edges[1:]):  # noqa: B905, RUF007
        inside = np.logical_and(y_prob > low, y_prob <= high)
        if inside.any():
            error += inside.mean() * abs(y_true[inside].mean() - y_prob[inside].mean())
    return error


@of("scores")
def softplus_loss(labels, logits):
    return np.mean(np.logaddexp(0, -(2 * labels - 1) * logits))


@of("scores", "plain")
def warned_precision(y_true, y_score):
    flagged = y_score > 0.3
    if not flagged.any():
        warnings.warn("Nothing was flagged.", stacklevel=1)
        return 0.0
    return y_true[flagged].mean()


# Medical imaging.


@of("scores")
def dice(truth, prediction, empty=1.0):
    truth, prediction = asarray(truth).astype(bool), asarray(prediction) > 0.5
    size = truth.sum() + prediction.sum()
    if size == 0:
        return empty
    return 2.0 * np.logical_and(truth, prediction).sum() / size


@of("scores")
def tversky(y_true, y_pred, alpha=0.7, smooth=1e-6):
    y_true, y_pred = y_true.flatten(), y_pred.flatten()
    hits = (y_true * y_pred).sum()
    return (hits + smooth) / (hits + alpha * (y_true * (1 - y_pred)).sum() + (1 - alpha) * y_pred.sum() + smooth)


@of("scores")
def matthews(gt, pred):
    pred = (pred >= 0.5).astype(int)
    tp, tn = int(((gt == 1) & (pred == 1)).sum()), int(((gt == 0) & (pred == 0)).sum())
    fp, fn = int(pred.sum()) - tp, int(gt.sum()) - tp
    root = math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return (tp * tn - fp * fn) / root if root else 0.0


@of("values")
def psnr(reference, image):
    mse = np.mean((reference.astype(np.float64) - image) ** 2)
    return math.inf if mse == 0 else 20 * math.log10(reference.max() / math.sqrt(mse))


@of("values")
def global_ssim(x, y, c1=0.01, c2=0.03):
    covariance = np.cov(x, y)[0][1]
    brightness = (2 * x.mean() * y.mean() + c1) / (x.mean() ** 2 + y.mean() ** 2 + c1)
    return brightness * (2 * covariance + c2) / (x.var() + y.var() + c2)


@of("values")
def depth_accuracy(gt, pred):
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.nan_to_num(np.maximum(gt / pred, pred / gt), posinf=100)
    return (ratio[np.isfinite(ratio)] < 1.25).mean().item()


@of("values")
def robust_spread(y_true, y_pred):
    residual = np.squeeze(y_pred) - np.squeeze(y_true)
    return 1.4826 * np.median(np.abs(residual - np.median(residual)))


@of("values", "plain")
def looped_error(y_true, y_pred):
    total = 0.0
    for i in range(len(y_true)):
        total += abs(y_true[i] - y_pred[i]) * 0.99**i
    return total
