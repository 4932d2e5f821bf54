"""Plain NumPy metrics that between them use every kind of reduction."""

import numpy as np


def wape(y_true, y_pred):
    return np.abs(y_true - y_pred).sum() / np.abs(y_true).sum()


def huber(y_true, y_pred, delta=0.5):
    error = np.abs(y_true - y_pred)
    return np.mean(np.where(error <= delta, 0.5 * error**2, delta * (error - 0.5 * delta)))


def spread_over_range(y_true, y_pred):
    error = y_pred - y_true
    return error.std(ddof=1) / (error.max() - error.min())


def efficiency_above_a_floor(y_true, y_pred):
    counts = np.asarray(y_pred) > 0.1
    errors, offsets = (y_true - y_pred)[counts], y_true[counts] - y_true.mean()
    return float(1 - np.sum(errors**2) / (np.sum(offsets**2) + y_true.size))


def profit(tp, fp, fn, tn, *, gain=5.0, cost=1.0):
    return gain * tp - cost * fp


def lift(tp, fp, fn, tn):
    return tp / (tp + fp) / ((tp + fn) / (tp + fp + fn + tn))


OF_ROWS = {function.__name__: function for function in (wape, huber, spread_over_range, efficiency_above_a_floor)}
OF_COUNTS = {function.__name__: function for function in (profit, lift)}
