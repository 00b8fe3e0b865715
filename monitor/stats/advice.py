"""Which threshold would have served best. Every answer is a real cut, with the counts that it would have given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.stats.arrays import Floats, Mask, ratio
from monitor.stats.metrics import f_score
from monitor.stats.ranking import Cuts


@dataclass(frozen=True)
class Goals:
    beta: float
    max_fpr: float
    min_precision: float
    false_positive_cost: float
    false_negative_cost: float
    objectives: dict[str, float]
    """The limits on recall, precision and false_positive_rate that one threshold should meet together."""


def advise(cuts: Cuts, goals: Goals) -> dict[str, Any]:
    """The best cut for each goal, the strictest among equals; None where no cut reaches the goal."""
    tp, fp = cuts.tp, cuts.fp
    fn, tn = cuts.positives - tp, cuts.negatives - fp
    rates = {
        "precision": ratio(tp, tp + fp),
        "recall": tp / cuts.positives,
        "false_positive_rate": fp / cuts.negatives,
        "f1": f_score(tp, fp, fn, 1.0),
    }
    f_beta = f_score(tp, fp, fn, goals.beta)
    youden = rates["recall"] - rates["false_positive_rate"]
    cost = goals.false_positive_cost * fp + goals.false_negative_cost * fn

    def cut(row: int, **extra: float) -> dict[str, float]:
        counts = {"tp": int(tp[row]), "fp": int(fp[row]), "fn": int(fn[row]), "tn": int(tn[row])}
        return {"threshold": float(cuts.threshold[row])} | {k: float(v[row]) for k, v in rates.items()} | counts | extra

    def best(name: str, merit: Floats, sign: int = 1, **extra: float) -> dict[str, float]:
        row = int(np.argmax(sign * merit))
        return cut(row, **{name: float(merit[row])}, **extra)

    def best_recall(allowed: Mask, **extra: float) -> dict[str, float] | None:
        return cut(int(np.argmax(np.where(allowed, tp, -1))), **extra) if allowed.any() else None

    advice: dict[str, Any] = {
        "best_f1": best("f1", rates["f1"]),
        "best_f_beta": best("f_beta", f_beta, beta=goals.beta),
        "best_youden_j": best("youden_j", youden),
        "best_recall_at_fpr": best_recall(rates["false_positive_rate"] <= goals.max_fpr, max_fpr=goals.max_fpr),
        "best_recall_at_precision": best_recall(
            rates["precision"] >= goals.min_precision, min_precision=goals.min_precision
        ),
        "cheapest": best("cost", cost, sign=-1, cost_of_flagging_nothing=goals.false_negative_cost * cuts.positives),
    }
    if goals.objectives:
        meets = np.ones(len(tp), dtype=bool)
        for metric, limit in goals.objectives.items():
            meets &= rates[metric] <= limit if metric == "false_positive_rate" else rates[metric] >= limit
        advice["meets_objectives"] = None
        if meets.any():
            row = int(np.argmax(np.where(meets, rates["f1"], -1)))
            # Precision does not move one way, so the range stops at the first cut on either side that fails.
            failing = np.concatenate(([-1], np.flatnonzero(~meets), [len(meets)]))
            after = np.searchsorted(failing, row)
            ends = cuts.threshold[[failing[after - 1] + 1, failing[after] - 1]]
            advice["meets_objectives"] = cut(row, lowest=float(ends.min()), highest=float(ends.max()))
    return advice


def spread_along_curves(cuts: Cuts, most: int) -> Cuts:
    """At most `most` cuts, evenly spaced along the ROC and PR curves."""
    if len(cuts.tp) <= most:
        return cuts
    precision = cuts.tp / (cuts.tp + cuts.fp)
    travelled = cuts.tp / cuts.positives + cuts.fp / cuts.negatives - np.maximum.accumulate(precision[::-1])[::-1]
    rows = np.unique(np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], most)))
    return Cuts(cuts.threshold[rows], cuts.tp[rows], cuts.fp[rows], cuts.positives, cuts.negatives)
