"""Exact machine-learning metrics at close to the speed of reading the data."""

import typing as _typing

from . import plot
from ._config import __version__, config_context, get_config, set_config, show_versions
from ._errors import FallbackWarning, UndefinedMetricWarning
from ._evaluators.evaluator import Evaluator
from ._evaluators.model_comparison import ModelComparison
from ._evaluators.public import BinaryEvaluator, MulticlassEvaluator, MultilabelEvaluator, RegressionEvaluator
from ._evaluators.ranking import RankingEvaluator
from ._evaluators.report import Report
from ._forwarded import _import_forwarded
from ._metrics.clustering.contingency import contingency_matrix
from ._metrics.clustering.information import (
    adjusted_mutual_info_score,
    completeness_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    v_measure_score,
)
from ._metrics.clustering.pairs import adjusted_rand_score, fowlkes_mallows_score, pair_confusion_matrix, rand_score
from ._metrics.labels.accuracy import accuracy_score, balanced_accuracy_score, hamming_loss, zero_one_loss
from ._metrics.labels.agreement import cohen_kappa_score, matthews_corrcoef
from ._metrics.labels.confusion import class_likelihood_ratios, confusion_matrix, multilabel_confusion_matrix
from ._metrics.labels.precision_recall import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from ._metrics.labels.rates import (
    false_negative_rate,
    false_positive_rate,
    negative_predictive_value,
    specificity_score,
)
from ._metrics.labels.report import classification_report
from ._metrics.own.custom import count_metric
from ._metrics.own.functions import metric
from ._metrics.ranking.group_areas import group_roc_auc_score
from ._metrics.ranking.queries import (
    average_precision_at_k,
    hit_rate_at_k,
    ndcg_at_k,
    precision_at_k,
    r_precision,
    recall_at_k,
    reciprocal_rank_at_k,
)
from ._metrics.regression.concordance import concordance_index, kendall_corrcoef
from ._metrics.regression.correlation import pearson_corrcoef, spearman_corrcoef
from ._metrics.regression.deviances import (
    d2_tweedie_score,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from ._metrics.regression.errors import (
    max_error,
    mean_absolute_error,
    mean_error,
    mean_pinball_loss,
    mean_squared_error,
    median_absolute_error,
    root_mean_squared_error,
)
from ._metrics.regression.explained import d2_absolute_error_score, d2_pinball_score, explained_variance_score, r2_score
from ._metrics.regression.relative_errors import (
    mean_absolute_percentage_error,
    mean_squared_log_error,
    root_mean_squared_log_error,
    symmetric_mean_absolute_percentage_error,
    weighted_absolute_percentage_error,
)
from ._metrics.scores.areas import average_precision_score, roc_auc_score
from ._metrics.scores.calibration import calibration_curve, calibration_table, expected_calibration_error
from ._metrics.scores.curves import confusion_matrix_at_thresholds, det_curve, precision_recall_curve, roc_curve
from ._metrics.scores.delong import roc_auc_interval, roc_auc_test
from ._metrics.scores.lift import lift_table
from ._metrics.scores.margins import hinge_loss, top_k_accuracy_score
from ._metrics.scores.operating_points import operating_point
from ._metrics.scores.probabilities import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    log_loss,
    normalized_entropy,
    perplexity,
)
from ._metrics.scores.roc_rates import equal_error_rate, fpr_at_tpr, ks_statistic, tpr_at_fpr
from ._metrics.scores.row_rankings import (
    coverage_error,
    dcg_score,
    label_ranking_average_precision_score,
    label_ranking_loss,
    ndcg_score,
)
from ._metrics.scores.thresholds import metric_at_thresholds
from ._metrics.scores.trapezoid import auc
from ._results import Comparison, Interval, OperatingPoint

if _typing.TYPE_CHECKING:
    from ._forwarded import *  # noqa: F403
else:
    # A type checker that saw this would accept any misspelt name.
    __getattr__ = _import_forwarded

__all__ = [
    "BinaryEvaluator",
    "Comparison",
    "Evaluator",
    "FallbackWarning",
    "Interval",
    "ModelComparison",
    "MulticlassEvaluator",
    "MultilabelEvaluator",
    "OperatingPoint",
    "RankingEvaluator",
    "RegressionEvaluator",
    "Report",
    "UndefinedMetricWarning",
    "__version__",
    "accuracy_score",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "auc",
    "average_precision_at_k",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "calibration_curve",
    "calibration_table",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "completeness_score",
    "concordance_index",
    "config_context",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "contingency_matrix",
    "count_metric",
    "coverage_error",
    "d2_absolute_error_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "dcg_score",
    "det_curve",
    "equal_error_rate",
    "expected_calibration_error",
    "explained_variance_score",
    "f1_score",
    "false_negative_rate",
    "false_positive_rate",
    "fbeta_score",
    "fowlkes_mallows_score",
    "fpr_at_tpr",
    "get_config",
    "group_roc_auc_score",
    "hamming_loss",
    "hinge_loss",
    "hit_rate_at_k",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "jaccard_score",
    "kendall_corrcoef",
    "ks_statistic",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "lift_table",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "metric",
    "metric_at_thresholds",
    "multilabel_confusion_matrix",
    "mutual_info_score",
    "ndcg_at_k",
    "ndcg_score",
    "negative_predictive_value",
    "normalized_entropy",
    "normalized_mutual_info_score",
    "operating_point",
    "pair_confusion_matrix",
    "pearson_corrcoef",
    "perplexity",
    "plot",
    "precision_at_k",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "r_precision",
    "rand_score",
    "recall_at_k",
    "recall_score",
    "reciprocal_rank_at_k",
    "roc_auc_interval",
    "roc_auc_score",
    "roc_auc_test",
    "roc_curve",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "set_config",
    "show_versions",
    "spearman_corrcoef",
    "specificity_score",
    "symmetric_mean_absolute_percentage_error",
    "top_k_accuracy_score",
    "tpr_at_fpr",
    "v_measure_score",
    "weighted_absolute_percentage_error",
    "zero_one_loss",
]
