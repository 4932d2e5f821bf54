"""Users' mistakes that a type checker finds. This is checked, and never run."""

import fastmetrics as fm

y, p = [0, 1, 1], [0.2, 0.4, 0.9]

fm.f1_score(y, y, average="marco")  # refused
fm.f1_score(y, y, zero_division="ignore")  # refused
fm.f1_score(y, y, weights=p)  # refused
fm.f1_score(y, y)[0]  # refused
fm.fbeta_score(y, y)  # refused
fm.roc_auc_score(y, p, average="binary")  # refused
fm.mean_squared_error(p, p, multioutput="raw")  # refused
fm.mean_squared_error(p, p, multioutput="variance_weighted")  # refused
fm.confusion_matrix(y, y, normalize=True)  # refused
fm.classification_report(y, y)["accuracy"]  # refused
fm.ndcg_at_k(y, p, no_relevant="drop")  # refused
fm.operating_point(y, p, maximize="f2")  # refused
cutoff = fm.operating_point(y, p).cutoff  # refused
fpr, tpr = fm.roc_curve(y, p)  # refused
fm.roc_auc(y, p)  # refused
fm.plot.calibration(y, p, strategy="equal")  # refused
fm.plot.roc(y, p).set_x_scale("log")  # refused
fm.MulticlassEvaluator()  # refused
fm.MulticlassEvaluator(labels=3, average_over="all")  # refused
fm.BinaryEvaluator(["f1"])  # refused
fm.set_config(fallback="ignore")  # refused
