"""The figures that tidymodels/yardstick publishes for its two example data sets."""

TWO_CLASS = {
    "roc_auc": 0.939313857,
    "pr_auc": 0.94655702,
    "precision": 0.81949458,
    "recall": 0.87984496,
    "f1": 0.84859813,
    "brier": 0.10561859,
    "log_loss": 0.32830965,
}
TWO_CLASS_OVERALL = {"mcc": 0.67684756, "kappa": 0.67487637}
HPC = {
    "accuracy": 0.70868186,
    "macro_precision": 0.631422,
    "macro_recall": 0.56033964,
    "macro_f1": 0.57045121,
    "weighted_f1": 0.68579868,
    "kappa": 0.50824843,
    "mcc": 0.51530814,
    "macro_roc_auc": 0.86926363,
    "macro_pr_auc": 0.623566079,
}
