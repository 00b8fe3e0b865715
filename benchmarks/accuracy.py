"""AUC error on 500,000 events, against scikit-learn and beside river's ROCAUC: `python -m benchmarks.accuracy`."""

import numpy as np
from river.metrics import ROCAUC
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.draining import table
from tests.score_shapes import SHAPES, draw, figures_by_window

EVENTS = 500_000


def errors(shape, prevalence):
    labels, scores = draw(shape, EVENTS, prevalence, seed=0)
    roc, pr = roc_auc_score(labels, scores), average_precision_score(labels, scores)
    rivers = ROCAUC()
    for label, score in zip(labels.tolist(), scores.tolist(), strict=True):
        rivers.update(label, score)
    return [
        [
            abs(each["roc_auc"] - roc),
            each["roc_auc_max_error"],
            abs(each["pr_auc"] - pr),
            each["pr_auc_max_error"],
            abs(rivers.get() - roc),
        ]
        for each in figures_by_window(labels, scores)
    ]


def main():
    worst = {shape: np.max(errors(shape, 0.05) + errors(shape, 0.001), axis=0) for shape in SHAPES}
    table(
        ["Scores", "ROC AUC error", "Its stated bound", "PR AUC error", "Its stated bound", "river's ROC AUC error"],
        [[shape, *(f"{error:.6f}" for error in row)] for shape, row in worst.items()],
    )


if __name__ == "__main__":
    main()
