"""Train on three data sets that ship with scikit-learn, and evaluate with fastmetrics."""

from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm


def train(load, estimator):
    """Return a fitted model, and the third of the data that it has not seen."""
    x_train, x_test, y_train, y_test = train_test_split(*load(return_X_y=True), test_size=1 / 3, random_state=0)
    return make_pipeline(StandardScaler(), estimator).fit(x_train, y_train), x_test, y_test


def show(title, results):
    print(title)
    for name, value in results.items():
        print(f"  {name:<20}{value:.4f}")


model, x, y = train(load_breast_cancer, LogisticRegression())
malignant = y == 0
risk = model.predict_proba(x)[:, 0]
show(
    "Breast cancer: is the tumour malignant?",
    {
        "ROC AUC": fm.roc_auc_score(malignant, risk),
        "average precision": fm.average_precision_score(malignant, risk),
        "log loss": fm.log_loss(malignant, risk),
        "recall": fm.recall_score(malignant, risk >= 0.5),
        "specificity": fm.specificity_score(malignant, risk >= 0.5),
    },
)

model, x, y = train(load_digits, LogisticRegression(max_iter=1000))
show(
    "Digits: which of ten?",
    {
        "accuracy": fm.accuracy_score(y, model.predict(x)),
        "macro F1": fm.f1_score(y, model.predict(x), average="macro"),
        "top-2 accuracy": fm.top_k_accuracy_score(y, model.predict_proba(x)),
        "one-vs-rest AUC": fm.roc_auc_score(y, model.predict_proba(x), multi_class="ovr"),
    },
)

model, x, y = train(load_diabetes, Ridge())
show(
    "Diabetes: progression after one year",
    {
        "RMSE": fm.root_mean_squared_error(y, model.predict(x)),
        "MAE": fm.mean_absolute_error(y, model.predict(x)),
        "R2": fm.r2_score(y, model.predict(x)),
    },
)
