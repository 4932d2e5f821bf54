"""What replaces a formula of probabilities when the scores are logits. These losses clip nothing.

A binary formula is given the logit, and a "class" formula the log-softmax of the row.
"""

from . import scores
from .language import Formula, RowFormula, Terms, Value, at_least, exp, formula, is_finite, log1p, only_if, where


def sigmoid(logit: Value) -> Value:
    """The probability that a logit stands for."""
    return 1.0 / (1.0 + exp(-logit))


def _error_logit(positive: Value, logit: Value) -> Value:
    """The logit of the class that the row does not have."""
    return where(positive != 0.0, -logit, logit)


@formula(sums=1)
def _binary_surprisal(positive: Value, logit: Value) -> Terms:
    return (only_if(is_finite(logit), at_least(_error_logit(positive, logit), 0.0) + log1p(exp(-abs(logit)))),)


@formula(sums=1)
def _binary_log_loss(positive: Value, logit: Value, epsilon: Value) -> Terms:
    return _binary_surprisal(positive, logit)


@formula(sums=1)
def _binary_brier(positive: Value, logit: Value) -> Terms:
    error = sigmoid(_error_logit(positive, logit))
    return (2.0 * error * error,)


@formula(sums=2, maxima=1)
def _binary_argmax(positive: Value, logit: Value) -> Terms:
    hit = where(logit >= 0.0, positive, 1.0 - positive)
    return hit, hit, 0.0


@formula(sums=1, maxima=1)
def _row_surprisal(own: Value) -> Terms:
    return -own, 0.0


@formula(sums=1, maxima=1)
def _row_log_loss(own: Value, epsilon: Value) -> Terms:
    return -own, 0.0


@formula(sums=1)
def _cell_brier(score: Value, own: Value, offset: Value) -> Terms:
    error = exp(score) - where(offset == 0.0, 1.0, 0.0)
    return (error * error,)


@formula(sums=1, maxima=1)
def _row_brier(own: Value, loss: Value) -> Terms:
    return loss, 0.0


_NO_CELL_TERMS = Formula(3, ())

#: Any formula that is not here takes logits as they are.
ON_LOGITS: dict[Formula | RowFormula, Formula | RowFormula] = {
    scores.binary_log_loss: _binary_log_loss,
    scores.binary_surprisal: _binary_surprisal,
    scores.binary_brier: _binary_brier,
    scores.binary_argmax: _binary_argmax,
    scores.binary_check: Formula(2, (0.0,)),
    scores.log_loss: RowFormula("class", _NO_CELL_TERMS, _row_log_loss),
    scores.surprisal: RowFormula("class", _NO_CELL_TERMS, _row_surprisal),
    scores.brier: RowFormula("class", _cell_brier, _row_brier),
    scores.class_check: RowFormula("class", _NO_CELL_TERMS, Formula(1, (0.0,))),
}
